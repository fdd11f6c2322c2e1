"""How a tool call looks, while it runs and once it has ended."""

from __future__ import annotations

import itertools
import json
import re
import time
from collections.abc import Iterable

from rich.text import Text

from agent_core import ToolCall, ToolResult, printable

from .paint import Painter, diff_rows, hanging, one_line, styled

LIVE_LINES = 5
FAILURE_LINES = 10
DIFF_LINES = 40
TYPED_COMMAND_LINES = 500
_TELLING = re.compile(r"^E\s|assert|error|fail|exception|panic", re.IGNORECASE)
_PADDING = re.compile(r"([=_-]|(?<=\S) )\1{9,}")
_PATCHED_FILE = re.compile(r"^\*\*\* \w+ File: (.+)", re.MULTILINE)
_MAIN_ARGUMENTS = ("pattern", "glob", "query", "path", "url", "description", "name")
_CHECKS = {"completed": ("[x] ", "dim"), "in_progress": ("[>] ", "bold"), "cancelled": ("[-] ", "dim")}


def subject(call: ToolCall) -> str:
    arguments = call.arguments
    if call.name == "apply_patch" and (files := _PATCHED_FILE.findall(str(arguments.get("input")))):
        return one_line(f"{call.name} {', '.join(files)}")
    if isinstance(arguments.get("command"), str):
        return one_line(arguments["command"] if call.name == "bash" else f"{call.name} {arguments['command']}")
    values = (*map(arguments.get, _MAIN_ARGUMENTS), *arguments.values())
    main = next((value for value in values if isinstance(value, str | int | float)), "")
    return one_line(f"{call.name} {main}")


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


class Running:
    """A call in progress, or a child session that no call started."""

    def __init__(self, title: str) -> None:
        self.title, self.started = title, time.monotonic()
        self.asking = False
        self.diff_shown = False  # its approval has put the diff into the scrollback
        self.tail = ""

    def add(self, text: str) -> None:
        self.tail = (self.tail + text)[-4000:]

    def lines(self, painter: Painter, width: int, tail: int) -> list[str]:
        elapsed = "waits for you" if self.asking else duration(time.monotonic() - self.started)
        rows = [row.rstrip("\r").rpartition("\r")[2] for row in self.tail.rstrip().split("\n")[-tail:]]
        rows = rows if tail and self.tail.strip() else []
        return [_head(painter, "...", "yellow", self.title, elapsed, width), *_dimmed(painter, rows, width)]


def ended(
    painter: Painter, running: Running, result: ToolResult, width: int, *, seconds: float = 0, whole: bool = False
) -> list[str]:
    """Successes get one line, and diffs and failures more. `whole` shows the output too."""
    details, text = result.details or {}, printable(result.text).strip("\n")
    label, style = _outcome(result)
    code = details.get("exit_code")
    summary = details.get("summary") or (f"exit {code}" if code else "")
    took = f"{seconds:.1f}s" if seconds < 60 else duration(seconds)
    show_time = seconds >= 1 or (code and seconds)
    note = ", ".join(filter(None, (one_line(str(summary), 60), took if show_time else "")))
    lines = [_head(painter, label, style, running.title, note, width)]
    if label == "stop" and running.tail.strip():  # what it had printed says more than that it was stopped
        text = printable(running.tail).strip("\n")
    rows, hidden = text.split("\n") if text else [], 0
    if isinstance(diff := details.get("diff"), str) and diff and not running.diff_shown:
        shown = diff_rows(diff, names=diff.count("\n+++ ") > 1)
        cut = [(gutter, line[:400]) for gutter, line in itertools.islice(shown, DIFF_LINES)]
        lines += hanging(painter, cut, width, _margin(width))
        hidden = sum(1 for _ in shown)
    elif isinstance(checklist := details.get("checklist"), list):
        lines += hanging(painter, (_check(item) for item in checklist if isinstance(item, dict)), width, _margin(width))
    elif whole or result.is_error or code:
        rows = [row for row in rows if (whole or row.strip()) and row != f"[exit code {code}]"]
        kept = rows[-TYPED_COMMAND_LINES:] if whole else _telling(rows)
        hidden = len(rows) - len(kept)
        if whole:
            lines += painter.unwrapped(styled("\n".join(kept)))
        else:
            lines += hanging(painter, (_excerpt(row, width, len(kept)) for row in kept), width, _margin(width))
    if hidden:
        noun = "lines" if hidden > 1 else "line"
        lines += _dimmed(painter, [f"({hidden:,} more {noun}: Ctrl+O)"], width)
    return lines


def in_full(painter: Painter, call: ToolCall, result: ToolResult, width: int) -> list[str]:
    """For the pager."""
    diff = (result.details or {}).get("diff")
    lines = [painter.line(styled(f"== {subject(call)}", "bold cyan"), width)]
    if isinstance(diff, str) and diff:
        return [*lines, *hanging(painter, diff_rows(diff), width), ""]
    arguments = json.dumps(call.arguments, ensure_ascii=False, default=str)
    return [*lines, *painter.unwrapped(styled(arguments, "dim")), printable(result.text), ""]


def _outcome(result: ToolResult) -> tuple[str, str]:
    details = result.details or {}
    if result.outcome == "refused":
        return "no", "yellow"
    if result.outcome in ("skipped", "interrupted"):
        return "stop", "yellow"
    return ("FAIL", "bold red") if result.is_error or details.get("exit_code") else ("ok", "green")


def _telling(rows: list[str]) -> list[str]:
    """The end of the output, and before it the lines that say what went wrong."""
    indexes = range(len(rows))
    telling = [index for index in indexes if _TELLING.search(rows[index][:300])]
    chosen = list(dict.fromkeys([*indexes[-3:], *telling, *reversed(indexes)]))[:FAILURE_LINES]
    return [rows[index] for index in sorted(chosen)]


def _excerpt(row: str, width: int, count: int) -> tuple[Text, Text]:
    """A short message is shown whole. Of longer output, only telling lines may take a second row."""
    row = _PADDING.sub(r"\1\1\1", row[:1000])
    text, room = styled(row), width - _margin(width) - 1
    if count > 3:
        text.truncate(2 * room if _TELLING.search(text.plain) else room, overflow="ellipsis")
    return Text(), text


def _check(item: dict[str, object]) -> tuple[Text, Text]:
    mark, style = _CHECKS.get(str(item.get("status")), ("[ ] ", ""))
    return styled(mark, style), styled(item.get("content", ""), style)


def _margin(width: int) -> int:
    return 8 if width >= 60 else 4


def _head(painter: Painter, label: str, style: str, title: str, note: str, width: int) -> str:
    if painter.plain:
        return f"{label}: {title} ({note})" if note else f"{label}: {title}"
    width = min(width, 120)  # further right, the eye loses the line
    left, right = Text.assemble("  ", (f"{label:<6}", style), title), styled(note, "dim")
    right.truncate(width // 2, overflow="ellipsis")
    left.truncate(max(width - 3 - right.cell_len, 10), overflow="ellipsis", pad=bool(note))
    return painter.line(Text.assemble(left, "  " if note else "", right), width)


def _dimmed(painter: Painter, rows: Iterable[str], width: int) -> list[str]:
    return [painter.line(styled(" " * _margin(width) + row[:400], "dim"), width) for row in rows]
