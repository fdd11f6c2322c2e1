"""Text from documents. Line numbers are those of the file itself wherever it has lines."""

from __future__ import annotations

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Sequence
from html.parser import HTMLParser
from pathlib import Path

from agent_core import AgentError, DocumentPart, DocumentReader

from .chunks import Chunk, split

MAX_TEXT_BYTES = 20 * 2**20

_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm", ".xhtml")
_PROSE = (*_MARKDOWN, *_HTML, ".txt", ".rst", ".csv", ".tsv")
_OFFICE = (".pdf", ".doc", ".docx", ".odt", ".ppt", ".pptx", ".xls", ".xlsx", ".ods", ".pages", ".numbers", ".epub")
_GENERATED = (".lock", ".min.js", ".min.css", ".map", ".svg", "-lock.json", "-lock.yaml")
_INLINE_TAGS = frozenset(("a", "b", "code", "em", "font", "i", "mark", "small", "span", "strong", "sub", "sup", "u"))


class Unreadable(Exception):
    """Why a document that the user would expect to be indexed is not, and the passages that could be read."""

    def __init__(self, why: str, passages: list[tuple[str, Chunk]] | None = None) -> None:
        super().__init__(why)
        self.passages = passages or []


def read(path: str, documents: DocumentReader | None) -> list[tuple[str, Chunk]]:
    """A file's passages, each with the unit that its numbers count. Files that are no documents give none."""
    name = os.path.basename(path).lower()
    if name.endswith(_GENERATED) or name.startswith("~$"):  # ~$ marks Word's lock files
        return []
    try:
        with open(path, "rb") as file:
            start = file.read(4096)
        if documents and documents.recognizes(name, start):
            _check_size(os.path.getsize(path), documents.largest)
            return _passages(documents.read(name, Path(path).read_bytes()))
        if name.endswith(_OFFICE):
            raise Unreadable(
                "this format is not read; " + ("export it as PDF" if documents else "enable the documents plugin")
            )
        if not name.endswith(_PROSE) and b"\0" in start and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
            return []
        return [("line", chunk) for chunk in split(_text(path, name), headings=name.endswith(_MARKDOWN))]
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from error
    except AgentError as error:
        raise Unreadable(str(error).removeprefix(f"Cannot read {name}: ").rstrip(".")) from error


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(f"it is larger than {limit >> 20} MiB; split it")


def _text(path: str, name: str) -> str:
    from bs4.dammit import UnicodeDammit

    _check_size(os.path.getsize(path), MAX_TEXT_BYTES)
    data, is_html = Path(path).read_bytes(), name.endswith(_HTML)
    # A byte order mark comes first. A page declares its own encoding; other text must be UTF-8.
    decoded = UnicodeDammit(data, user_encodings=["utf-8"], is_html=is_html)
    if data and not (is_html or (decoded.original_encoding or "").startswith("utf")):
        raise Unreadable("it is not UTF-8 or UTF-16 text; save it as UTF-8")
    text = (decoded.unicode_markup or "").replace("\0", "").replace("\r\n", "\n").replace("\r", "\n")
    return _html(text) if is_html else text


class _VisibleText(HTMLParser):
    """Keeps each piece of text on the line where the file has it."""

    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._line, self._hidden = 1, False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._hidden = False
        if tag not in _INLINE_TAGS:
            self.pieces.append(" ")

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            behind = max(0, self.getpos()[0] - self._line)
            self.pieces.append("\n" * behind + data)
            self._line += behind + data.count("\n")


def _html(markup: str) -> str:
    parser = _VisibleText()
    try:
        parser.feed(markup)
        parser.close()
    except AssertionError as error:  # how html.parser rejects a broken <![ section
        raise Unreadable(f"its HTML is malformed ({error})") from error
    return "\n".join(" ".join(line.split()) for line in "".join(parser.pieces).split("\n"))


def _passages(parts: Sequence[DocumentPart]) -> list[tuple[str, Chunk]]:
    """A part with a heading, such as a page, starts a passage. Rows and paragraphs are gathered."""
    runs: list[list[DocumentPart]] = []
    for part in parts:
        if part.heading or not runs or part.unit != runs[-1][0].unit:
            runs.append([])
        runs[-1].append(part)
    found = []
    for run in runs:
        numbers = [part.number for part in run for _ in range(part.text.count("\n") + 1)]
        for chunk in split("\n".join(part.text for part in run)):
            held = numbers[chunk.first - 1 : chunk.last]
            found.append((run[0].unit, Chunk(min(held), max(held), _names_in(run[0].unit), chunk.text)))
    if scans := [str(part.number) for part in parts if part.is_scan]:
        pages = f"page {scans[0]} is a scan" if len(scans) == 1 else f"pages {', '.join(scans):.80} are scans"
        raise Unreadable(f"its {pages}, which only OCR can make searchable", found)
    if not found:
        raise Unreadable("it has no text")
    return found


def _names_in(unit: str) -> str:
    """A sheet is found by its name too."""
    return unit.partition('"')[2].rpartition('"')[0]
