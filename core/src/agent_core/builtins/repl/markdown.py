"""Markdown as it streams in. Each block is rendered for good once, so the cost grows only with the text."""

from __future__ import annotations

import functools
import re
import textwrap
from collections.abc import Iterator
from typing import Any, ClassVar

from markdown_it import MarkdownIt
from rich import markdown
from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment
from rich.style import Style
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

from agent_core import printable

from .paint import Grid, Painter, styled

# With HTML or link definitions on, rich would drop `List<String>` and `[1]: URL` from an answer.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")
_FENCE = re.compile(r"( *)(`{3,}(?=[^`]*$)|~{3,})\s*(\S*)")
_STARTS_BLOCK = re.compile(r"[-*+] |\d{1,9}[.)] |#{1,6} ")
_CODE_BATCH = (8, 60)  # lines held until a blank one, and at most
_PREVIEW = 2000  # characters of an unfinished block that are shown
_LONGEST_PARSED = 200_000
_TOKEN_STYLES = {
    "Comment": "dim italic",
    "Keyword": "magenta",
    "Operator.Word": "magenta",
    "Literal.String": "green",
    "Literal.Number": "cyan",
    "Name.Builtin": "cyan",
    "Name.Decorator": "cyan",
    "Name.Tag": "cyan",
    "Name.Function": "bold",
    "Name.Class": "bold",
    "Generic.Inserted": "green",
    "Generic.Deleted": "red",
    "Generic.Subheading": "dim",
}
_CODE_THEME = ANSISyntaxTheme({tuple(name.split(".")): Style.parse(style) for name, style in _TOKEN_STYLES.items()})


class _Heading(markdown.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield Text(self.text.plain, style="bold underline" if self.tag == "h1" else "bold")


class _Rule(markdown.HorizontalRule):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield Text("─" * options.max_width, style="dim")
        yield Text()


class _Table(markdown.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType]:
        headers = [cell.content for cell in self.header.row.cells] if self.header and self.header.row else []
        rows = [[cell.content for cell in row.cells] for row in self.body.rows] if self.body else []
        yield Grid(headers, rows) if rows else Text("  ").join(headers)


class _Code(markdown.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[Text]:
        yield _highlighted(str(self.text).rstrip("\n"), self.lexer_name)


class _Linked:
    """A document in which each code span that names a file is clickable."""

    def __init__(self, document: _Markdown, painter: Painter) -> None:
        self._document, self._painter = document, painter

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> Iterator[RenderableType | Segment]:
        spans = (child for token in self._document.parsed for child in token.children or ())
        names = {span.content for span in spans if span.type == "code_inline" and re.search(r"\w[./]", span.content)}
        for segment in console.render(self._document, options):
            link = self._painter.link_to(segment.text) if segment.text in names else None
            yield Segment(segment.text, link + segment.style) if link else segment


class _Markdown(markdown.Markdown):
    elements: ClassVar = markdown.Markdown.elements | {
        "heading_open": _Heading,
        "hr": _Rule,
        "table_open": _Table,
        "fence": _Code,
        "code_block": _Code,
    }

    def parse(self, source: str) -> None:
        self.parsed = _PARSER.parse(source)
        for token in self.parsed:
            literal, before = [], ""  # for each open emphasis, whether it is really part of a name or a product
            for child in token.children or ():
                if child.type == "softbreak":  # a model that breaks a line means it
                    child.type = "hardbreak"
                elif child.tag in ("em", "strong"):
                    if child.nesting > 0:  # as in __init__.py and 2*3*4
                        literal.append(child.markup == "__" or (before.isascii() and before.isalnum()))
                    if literal[-1] if child.nesting > 0 else literal.pop():
                        child.type, child.tag, child.nesting, child.content = "text", "", 0, child.markup
                before = child.content[-1:] if child.type == "text" else ""


@functools.lru_cache(32)
def _lexer(language: str) -> Any:
    lexer = Syntax("", language or "text", tab_size=0).lexer
    return lexer if lexer and lexer.name != "Text only" else None


def _highlighted(code: str, language: str) -> Text:
    if not (lexer := _lexer(language)):  # with no fence, colour is what tells it from prose
        return Text.assemble((code, "cyan"))
    text = Syntax("", lexer, theme=_CODE_THEME, tab_size=0).highlight(code + "\n")
    text.remove_suffix("\n")
    return text


class MarkdownStream:
    """`feed` and `finish` return the lines that are final; `preview` shows the rest."""

    def __init__(self, painter: Painter) -> None:
        self._painter = painter
        self._document = _Markdown("", hyperlinks=False)
        self._partial: list[str] = []  # pieces of the line that has not ended
        self._block: list[str] = []
        self._fence = self._language = ""
        self._blank = False  # whether a blank line followed the block

    def feed(self, text: str, width: int) -> list[str]:
        first, *rest = text.split("\n")
        self._partial.append(first)
        final = []
        for piece in rest:
            line, self._partial = printable("".join(self._partial)), [piece]
            final += self._code_line(line, width) if self._fence else self._prose_line(line, width)
        return final

    def finish(self, width: int) -> list[str]:
        line_end = "\n" if any(self._partial) else ""
        return self.feed(line_end, width) + self._close_block(width)

    def preview(self, width: int) -> list[str]:
        self._partial = ["".join(self._partial)]
        gap = [""] if self._blank else []
        tail = [*self._block[-_CODE_BATCH[1] :], *gap, printable(self._partial[0][-_PREVIEW:])]
        source = "\n".join(tail).rstrip()
        if len(source) >= _PREVIEW:
            return self._painter.lines(styled(source[-_PREVIEW:]), width)
        return self._render(source, width) if source else []

    def _prose_line(self, line: str, width: int) -> list[str]:
        if not line.strip():
            self._blank = True
            return []
        fence, final = _FENCE.match(line), []
        if fence or not self._block or _STARTS_BLOCK.match(line) or (self._blank and not line[0].isspace()):
            final = self._close_block(width)
            if self._blank:
                final.append("")
        elif self._blank:
            self._block.append("")
        self._blank = False
        if fence:
            self._fence, self._language = fence[2], fence[3]
            return final + self._edge(line, f"{fence[1]}╭─ {self._language}")
        self._block.append(line)
        return final

    def _code_line(self, line: str, width: int) -> list[str]:
        if line.strip().startswith(self._fence) and not line.strip().strip(self._fence[0]):
            final, self._fence = self._close_block(width), ""
            return final + self._edge(line, f"{line[: line.index(line.strip())]}╰─")
        self._block.append(line)
        pause = len(self._block) >= _CODE_BATCH[0] and not line and "".join(self._block).count('"""') % 2 == 0
        return self._close_block(width) if pause or len(self._block) >= _CODE_BATCH[1] else []

    def _edge(self, fence: str, drawn: str) -> list[str]:
        """The code itself gets no margin, so that it copies as it is."""
        return self._painter.unwrapped(styled(fence if self._painter.plain else drawn.rstrip(), "dim"))

    def _close_block(self, width: int) -> list[str]:
        block, self._block = self._block, []
        return self._render("\n".join(block), width) if block else []

    def _render(self, source: str, width: int) -> list[str]:
        if self._painter.plain or len(source) > _LONGEST_PARSED:
            return source.split("\n")
        if self._fence:
            lines = self._painter.unwrapped(_highlighted(source, self._language))
            return lines + [""] * (source.count("\n") + 1 - len(lines))
        self._document.parse(textwrap.dedent(source))
        lines = self._painter.lines(_Linked(self._document, self._painter), width)
        return "\n".join(lines).strip("\n").split("\n")


def render_markdown(painter: Painter, text: str, width: int) -> list[str]:
    stream = MarkdownStream(painter)
    return stream.feed(text, width) + stream.finish(width)
