"""Messages that wait for their moment to enter the conversation."""

from __future__ import annotations

from collections.abc import Sequence

from .._base.errors import Blocked
from .._base.events import Notice
from .._base.messages import Message
from .._host.hooks import SessionHooks
from .guards import Guards


class Inbox:
    """Messages that wait to enter the conversation, as `session.inbox`.

    `session.steer`, `follow_up` and `inform` fill it with text. A message with no `origin` is a person's.
    """

    def __init__(self, hooks: SessionHooks, guards: Guards) -> None:
        self._hooks, self._guards = hooks, guards
        self._context: list[Message] = []
        self._steering: list[Message] = []
        self._follow_ups: list[Message] = []

    @property
    def context(self) -> Sequence[Message]:
        """What goes with the next request, without causing one."""
        return tuple(self._context)

    @property
    def steering(self) -> Sequence[Message]:
        """What goes with the next request, and causes one."""
        return tuple(self._steering)

    @property
    def follow_ups(self) -> Sequence[Message]:
        """What is sent, one at a time, when the run would end."""
        return tuple(self._follow_ups)

    def steer(self, message: Message) -> None:
        """`session.steer` for a whole message, which may have attachments."""
        self._steering.append(message)

    def withdraw(self, origin: str = "") -> list[Message]:
        """Take back the steering and follow-ups that one plugin has queued, or by default a person."""
        taken = [message for message in (*self._steering, *self._follow_ups) if message.origin == origin]
        for queue in (self._steering, self._follow_ups):
            queue[:] = [message for message in queue if message.origin != origin]
        return taken

    def _has_steering_from_person(self) -> bool:
        return any(not message.origin for message in self._steering)

    async def _review(self) -> None:
        for queue in (self._steering, self._follow_ups):
            if any(not message.origin for message in queue):
                await self._hooks.call("review_messages", messages=queue)
                for message in tuple(queue) if self._guards.input else ():
                    await self._check(message, queue)

    async def _check(self, message: Message, queue: list[Message]) -> None:
        try:
            await self._guards.check_input(message)
        except Exception as error:
            queue[:] = [each for each in queue if each is not message]
            if not isinstance(error, Blocked):
                raise
            self._hooks.session.emit(Notice(f"A message was blocked: {error}"))

    async def _next_prompt(self) -> Message | None:
        await self._review()
        queue = self._steering or self._follow_ups
        return queue.pop(0) if queue else None
