"""A tool's input, from a file or given inline."""

from __future__ import annotations

import codecs
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from agent_core import DocumentReader, ToolError

if TYPE_CHECKING:
    from agent_core import Session

    from .table import Reading, Table

MAX_BYTES = 100 << 20


def load_text(session: Session, inline: str | None, path: str, encoding: str, argument: str) -> str:
    if (content := _content(session, inline, path, argument)) is None:
        return inline or ""
    if (reader := session.find_service(DocumentReader)) and reader.recognizes(path, content) and not encoding:
        return "\n".join(part.text for part in reader.read(path, content))
    with _decoding(path, encoding):
        return content.decode(encoding or "utf-8").removeprefix("\ufeff")


def load_table(session: Session, inline: str | None, path: str, encoding: str, sheet: str, reading: Reading) -> Table:
    from .table import Table

    content = _content(session, inline, path, "csv")
    if content is not None and content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _sheet(session, path, content, sheet, reading)
    if sheet:
        raise ToolError("Only a workbook has sheets, and this is text. Leave sheet out.")
    if content is None:
        return Table((inline or "").encode(errors="replace"), reading)
    with _decoding(path, encoding):
        if encoding:
            content = b"".join(text.encode(errors="replace") for text in codecs.iterdecode(_pieces(content), encoding))
        elif not content.isascii():
            for _ in codecs.iterdecode(_pieces(content), "utf-8"):  # only to check it
                pass
    return Table(content, reading)


def _pieces(content: bytes) -> Iterator[bytes]:
    """The whole as a string could take four times the memory."""
    return (content[start : start + (1 << 20)] for start in range(0, len(content), 1 << 20))


def _sheet(session: Session, path: str, content: bytes, wanted: str, reading: Reading) -> Table:
    from .labels import fold
    from .table import Table, quoted

    if (reader := session.find_service(DocumentReader)) is None:
        raise ToolError(f"{path} is a workbook. Enable the documents plugin, or save the sheet as CSV.")
    sheets = reader.sheets(path, content)
    if not sheets:
        raise ToolError(f"{path} is empty. It needs a header row and data rows.")
    names = quoted([sheet.name for sheet in sheets])
    if wanted:
        chosen = [each for each in sheets if each.name == wanted] or [
            each for each in sheets if fold(each.name) == fold(wanted)
        ]
    else:
        chosen = [each for each in sheets if not each.hidden] or list(sheets)
    if len(chosen) != 1:
        problem = f"no sheet {wanted!r} with data" if wanted else "several sheets"
        raise ToolError(f"{path} has {problem}. Set sheet to one of {names}.")
    table = Table(chosen[0].csv.encode(errors="replace"), reading._replace(separator=","))
    if len(sheets) > 1 and not wanted:
        table.notes.insert(0, f"This is the sheet {chosen[0].name!r}; the others of {names} are hidden.")
    return table


def _content(session: Session, inline: str | None, path: str, argument: str) -> bytes | None:
    """None if the input is inline."""
    if (inline and path) or (inline is None and not path):
        raise ToolError(f"Give either path or {argument}, and not both.")
    if not path:
        _check_size(len(inline or ""), argument)
        return None
    file = session.resolve(path)
    if not file.is_file():
        raise ToolError(f"There is no file {path}. Paths start at {session.cwd}.")
    _check_size(file.stat().st_size, path)
    try:
        return file.read_bytes()
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


@contextmanager
def _decoding(path: str, encoding: str) -> Iterator[None]:
    try:
        "".encode(encoding or "utf-8")  # refuses codecs such as zip, which are not for text
        yield
    except UnicodeError:
        raise ToolError(
            f'{path} is not {encoding or "UTF-8"} text. Save it as "CSV UTF-8", or set encoding: '
            'Excel also writes "cp1252" and "utf-16".'
        ) from None
    except LookupError:
        raise ToolError(f'Unknown encoding {encoding!r}. Use a name such as "cp1252" or "utf-16".') from None


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ToolError(f"{name} is larger than {MAX_BYTES >> 20} MiB. Split it into smaller parts.")
