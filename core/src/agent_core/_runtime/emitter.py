"""Delivering one session's events, in order, to listeners and `on_event` hooks."""

from __future__ import annotations

import asyncio
import inspect
import logging
import threading
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import TYPE_CHECKING, Any

from .._base.awaiting import cancel_and_wait
from .._base.events import Event, Notice, ToolEnded, ToolStarted
from .._host.plugins import describe

if TYPE_CHECKING:
    from .session import Session

Listener = Callable[[Event], Any]


class Emitter:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.listeners: list[Listener] = []
        self.open_calls: set[str] = set()  # started and not ended, so that each is announced once
        self._backlog: deque[tuple[str, Awaitable[Any]]] = deque()
        self._streams: set[asyncio.Task[None]] = set()
        self._pump: asyncio.Task[None] | None = None
        self._home: tuple[int, asyncio.AbstractEventLoop] | None = None

    def bind(self) -> None:
        self._home = (threading.get_ident(), asyncio.get_running_loop())

    def emit(self, event: Event) -> None:
        session = self._session
        if self._home and self._home[0] != threading.get_ident():
            self._home[1].call_soon_threadsafe(self.emit, event)
            return
        if not event.session_id:
            object.__setattr__(event, "session_id", session.id)
        if type(event) is ToolStarted:
            if event.call.id in self.open_calls:
                return
            self.open_calls.add(event.call.id)
        elif type(event) is ToolEnded:
            self.open_calls.discard(event.call.id)
        elif type(event) is Notice and event.level != "info" and not self.listeners:
            logging.getLogger("agent_core").warning("%s", event.text)
        for listener in tuple(self.listeners):
            self._deliver("A listener", listener, event)
        for hook in session.plugins.implementations("on_event"):
            self._deliver(hook.plugin, hook, {"session": session, "event": event})

    async def stream(self, start: Callable[[], Awaitable[object]], turn: asyncio.Lock) -> AsyncGenerator[Event, None]:
        """The events that `start` causes. Closing the stream cancels it."""
        queue: asyncio.Queue[Event | None] = asyncio.Queue()

        async def work() -> None:
            async with turn:  # a run that is still winding down must not end up in this stream
                self.listeners.append(queue.put_nowait)
            try:
                await start()
            finally:
                self.listeners.remove(queue.put_nowait)

        task = asyncio.create_task(work())
        self._streams.add(task)
        task.add_done_callback(lambda _: queue.put_nowait(None))
        try:
            while event := await queue.get():
                yield event
            task.result()
        finally:
            await cancel_and_wait(task)
            self._streams.discard(task)

    async def stop_streams(self) -> None:
        await cancel_and_wait(*self._streams)

    async def drain(self) -> None:
        """Wait for the async observers to catch up."""
        if self._pump and not self._pump.done() and self._pump is not asyncio.current_task():
            await asyncio.shield(self._pump)

    def _deliver(self, who: str, observer: Any, argument: Any) -> None:
        try:
            outcome = observer(argument)
        except Exception as error:
            return self._failed(who, error)
        if outcome is not None and inspect.isawaitable(outcome):
            self._backlog.append((who, outcome))
            if not self._pump or self._pump.done():
                self._pump = asyncio.create_task(self._work_off())
        return None

    async def _work_off(self) -> None:
        while self._backlog:
            who, outcome = self._backlog.popleft()
            try:
                await outcome
            except Exception as error:
                self._failed(who, error)

    def _failed(self, who: str, error: Exception) -> None:
        self._session.plugins.warn(f"{who} failed while observing an event: {describe(error)}")
