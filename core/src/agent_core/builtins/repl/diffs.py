"""Unified diffs as rows to draw."""

from __future__ import annotations

import difflib
import itertools
import re
from collections.abc import Iterator

from rich.text import Text

from .paint import styled, visible

_WORDS = re.compile(r"\w+|\s+|.")
_MOST_COMPARED = (40, 400)  # lines of one change, and characters of one line
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


def is_diff(text: str) -> bool:
    return text.startswith(("--- ", "diff ", "@@ ")) and bool(_HUNK.search(text))


def diff_rows(diff: str, *, names: bool = True) -> Iterator[tuple[Text, Text]]:
    """The gutter and text of each line of a unified diff. In a replaced line, the changed words stand out."""
    removed: list[tuple[Text, Text]] = []
    for mark, group in itertools.groupby(_diff_lines(diff, names), lambda row: row[0].plain[-2:-1]):
        rows = list(group)
        if mark == "+" and max(len(rows), len(removed)) <= _MOST_COMPARED[0]:
            _mark_changes([text for _, text in removed], [text for _, text in rows])
        yield from removed
        removed = rows if mark == "-" else []
        if mark != "-":
            yield from rows
    yield from removed


def _mark_changes(removed: list[Text], added: list[Text]) -> None:
    """Each removed line is paired with the next added one that is mostly the same."""
    start = 0
    for old in removed:
        for index, new in enumerate(added[start : start + 4], start):
            if max(len(old), len(new)) <= _MOST_COMPARED[1] and _mark_words(old, new):
                start = index + 1
                break


def _mark_words(old: Text, new: Text) -> bool:
    before, after = _WORDS.findall(old.plain), _WORDS.findall(new.plain)
    steps = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    kept = sum(len("".join(before[start:end]).strip()) for tag, start, end, _, _ in steps if tag == "equal")
    if 2 * kept < min(len(old.plain.strip()), len(new.plain.strip())) or not kept:
        return False
    for tag, old_start, old_end, new_start, new_end in steps:
        if tag != "equal":
            old.stylize("reverse", len("".join(before[:old_start])), len("".join(before[:old_end])))
            new.stylize("reverse", len("".join(after[:new_start])), len("".join(after[:new_end])))
    return True


def _diff_lines(diff: str, names: bool) -> Iterator[tuple[Text, Text]]:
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
