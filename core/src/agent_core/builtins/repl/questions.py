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

_IN_A_ROW = 1.0  # seconds within which a question for text follows on from the last answer

Present = Callable[["Dialog"], Awaitable[str | None]]


class Questions:
    """One question at a time.

    Keys go to the draft unless the question is `focused`. It never takes them from a draft that holds text: the
    person has to `turn_to` it. And no key answers by itself, since any letter may begin a new draft; Enter does.
    """

    def __init__(self, draft: Buffer, changed: Callable[[], None]) -> None:
        self._draft, self._changed = draft, changed
        self.field = Buffer(multiline=False)  # the answer or search text, apart from the draft
        self.current: Dialog | None = None
        self.focused: Dialog | None = None
        self.count = 0
        self._turn = asyncio.Lock()
        self._answer: asyncio.Future[str | None] | None = None
        self._expected_until = 0.0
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
        expected = not dialog.keys and time.monotonic() < self._expected_until
        self.turn_to(expected or not self._draft.text)
        try:
            return await self._answer
        finally:
            self.answer(None)

    def answer(self, value: str | None) -> None:
        if self._answer and not self._answer.done():
            self._answer.set_result(value)
        if value is not None:
            self.expect()
        self.current = None
        self.field.reset()
        self.turn_to(False)

    def expect(self) -> None:
        """The person's attention is off the draft, so a list or a question for text may take the keys."""
        self._expected_until = time.monotonic() + _IN_A_ROW

    def turn_to(self, question: bool = True) -> None:
        self.focused = self.current if question else None
        self._changed()

    def press(self, key: str) -> None:
        """A printable key at a question with fixed answers."""
        if self.focused and self.focused.begins_answer(self.field.text + key):
            self.field.insert_text(key)
        else:
            self.release()
            self._draft.insert_text(key)

    def release(self) -> None:
        """What looked like one of the fixed answers was the start of some typing."""
        if self.focused and (begun := self.field.text):
            self.field.reset()
            self._draft.insert_text(begun)

    def _typed(self) -> None:
        self._expected_until = 0.0
        if self.current and self.current.keys:
            self.field.reset()
            self.turn_to(not self._draft.text)
