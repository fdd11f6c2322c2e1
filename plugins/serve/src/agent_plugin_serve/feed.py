"""What a run has done so far, for any number of readers who may come at any time."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator

from agent_core import ChildEvent, Event, MessageAdded, RunResult, RunStarted, StepStarted

LONGEST_SILENCE = 15  # seconds; proxies drop a stream that stays idle


class Feed:
    """The log up to `head` and then `since_head` give a latecomer everything exactly once."""

    def __init__(self) -> None:
        self.events: list[Event] = []
        self.head: str | None = None
        self.begun = self.ended = False
        self.result: RunResult | None = None  # stays None if the run's process died
        self._logged = 0  # the messages among this many events precede `head`
        self._readers: set[asyncio.Event] = set()

    def add(self, event: Event, head: str | None) -> None:
        self.events.append(event)
        if not self.begun and self._settles_the_branch(event):
            self.begin(head)
        self._wake()

    def _settles_the_branch(self, event: Event) -> bool:
        """Before it starts, a run may still move to another branch. Then it stores its prompt, if it has one."""
        if isinstance(event, RunStarted):
            return not event.prompt
        if isinstance(event, MessageAdded):
            is_prompt = event.message.role == "user" and not event.message.origin
            return is_prompt and any(isinstance(each, RunStarted) for each in self.events)
        return isinstance(event, StepStarted | ChildEvent)

    def begin(self, head: str | None) -> None:
        self.begun, self.head, self._logged = True, head, len(self.events)
        self._wake()

    def end(self, result: RunResult | None) -> None:
        self.ended, self.result = True, result
        self._wake()

    def _wake(self) -> None:
        for reader in self._readers:
            reader.set()

    def since_head(self, start: int, events: list[Event]) -> list[Event]:
        """Of the events from the position `start` on, those that the log up to `head` does not tell."""
        numbered = enumerate(events, start)
        return [event for number, event in numbered if number >= self._logged or type(event) is not MessageAdded]

    async def batches(self) -> AsyncIterator[list[Event]]:
        """All that has happened since this reader last looked. After a long silence that is nothing."""
        read, news = 0, asyncio.Event()
        while read < len(self.events) or not self.ended:
            if read == len(self.events):
                await self._wait(news)
            batch, read = self.events[read:], len(self.events)
            yield batch

    async def _wait(self, news: asyncio.Event) -> None:
        news.clear()
        self._readers.add(news)
        alarm = asyncio.get_running_loop().call_later(LONGEST_SILENCE, news.set)
        try:
            await news.wait()
        finally:
            alarm.cancel()
            self._readers.discard(news)

    async def settled(self) -> None:
        """Wait until it has begun or ended."""
        while not (self.begun or self.ended):
            await self._wait(asyncio.Event())

    async def batches_since_head(self) -> AsyncIterator[list[Event]]:
        read = 0
        async for batch in self.batches():
            yield self.since_head(read, batch)
            read += len(batch)
