"""From rich text to terminal lines. All output passes through here, and loses its control characters."""

from __future__ import annotations

import io
import re
from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.cells import cell_len
from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.table import Table
from rich.text import Text
from rich.theme import Theme

from agent_core import printable

_THEME = {"markdown.code": "cyan", "markdown.block_quote": "dim", "markdown.link_url": "underline"}
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


class Painter:
    def __init__(self, *, colour: bool = True, plain: bool = False) -> None:
        self._colour, self.plain = colour, plain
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

    def _painted(self, segments: Iterable[Segment]) -> str:
        parts = []
        for text, style, _ in Segment.simplify(segments):
            text = printable(text)
            if style and not self.plain and text.strip():
                text = (style if self._colour else style.without_color).render(text, color_system=ColorSystem.STANDARD)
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


def is_diff(text: str) -> bool:
    return text.startswith(("--- ", "diff ", "@@ ")) and bool(_HUNK.search(text))


def diff_rows(diff: str, *, names: bool = True) -> Iterator[tuple[Text, Text]]:
    """The gutter and text of each line of a unified diff."""
    digits = len(str(max((int(m[n]) + int(m[n + 1] or 1) for m in _HUNK.finditer(diff) for n in (1, 3)), default=0)))
    old = new = old_left = new_left = hunks = 0
    for raw in diff.removesuffix("\n").split("\n"):
        line = visible(raw.removesuffix("\r"))
        mark, content = line[:1] or " ", line[1:]
        if (old_left > 0 or new_left > 0) and mark in " +-":
            style = {"+": "green", "-": "red", " ": "dim"}[mark]
            yield styled(f"{old if mark == '-' else new:>{digits}} {mark} ", style), styled(content, style)
            if mark != "+":
                old, old_left = old + 1, old_left - 1
            if mark != "-":
                new, new_left = new + 1, new_left - 1
        elif hunk := _HUNK.match(line):
            old, old_left, new, new_left = (int(number or 1) for number in hunk.groups())
            if hunks:
                yield styled(f"{':':>{digits}}", "dim"), Text()
            hunks += 1
        elif line.startswith(("--- ", "+++ ", "diff ", "index ")):
            hunks = 0
            if names and line.startswith(("--- ", "+++ ")):
                yield Text(), styled(line, "bold")
        else:
            yield Text(), styled(line, "dim")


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
