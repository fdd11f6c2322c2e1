"""A tool's input, from a file or given inline."""

from __future__ import annotations

from typing import TYPE_CHECKING

from agent_core import ToolError

if TYPE_CHECKING:
    from agent_core import Session

MAX_BYTES = 100 << 20


def load_text(session: Session, inline: str | None, path: str, encoding: str, argument: str) -> str:
    if (inline and path) or (inline is None and not path):
        raise ToolError(f"Give either path or {argument}, and not both.")
    if not path:
        _check_size(len(inline or ""), argument)
        return inline or ""
    file = session.resolve(path)
    if not file.is_file():
        raise ToolError(f"There is no file {path}. Paths start at {session.cwd}.")
    _check_size(file.stat().st_size, path)
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise ToolError(f"{path} is a workbook. Save the sheet as CSV first.")
    try:
        return file.read_bytes().decode(encoding or "utf-8").removeprefix("\ufeff")
    except UnicodeError:
        raise ToolError(
            f'{path} is not {encoding or "UTF-8"} text. Save it as "CSV UTF-8", or set encoding: '
            'Excel also writes "cp1252" and "utf-16".'
        ) from None
    except LookupError:
        raise ToolError(f'Unknown encoding {encoding!r}. Use a name such as "cp1252" or "utf-16".') from None
    except OSError as error:
        raise ToolError(f"Cannot read {path}: {error.strerror}.") from None


def _check_size(size: int, name: str) -> None:
    if size > MAX_BYTES:
        raise ToolError(f"{name} is larger than {MAX_BYTES >> 20} MiB. Split it into smaller parts.")
