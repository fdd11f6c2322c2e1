"""`session.ui` at a terminal."""

from __future__ import annotations

import asyncio
import io
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from agent_core import UI

from .dialogs import Body, Choice, Dialog, Picker
from .paint import Grid, Painter, one_line, styled
from .screen import Screen
from .transcript import Transcript


class TerminalUI(UI):
    interactive = True

    def __init__(self, screen: Screen) -> None:
        super().__init__()
        self.screen = screen
        self.painter = Painter(colour=screen.colour, plain=screen.plain, folder=screen.folder)
        self.transcript = Transcript(screen, self.painter)
        self.statuses: dict[str, str] = {}
        self._thread, self._loop = threading.get_ident(), asyncio.get_running_loop()

    def print(self, text: str, style: str = "") -> None:
        self._on_loop(lambda: self.transcript.say(str(text), style))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        cells = [[styled(one_line(str(cell), 2000)) for cell in row] for row in rows]
        grid = Grid([styled(header) for header in headers], cells, stacked=self.screen.plain)
        if cells:
            self._on_loop(lambda: self.transcript.write(self.painter.lines(grid, self.screen.width), "table"))

    def status(self, key: str, text: str) -> None:
        self.statuses = {**self.statuses, key: one_line(text)}
        self.screen.refresh()

    async def confirm(self, question: str) -> bool:
        return await self.choose(question, {"y": "yes", "n": "no"}) == "y"

    async def ask(self, question: str, *, secret: bool = False) -> str | None:
        answer = await self.screen.questions.ask(Dialog(self.painter, question, secret=secret))
        if answer and not secret:
            self.print(f"{question} {answer}", "dim")
        return answer

    async def select(self, question: str, options: Mapping[str, str], *, other: bool = False) -> str | None:
        if not (options or other):
            return None
        return await self.screen.questions.ask(Picker(self.painter, question, options, other=other))

    def lend_terminal(self) -> AbstractAsyncContextManager[None]:
        return self.screen.lent()

    async def choose(
        self, question: str, keys: Mapping[str, str], body: Body | None = None, escape: str = "cancel"
    ) -> str | None:
        return await self.screen.questions.ask(Choice(self.painter, question, keys, body, escape))

    def _on_loop(self, action: Callable[[], None]) -> None:
        """Sync tools print from their threads."""
        if threading.get_ident() == self._thread:
            action()
        else:
            self._loop.call_soon_threadsafe(action)


class StrayOutput(io.TextIOBase):
    """Stands in for stdout and stderr, so that a plugin's `print` or a library's warning cannot tear the screen."""

    encoding = "utf-8"

    def __init__(self, ui: UI) -> None:
        self._ui, self._partial = ui, ""

    def write(self, text: str) -> int:
        whole, _, self._partial = (self._partial + text).rpartition("\n")
        if whole:
            self._ui.print(whole)
        return len(text)
