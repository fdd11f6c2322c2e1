"""Messages that wait for their moment to enter the conversation."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._base.messages import Message

if TYPE_CHECKING:
    from .session import Session


class Inbox:
    def __init__(self) -> None:
        self.context: list[Message] = []  # goes with the next request, if there is one
        self.steering: list[Message] = []  # goes with the next request, and causes one
        self.follow_ups: list[Message] = []  # sent one at a time, when the run would end

    @property
    def has_steering_from_person(self) -> bool:
        return any(not message.origin for message in self.steering)

    async def review(self, session: Session) -> None:
        for queue in (self.steering, self.follow_ups):
            if any(not message.origin for message in queue):
                await session.call_hook("review_messages", messages=queue)

    def withdraw(self) -> list[Message]:
        """Take back what a person has queued."""
        typed = [message for message in (*self.steering, *self.follow_ups) if not message.origin]
        for queue in (self.steering, self.follow_ups):
            queue[:] = [message for message in queue if message.origin]
        return typed
