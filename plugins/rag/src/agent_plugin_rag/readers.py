"""Text from documents. Line numbers are those of the file itself wherever it has lines."""

from __future__ import annotations

import os
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

from agent_core import AgentError

from .chunks import Chunk, split

MAX_TEXT_BYTES = 20 * 2**20
MAX_DOCUMENT_BYTES = 200 * 2**20

_MARKDOWN = (".md", ".markdown", ".mdx")
_HTML = (".html", ".htm", ".xhtml")
_PROSE = (*_MARKDOWN, *_HTML, ".txt", ".rst", ".csv", ".tsv")
_UNSUPPORTED = (".doc", ".odt", ".rtf", ".ppt", ".pptx", ".xls", ".xlsx", ".epub", ".pages")
_GENERATED = (".lock", ".min.js", ".min.css", ".map", ".svg", "-lock.json", "-lock.yaml")
_INLINE_TAGS = frozenset(("a", "b", "code", "em", "font", "i", "mark", "small", "span", "strong", "sub", "sup", "u"))


class Unreadable(Exception):
    """A document that the user would expect to be indexed, and why it is not."""


def read(path: str) -> list[tuple[str, Chunk]]:
    """A file's passages, each with the unit that its numbers count. Files that are no documents give none."""
    name = os.path.basename(path).lower()
    if name.endswith(_GENERATED) or name.startswith("~$"):  # ~$ marks Word's lock files
        return []
    if name.endswith(_UNSUPPORTED):
        raise Unreadable("this format is not read; save it as PDF, docx or text")
    try:
        if name.endswith((".pdf", ".docx")):
            _check_size(os.path.getsize(path), MAX_DOCUMENT_BYTES)
            return _pdf(path) if name.endswith(".pdf") else [("paragraph", chunk) for chunk in _docx(path)]
        return [("line", chunk) for chunk in split(_text(path, name), headings=name.endswith(_MARKDOWN))]
    except OSError as error:
        raise Unreadable(error.strerror or str(error)) from error
    except AgentError as error:
        raise Unreadable(str(error).rstrip(".")) from error


def _check_size(size: int, limit: int) -> None:
    if size > limit:
        raise Unreadable(f"it is larger than {limit >> 20} MiB; split it")


def _text(path: str, name: str) -> str:
    from bs4.dammit import UnicodeDammit

    if not name.endswith(_PROSE):
        with open(path, "rb") as file:
            if b"\0" in (start := file.read(4096)) and not start.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
                return ""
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


def _pdf(path: str) -> list[tuple[str, Chunk]]:
    from agent_core.kit.pdf import pdf_pages

    found, size = [], 0
    for page, text in enumerate(pdf_pages(Path(path)), 1):
        _check_size(size := size + len(text), MAX_TEXT_BYTES)
        found += [("page", chunk._replace(first=page, last=page)) for chunk in split(text)]
    if not found:
        raise Unreadable("it has no text, probably being a scan; run OCR on it")
    return found


def _docx(path: str) -> Iterator[Chunk]:
    import zipfile
    import zlib
    from xml.etree import ElementTree

    paragraphs: list[str] = []
    pieces: list[str] = []
    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(archive.getinfo("word/document.xml").file_size, MAX_DOCUMENT_BYTES)
            with archive.open("word/document.xml") as xml:
                for _, element in ElementTree.iterparse(xml):
                    tag = element.tag.rpartition("}")[2]
                    if tag in ("t", "tab", "br"):
                        pieces.append(element.text or " ")
                    elif tag == "p":
                        paragraphs.append(" ".join("".join(pieces).split()))
                        pieces.clear()
                        element.clear()
    except (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, EOFError, ElementTree.ParseError) as error:
        raise Unreadable("it is damaged, has a password, or is not a Word file") from error
    return split("\n".join(paragraphs))
