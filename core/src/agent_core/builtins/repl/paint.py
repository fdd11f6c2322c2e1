"""From rich text to terminal lines. All output passes through here, and loses its control characters."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich import box
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from agent_core import printable

# Only the terminal's own colours, and never as a background, so that all of it suits light and dark alike.
_THEME = {
    "markdown.code": "cyan",
    "markdown.block_quote": "dim",
    "markdown.link_url": "underline",
    "markdown.hr": "dim",
    "markdown.item.bullet": "cyan",
    "markdown.item.number": "cyan",
}


class Painter:
    def __init__(self, *, colour: bool = True, plain: bool = False, folder: Path | None = None) -> None:
        self._colour, self.plain, self._folder = colour, plain, folder
        self._console = Console(file=io.StringIO(), theme=Theme(_THEME), markup=False, emoji=False, highlight=False)

    def lines(self, renderable: RenderableType, width: int, indent: int = 0) -> list[str]:
        """Wrapped to the width, less the last column, where terminals differ."""
        options = self._console.options.update(width=max(width - indent - 1, 8))
        rows = self._console.render_lines(renderable, options, pad=False)
        return [(" " * indent + self._painted(row)).rstrip(" ") for row in rows]

    def line(self, text: Text, width: int) -> str:
        """One line, cut short if need be."""
        text.truncate(max(width - 1, 8), overflow="ellipsis")
        return self._painted(text.render(self._console))

    def unwrapped(self, text: Text) -> list[str]:
        """For code: the terminal folds long lines, so that they copy in one piece."""
        return [self._painted(row) for row in Segment.split_lines(text.render(self._console))]

    def link_to(self, name: str) -> Style | None:
        """The style that makes a file's name clickable, if there is such a file. The name may end in `:line`."""
        path = re.sub(r"(:\d+(-\d+)?){1,2}$", "", name)
        if self._folder and path and os.path.exists(self._folder / path):
            return Style(link=(self._folder / path).as_uri())
        return None

    def linked(self, text: Text, names: Iterable[str]) -> Text:
        """Make the names of files clickable where they stand in the text."""
        for name in names:
            if link := self.link_to(name):
                for match in re.finditer(rf"(?<!\S){re.escape(name)}(?![^\s,])", text.plain):
                    text.stylize(link, *match.span())
        return text

    def _painted(self, segments: Iterable[Segment]) -> str:
        parts = []
        for text, style, _ in Segment.simplify(segments):
            text = printable(text)
            if style and not self.plain and (text.strip() or style.reverse):
                drawn = style if self._colour else style.without_color
                text = drawn.update_link().render(text, color_system=ColorSystem.STANDARD)
                if style.link and self._colour:
                    text = f"\x1b]8;;{style.link}\x1b\\{text}\x1b]8;;\x1b\\"
            parts.append(text)
        return "".join(parts)


def styled(text: object, style: str = "") -> Text:
    return Text.assemble((printable(str(text)).expandtabs(4), style))


def one_line(text: str, longest: int = 400) -> str:
    return " ".join(printable(text[:longest]).split())


def visible(text: str) -> str:
    """For what a person agrees to: hidden characters are spelled out, since removing them would change the text."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() or each in "\n\t" else ascii(each)[1:-1] for each in text)


def hanging(painter: Painter, rows: Iterable[tuple[Text, Text]], width: int, indent: int = 0) -> list[str]:
    """Each row's text beside its gutter, wrapped so that the gutter's columns stay clear."""
    lines = []
    for gutter, text in rows:
        margin = indent + gutter.cell_len
        fits = margin + text.cell_len < width and "\n" not in text.plain
        first, *rest = [painter.line(text, width)] if fits else painter.lines(text, width - margin) or [""]
        lines += [" " * indent + painter.line(gutter, width) + first, *(" " * margin + line for line in rest)]
    return lines


class Grid:
    """A table where it fits without splitting words, and otherwise one row below the other."""

    def __init__(self, headers: Sequence[Text], rows: Sequence[Sequence[Text]], *, stacked: bool = False) -> None:
        self._headers, self._rows, self._stacked = headers, rows, stacked

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        widths = None if self._stacked else self._widths(options.max_width)
        if widths is None:
            yield from self._stack()
            return
        table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False, border_style="dim")
        table.show_header = bool(self._headers)
        for index, width in enumerate(widths):
            table.add_column(self._headers[index] if self._headers else "", width=width, overflow="fold")
        for row in self._rows:
            table.add_row(*row)
        yield table

    def _widths(self, room: int) -> list[int] | None:
        columns = list(zip(*filter(None, (self._headers, *self._rows)), strict=False))
        widths = [max(1, *(cell.cell_len for cell in column)) for column in columns]
        words = [max((cell_len(w) for cell in column for w in cell.plain.split()), default=1) for column in columns]
        least = [max(word, min(width, 24)) for word, width in zip(words, widths, strict=True)]
        room -= 2 * (len(columns) - 1)
        if sum(least) > room:
            return None
        widths = [min(width, room) for width in widths]
        while sum(widths) > room:
            widths[max(range(len(widths)), key=lambda i: widths[i] - least[i])] -= 1
        return widths

    def _stack(self) -> Iterator[RenderableType]:
        from rich.padding import Padding

        for row in self._rows:
            labels = [Text.assemble((f"{each.plain}: ", "dim")) for each in self._headers] or [Text()] * len(row)
            for index, (label, cell) in enumerate(zip(labels, row, strict=False)):
                if index == 0:
                    yield Text.assemble(label, cell, style="bold")
                elif cell.plain:
                    yield Padding(label + cell, (0, 0, 0, 2))
