"""A unified diff of two texts, in time and memory that grow with the part that differs."""

from __future__ import annotations

import difflib
import re
from collections import Counter
from itertools import islice

_EFFORT = 10_000_000  # Changed lines times all lines; past it, files are compared block by block.
_BLOCK = 200
_MOST_LINES = 2_000_000  # Past it, all between the first and the last change is shown as replaced.
_CONTEXT = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"


def unified_diff(before: str, after: str, name: str) -> str:
    """A diff of the real text, so a changed line ending counts as a change."""
    if before == after:
        return ""
    start = _shared_start(before, after)
    end = len(before) - _shared_start(before[start:][::-1], after[start:][::-1])
    start = before.rfind("\n", 0, start) + 1
    for _ in range(_CONTEXT):
        start = before.rfind("\n", 0, max(start - 1, 0)) + 1
    for _ in range(_CONTEXT + 1):
        end = before.find("\n", end) + 1 or len(before)
    old, new = before[start:end], after[start : end + len(after) - len(before)]
    compare = _as_replaced if old.count("\n") + new.count("\n") > _MOST_LINES else _line_by_line
    return "".join([f"--- a/{name}\n+++ b/{name}\n", *compare(old, new, before.count("\n", 0, start))])


def _shared_start(one: str, other: str) -> int:
    at = 0
    for stride in (4096, 64, 1):
        while at + stride <= len(one) and other.startswith(one[at : at + stride], at):
            at += stride
    return at


def _line_by_line(before: str, after: str, skipped: int) -> list[str]:
    old, new = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (before, after))
    differing = (Counter(old) - Counter(new)).total() + (Counter(new) - Counter(old)).total()
    size = _BLOCK if differing * min(len(old), len(new)) > _EFFORT else max(len(old), len(new))
    return [
        _renumbered(line, skipped + min(start, len(old)), skipped + min(start, len(new)))
        for start in range(0, max(len(old), len(new)), size)
        for line in islice(difflib.unified_diff(old[start : start + size], new[start : start + size]), 2, None)
    ]


def _renumbered(line: str, old_offset: int, new_offset: int) -> str:
    if line.startswith("@@"):
        offsets = {"-": old_offset, "+": new_offset}
        return re.sub(r"([-+])(\d+)", lambda start: f"{start[1]}{int(start[2]) + offsets[start[1]]}", line)
    return line if line.endswith("\n") else line + _NO_NEWLINE


def _as_replaced(before: str, after: str, skipped: int) -> list[str]:
    ranges, bodies = [], []
    for mark, text in (("-", before), ("+", after)):
        lines = text.removesuffix("\n")
        count = lines.count("\n") + bool(text)
        ranges.append(f"{mark}{skipped + bool(text)},{count}")
        if text:
            bodies += [mark, lines.replace("\n", "\n" + mark), "\n" if text.endswith("\n") else _NO_NEWLINE]
    return [f"@@ {' '.join(ranges)} @@\n", *bodies]
