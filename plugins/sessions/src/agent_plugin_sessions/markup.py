"""Text from a model or tool as HTML that can run nothing and load nothing."""

from __future__ import annotations

import functools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

_LONGEST_HIGHLIGHTED = 50_000
_SHORT_TAIL = 1_500
_HIDING = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_NO_EMPHASIS = re.compile(r"(?<=\d)\*\*?(?=\d)|(?<=[a-z\d])\*(?=[a-z\d])|__[a-z]+__(?=\.[a-z]|\()", re.ASCII)
_FORMATTER: HtmlFormatter[str] = HtmlFormatter(nowrap=True, classprefix="t-")
_DIFF_LINES = {"+": "added", "-": "removed", "@": "hunk"}


def spelt(text: object) -> str:
    """A person approves what they read, so characters that hide or reorder text are written out."""
    return _HIDING.sub(lambda found: f"\\u{ord(found[0]):04x}", str(text).replace("\r\n", "\n"))


@functools.lru_cache(maxsize=64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _code(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    text, language = tokens[index].content, next(iter(tokens[index].info.split()), "")
    lexer = _lexer(language) if language and len(text) <= _LONGEST_HIGHLIGHTED else None
    shown = highlight(text, lexer, _FORMATTER) if lexer else escape(text)
    return f'<div class="code"><pre tabindex="0"><code>{shown}</code></pre></div>\n'


def _image(renderer: Any, tokens: Sequence[Token], index: int, *_: Any) -> str:
    """Loading it would tell its host whatever the model put into the address."""
    address = str(tokens[index].attrs["src"]).partition(";base64,")[0]
    return str(escape(f"[Image: {tokens[index].content or 'untitled'}, {address}]"))


def _with_attributes(renderer: Any, tokens: Sequence[Token], index: int, *rest: Any) -> str:
    token = tokens[index]
    if token.tag == "a":
        token.attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    elif token.tag == "table":
        token.attrs["tabindex"] = 0  # it may scroll
    elif alignment := token.attrs.pop("style", None):  # the page allows no inline style
        token.attrs["class"] = str(alignment).partition(":")[2]
    return str(renderer.renderToken(tokens, index, *rest))


def _as_written(state: StateInline, silent: bool) -> bool:
    """By Markdown's own rules `2*3*4` would read 234, and `__init__.py` would read init.py."""
    if not (found := _NO_EMPHASIS.match(state.src, state.pos, state.posMax)):
        return False
    if not silent:
        state.pending += found[0]
    state.pos = found.end()
    return True


def _new_parser() -> MarkdownIt:
    parser = MarkdownIt("js-default", {"breaks": True})  # tables and strikethrough, and no HTML
    parser.inline.ruler.before("emphasis", "as_written", _as_written)
    parser.add_render_rule("image", _image)
    for name in ("fence", "code_block"):
        parser.add_render_rule(name, _code)
    for name in ("link_open", "table_open", "th_open", "td_open"):
        parser.add_render_rule(name, _with_attributes)
    return parser


_PARSER = _new_parser()
_BLOCK_PARSER = _new_parser().disable("inline")


@functools.lru_cache(maxsize=256)  # the page shows a conversation anew at every turn
def markdown(text: str) -> Markup:
    return Markup(_PARSER.render(text))


def diff(text: object) -> Markup:
    lines, in_hunk = [], False
    for line in spelt(text).rstrip("\n").split("\n"):
        in_hunk = in_hunk or line.startswith("@@")
        is_name = line.startswith(("--- a/", "+++ b/")) or (not in_hunk and line.startswith(("---", "+++")))
        kind = "hunk" if is_name else _DIFF_LINES.get(line[:1], "kept")
        lines.append(Markup('<span class="{}">{}\n</span>').format(kind, line))
    return Markup('<pre class="diff" tabindex="0">{}</pre>').format(Markup().join(lines))


class Growth(NamedTuple):
    settled: str = ""
    tail: str | None = None
    plain: str = ""


class GrowingMarkdown:
    """Formats Markdown as it arrives, at a cost in proportion to its length."""

    def __init__(self) -> None:
        self._tail, self._formatted = "", 0

    def add(self, text: str) -> Growth:
        """Take the next piece.

        Returns:
            `settled`, the HTML of blocks that are now whole, and `tail`, which replaces that of the unfinished block.
            A long block is formatted only when it has grown by a quarter. Meanwhile `tail` is None, and `plain` is
            text to show after it.
        """
        self._tail += text.replace("\r", "")
        if self._formatted > _SHORT_TAIL and len(self._tail) < self._formatted * 1.25:
            return Growth(plain=text)
        lines = self._tail.split("\n")
        tokens = _BLOCK_PARSER.parse("\n".join(lines[:-1]))  # half a line can look like the start of another block
        last = max((token.map[0] for token in tokens if token.map and not token.level), default=0)
        self._tail = "\n".join(lines[last:])
        self._formatted = len(self._tail)
        settled = "".join(f"{line}\n" for line in lines[:last])
        return Growth(_PARSER.render(settled), _PARSER.render(self._tail))
