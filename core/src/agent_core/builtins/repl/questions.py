"""The queue of questions, and the rule that keeps typing from answering one."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING

from prompt_toolkit.buffer import Buffer

if TYPE_CHECKING:
    from .dialogs import Dialog

TYPING_PAUSE = 1.0  # seconds without typing before a question appears
LONE_KEY = 0.35  # seconds in which a second key shows that the first began a word

Present = Callable[["Dialog"], Awaitable[str | None]]


class Questions:
    """One question at a time. While it is not `shown`, every key goes to the draft."""

    def __init__(self, draft: Buffer, changed: Callable[[], None]) -> None:
        self._draft, self._changed = draft, changed
        self.field = Buffer(multiline=False)  # the answer or search text, apart from the draft
        self.current: Dialog | None = None
        self.shown: Dialog | None = None
        self.count = 0
        self.held = ""  # an answer key that waits to prove that it stands alone
        self._turn = asyncio.Lock()
        self._answer: asyncio.Future[str | None] | None = None
        self._timer: asyncio.TimerHandle | None = None
        self._last_typed = self._shown_at = 0.0
        draft.on_text_changed += lambda _: self._typed()

    async def ask(self, dialog: Dialog) -> str | None:
        """The answer, or None if the question was dismissed."""
        async with self.turn() as present:
            return await present(dialog)

    @contextlib.asynccontextmanager
    async def turn(self) -> AsyncIterator[Present]:
        """For questions that belong together."""
        self.count += 1
        self._changed()
        try:
            async with self._turn:
                yield self._present
        finally:
            self.count -= 1

    async def _present(self, dialog: Dialog) -> str | None:
        self.current, self._answer = dialog, asyncio.get_running_loop().create_future()
        self._show_when_quiet()
        try:
            return await self._answer
        finally:
            self.answer(None)

    def answer(self, value: str | None) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(value)
        self.current = self.shown = None
        self.held = ""
        self._set_timer(None)
        self.field.reset()
        self._changed()

    def press(self, key: str) -> None:
        """A printable key, while a question with single-key answers is shown."""
        if self.shown and not self.held and key.lower() in self.shown.keys:
            self.held = key
            # With a draft in hand, or a question that may not have been seen yet, even slow typing must not answer.
            doubtful = self._draft.text or time.monotonic() - self._shown_at < TYPING_PAUSE
            self._set_timer(lambda: self.answer(key.lower()), TYPING_PAUSE if doubtful else LONE_KEY)
        else:
            self.release()
            self._draft.insert_text(key)

    def release(self) -> None:
        """The held key was the start of some typing."""
        if held := self.held:
            self.held = ""
            self._draft.insert_text(held)

    def unhold(self) -> None:
        self.held = ""
        self._set_timer(None)

    def typing_ended(self) -> None:
        self._last_typed = 0.0
        if self.current and not self.shown:
            self._show_when_quiet()

    def _typed(self) -> None:
        self._last_typed = time.monotonic()
        if self.current and (self.current.keys or not self.shown):
            self.held = ""
            self._show_when_quiet()

    def _show_when_quiet(self) -> None:
        wait = self._last_typed + TYPING_PAUSE - time.monotonic()
        self.shown, self._shown_at = None if wait > 0 else self.current, time.monotonic()
        self._set_timer(self._show_when_quiet if wait > 0 else None, wait)
        self._changed()

    def _set_timer(self, action: Callable[[], None] | None, seconds: float = 0) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(seconds, action) if action else None
