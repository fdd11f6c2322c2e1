"""A unified diff of two texts, in time and memory that grow with the part that differs."""

from __future__ import annotations

import io
from collections.abc import Iterator
from typing import NamedTuple

_ANCHOR = 3  # One shared line, such as a blank one, says too little about where two texts meet again.
_MOST_LINES = 2_000_000  # Past it, all between the first and the last change is shown as replaced.
_CONTEXT = 3
_NO_NEWLINE = "\n\\ No newline at end of file\n"


class _Gap(NamedTuple):
    """Lines that differ, as a range on each side."""

    old_from: int
    old_to: int
    new_from: int
    new_to: int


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
    old, new = (io.StringIO(text, newline="\n").readlines() for text in (before, after))
    hunks: list[list[_Gap]] = []
    for gap in _gaps(old, new, _Gap(0, len(old), 0, len(new)), _ANCHOR):
        if hunks and gap.old_from - hunks[-1][-1].old_to <= 2 * _CONTEXT:
            hunks[-1].append(gap)
        else:
            hunks.append([gap])
    lines = []
    for hunk in hunks:
        first, last = hunk[0], hunk[-1]
        lead, tail = min(_CONTEXT, first.old_from), min(_CONTEXT, len(old) - last.old_to)
        old_range = _range(skipped + first.old_from - lead, skipped + last.old_to + tail)
        new_range = _range(skipped + first.new_from - lead, skipped + last.new_to + tail)
        lines.append(f"@@ -{old_range} +{new_range} @@\n")
        at = first.old_from - lead
        for gap in hunk:
            lines += _marked(" ", old[at : gap.old_from])
            lines += _marked("-", old[gap.old_from : gap.old_to])
            lines += _marked("+", new[gap.new_from : gap.new_to])
            at = gap.old_to
        lines += _marked(" ", old[at : at + tail])
    return lines


def _range(start: int, end: int) -> str:
    return str(end) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(mark: str, lines: list[str]) -> list[str]:
    return [mark + line if line.endswith("\n") else mark + line + _NO_NEWLINE for line in lines]


def _gaps(old: list[str], new: list[str], within: _Gap, anchor: int) -> Iterator[_Gap]:
    """Walk both sides. After each difference, go on from the nearest `anchor` lines in a row that they share."""
    here, old_end, there, new_end = within
    while here < old_end or there < new_end:
        if here < old_end and there < new_end and old[here] == new[there]:
            here, there = here + 1, there + 1
            continue
        gap = _up_to_anchor(old, new, _Gap(here, old_end, there, new_end), anchor)
        if anchor > 1:
            yield from _gaps(old, new, gap, 1)
        else:
            yield gap
        here, there = gap.old_to, gap.new_to


def _up_to_anchor(old: list[str], new: list[str], rest: _Gap, anchor: int) -> _Gap:
    """The search widens by steps, so it costs about as much as the gap is long."""
    here, old_end, there, new_end = rest
    reach = 4 * anchor
    while True:
        places: dict[tuple[str, ...], int] = {}
        for offset, run in enumerate(_runs(new[there : min(there + reach, new_end)], anchor)):
            places.setdefault(run, offset)
        runs = enumerate(_runs(old[here : min(here + reach, old_end)], anchor))
        if shared := [(offset + places[run], offset) for offset, run in runs if run in places]:
            distance, offset = min(shared)
            return _Gap(here, here + offset, there, there + distance - offset)
        if reach >= max(old_end - here, new_end - there):
            return rest
        reach *= 8


def _runs(lines: list[str], length: int) -> Iterator[tuple[str, ...]]:
    return zip(*(lines[start:] for start in range(length)), strict=False)


def _as_replaced(before: str, after: str, skipped: int) -> list[str]:
    ranges, bodies = [], []
    for mark, text in (("-", before), ("+", after)):
        lines = text.removesuffix("\n")
        count = lines.count("\n") + bool(text)
        ranges.append(f"{mark}{skipped + bool(text)},{count}")
        if text:
            bodies += [mark, lines.replace("\n", "\n" + mark), "\n" if text.endswith("\n") else _NO_NEWLINE]
    return [f"@@ {' '.join(ranges)} @@\n", *bodies]
