"""The child process. A request is a line of JSON and a file's bytes, and the answer is a line of JSON."""

from __future__ import annotations

import json
import math
import os
import resource
import signal
import sys
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from agent_core import DocumentPart, Sheet

from .errors import DAMAGED, Unreadable
from .kinds import COMPOUND, NOTEBOOK, PDF, WORKBOOKS, ZIP

MOST_CHARACTERS = 20_000_000


def main(megabytes: int, seconds: float) -> None:
    with suppress(ValueError):  # a lower limit is in force already
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes << 20, megabytes << 20))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # what a library prints is no answer
    while line := requests.readline():
        signal.alarm(math.ceil(seconds) + 5)  # in case the agent is killed meanwhile
        job, argument, size = json.loads(line)
        try:
            answer = json.dumps(["ok", _JOBS[job](argument, requests.read(size))])
        except Unreadable as error:
            answer = json.dumps(["refused", str(error)])
        except MemoryError:
            answer = '["memory", ""]'
        except ImportError as error:
            answer = json.dumps(["refused", f"a library did not load ({error}). Reinstall agent-plugin-documents"])
        except BaseException as error:  # each parser has its own errors, and a panic in Rust is no Exception
            answer = json.dumps(["refused", f"{DAMAGED} ({str(error)[:200].rstrip('.') or type(error).__name__})"])
        print(answer, file=answers, flush=True)
        signal.alarm(0)


def _parts(suffix: str, content: bytes) -> list[DocumentPart]:
    parts, size = [], 0
    for part in _read(suffix, content):
        if (size := size + len(part.text)) > MOST_CHARACTERS:
            raise Unreadable(f"it holds more than {MOST_CHARACTERS:,} characters. Split it")
        parts.append(part)
    return parts


def _read(suffix: str, content: bytes) -> Iterable[DocumentPart]:
    if content.startswith(PDF) or (suffix == ".pdf" and not content.startswith((ZIP, COMPOUND))):
        from . import pdf

        return pdf.parts(content)
    if suffix == NOTEBOOK:
        from . import notebook

        return notebook.parts(content)
    from .package import office_format

    kind = office_format(content)
    if kind in ("xlsx", "xls", "xlsb", "ods"):
        from . import workbook

        return workbook.parts(content, kind)
    from . import office

    return office.parts(content, kind)


def _sheets(suffix: str, content: bytes) -> list[Sheet]:
    from . import workbook
    from .package import office_format

    kind = office_format(content) if content.startswith((ZIP, COMPOUND)) or suffix in WORKBOOKS else ""
    if kind not in ("xlsx", "xls", "xlsb", "ods"):
        raise Unreadable("it is not a workbook. Give a CSV, xlsx, xls or ods file")
    return workbook.sheets(content, kind)


def _picture(page: int, content: bytes) -> str:
    from . import pdf

    return pdf.picture(content, page)


_JOBS: dict[str, Any] = {"parts": _parts, "sheets": _sheets, "picture": _picture}

if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
