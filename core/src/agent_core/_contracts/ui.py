"""How plugins talk to a person."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager

from .._base.errors import ConfigError
from .._base.events import Event, Printed
from .._base.text import format_table


class UI:
    """How a plugin talks to the person, as `session.ui`.

    This class is the UI for when nobody is there: output becomes `Printed` events, and questions go unanswered.
    A front end subclasses it. All text is shown as it is, never read as markup, unless `style` says so.

    Attributes:
        interactive: Whether somebody can answer.
    """

    interactive = False

    def __init__(self, emit: Callable[[Event], None] | None = None) -> None:
        self._emit = emit

    def print(self, text: str, style: str = "") -> None:
        """Show text. `style` is empty, or one of markdown, diff, dim, warning and error."""
        if self._emit:
            self._emit(Printed(str(text), style))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        """Show rows as aligned columns."""
        self.print(format_table(headers, rows))

    def status(self, key: str, text: str) -> None:
        """Show `text` in the status line under `key` until it is replaced; empty text removes it."""

    async def confirm(self, question: str) -> bool:
        """Ask for a yes or no. False if nobody answers."""
        return False

    async def ask(self, question: str, *, secret: bool = False) -> str | None:
        """Ask for a line of text, hidden as it is typed if `secret`. None if nobody answers."""
        return None

    async def select(self, question: str, options: Mapping[str, str]) -> str | None:
        """Offer the labels (the values of `options`) and return the chosen key, or None if nobody chooses."""
        return None

    def lend_terminal(self) -> AbstractAsyncContextManager[None]:
        """For `async with`: nothing is drawn or read meanwhile, so that descriptors 0 and 1 are the caller's.

        Raises:
            ConfigError: This front end has no terminal.
        """
        raise ConfigError("This needs a terminal. Run agent without a prompt.")
