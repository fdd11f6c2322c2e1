"""How plugins talk to a person."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from .._base.events import Event, Printed

_CONTROL = re.compile(
    r"\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]"
)
_WIDEST_COLUMN = 48  # a longer cell shifts only its own row


def printable(text: str) -> str:
    """Remove whatever could command a terminal. Newlines and tabs stay."""
    return _CONTROL.sub("", text)


def format_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [
        [" ".join(printable(str(cell)).split()) for cell in row] for row in ([headers, *rows] if headers else rows)
    ]
    widths = [min(max(map(len, column)), _WIDEST_COLUMN) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


class UI:
    """The UI for when nobody is there: output becomes `Printed` events, and questions go unanswered.

    A front end subclasses it. All text is shown as it is, never read as markup, unless `style` says so.
    """

    interactive = False

    def __init__(self, emit: Callable[[Event], None] | None = None) -> None:
        self._emit = emit

    def print(self, text: str, style: str = "") -> None:
        """`style` is empty, or one of markdown, diff, dim, warning and error."""
        if self._emit:
            self._emit(Printed(str(text), style))

    def table(self, headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        self.print(format_table(headers, rows))

    def status(self, key: str, text: str) -> None:
        """Show `text` in the status line until it is replaced; empty text removes it."""

    async def confirm(self, question: str) -> bool:
        return False

    async def ask(self, question: str, *, secret: bool = False) -> str | None:
        return None

    async def select(self, question: str, options: Mapping[str, str]) -> str | None:
        """Offer the labels (the values) and return the chosen key."""
        return None
