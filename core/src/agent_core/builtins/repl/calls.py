"""How a tool call looks, while it runs and once it has ended."""

from __future__ import annotations

import itertools
import json
import re
import time
from collections.abc import Iterable

from rich.text import Text

from agent_core import ToolCall, ToolResult, printable

from .diffs import diff_rows
from .paint import Painter, hanging, one_line, styled

LIVE_LINES = 5
TAIL_LINES = 3
FAILURE_LINES = 10
DIFF_LINES = 40
TYPED_COMMAND_LINES = 500
_TELLING = re.compile(r"^E\s|assert|error|fail|exception|panic", re.IGNORECASE)
_PADDING = re.compile(r"([=_-]|(?<=\S) )\1{9,}")
_DIFFED_FILE = re.compile(r"^--- (?:a/)?(.+)\n\+\+\+ (?:b/)?(.+)\n@@", re.MULTILINE)
_COUNTED_FAILURES = re.compile(r"\b[1-9]\d* (failed|failing|errors?|failures?)\b|^(FAILED|FAIL|ERROR)\b|^Traceback")
_MAIN_ARGUMENTS = ("pattern", "glob", "query", "path", "url", "description", "name")
_CHECKS = {
    "completed": ("[x] ", "✓ ", "dim"),
    "in_progress": ("[>] ", "▸ ", "bold"),
    "cancelled": ("[-] ", "− ", "dim"),
}
_SYMBOLS = {"ok": "✓", "warn": "!", "FAIL": "✗", "no": "⊘", "stop": "■", "...": "●"}
_WHY = {"no": "refused", "stop": "stopped"}
_MARGIN = 4
_LAST_WORDS = 6  # lines: a test runner's summary, and the notes that a tool adds after it


def subject(call: ToolCall, command_tool: str = "") -> str:
    arguments = call.arguments
    if isinstance(arguments.get("command"), str):
        return one_line(arguments["command"] if call.name == command_tool else f"{call.name} {arguments['command']}")
    values = (*map(arguments.get, _MAIN_ARGUMENTS), *arguments.values())
    main = next((value for value in values if isinstance(value, str | int | float)), "")
    return one_line(f"{call.name} {main}")


def changed_files(call: ToolCall, result: ToolResult) -> list[str]:
    if not isinstance(diff := (result.details or {}).get("diff"), str) or not diff:
        return []
    if isinstance(path := call.arguments.get("path"), str):
        return [path]
    return list(dict.fromkeys(old if new == "/dev/null" else new for old, new in _DIFFED_FILE.findall(diff)))


def duration(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}m {rest:02}s" if minutes else f"{rest}s"


class Running:
    """A call in progress, or a child session that no call started."""

    def __init__(self, title: str, *, is_command: bool = False) -> None:
        self.title, self.is_command, self.started = title, is_command, time.monotonic()
        self.files: list[str] = []  # those that the title names
        self.asking = False
        self.diff_shown = False  # its approval has put the diff into the scrollback
        self.tail = ""

    def add(self, text: str) -> None:
        self.tail = (self.tail + text)[-4000:]

    def lines(self, painter: Painter, width: int, tail: int) -> list[str]:
        elapsed = "waits for you" if self.asking else duration(time.monotonic() - self.started)
        rows = [row.rstrip("\r").rpartition("\r")[2] for row in self.tail.rstrip().split("\n")[-tail:]]
        rows = rows if tail and self.tail.strip() else []
        return [_head(painter, "...", "cyan", self, elapsed, width), *_dimmed(painter, rows, width)]


def ended(
    painter: Painter, running: Running, result: ToolResult, width: int, *, seconds: float = 0, whole: bool = False
) -> list[str]:
    """A success gets one line, a command its last few too, and diffs and failures more. `whole` shows all output."""
    details, text = result.details or {}, printable(result.text).strip("\n")
    label, style = _outcome(result)
    # A pipe hides the exit code, so the output's own last words count too.
    if label == "ok" and "exit_code" in details and _reports_failure(text):
        label, style = "warn", "bold yellow"
    code = details.get("exit_code")
    summary = details.get("summary") or (f"exit {code}" if code else "" if painter.plain else _WHY.get(label, ""))
    took = f"{seconds:.1f}s" if seconds < 60 else duration(seconds)
    show_time = seconds >= 1 or (code and seconds)
    note = ", ".join(filter(None, (one_line(str(summary), 60), took if show_time else "")))
    lines = [_head(painter, label, style, running, note, width)]
    if label == "stop" and running.tail.strip():  # what it had printed says more than that it was stopped
        text = printable(running.tail).strip("\n")
    rows, hidden = text.split("\n") if text else [], 0
    if isinstance(diff := details.get("diff"), str) and diff and not running.diff_shown:
        shown = diff_rows(diff, names=diff.count("\n+++ ") > 1)
        cut = [(gutter, line[:400]) for gutter, line in itertools.islice(shown, DIFF_LINES)]
        lines += hanging(painter, cut, width, _MARGIN)
        hidden = sum(1 for _ in shown)
    elif isinstance(checklist := details.get("checklist"), list):
        lines += hanging(
            painter, (_check(painter, item) for item in checklist if isinstance(item, dict)), width, _MARGIN
        )
    elif details.get("invalid_arguments"):  # the rest is for the model
        lines += _dimmed(painter, [one_line(str(details["invalid_arguments"]))], width)
    elif whole or result.is_error or "exit_code" in details:
        rows = [row for row in rows if (whole or row.strip()) and row != f"[exit code {code}]"]
        failed = label != "ok"
        kept = rows[-TYPED_COMMAND_LINES:] if whole else _telling(rows) if failed else rows[-TAIL_LINES:]
        hidden = len(rows) - len(kept)
        if whole:
            lines += painter.unwrapped(styled("\n".join(kept)))
        elif not failed:
            lines += _dimmed(painter, [_PADDING.sub(r"\1\1\1", row[:1000]) for row in kept], width)
        else:
            lines += hanging(painter, (_excerpt(painter, row, width, len(kept)) for row in kept), width, _MARGIN)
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


def _reports_failure(output: str) -> bool:
    return any(_COUNTED_FAILURES.search(row[:300]) for row in output.rsplit("\n", _LAST_WORDS)[-_LAST_WORDS:])


def _telling(rows: list[str]) -> list[str]:
    """The end of the output, and before it the lines that say what went wrong."""
    indexes = range(len(rows))
    telling = [index for index in indexes if _TELLING.search(rows[index][:300])]
    chosen = list(dict.fromkeys([*indexes[-3:], *telling, *reversed(indexes)]))[:FAILURE_LINES]
    return [rows[index] for index in sorted(chosen)]


def _excerpt(painter: Painter, row: str, width: int, count: int) -> tuple[Text, Text]:
    """A short message is shown whole. Of longer output, only telling lines may take a second row."""
    row = _PADDING.sub(r"\1\1\1", row[:1000])
    gutter, tells = styled(_bar(painter), "dim"), count <= 3 or _TELLING.search(row[:300])
    text, room = styled(row, "" if tells else "dim"), width - _MARGIN - gutter.cell_len - 1
    if count > 3:
        text.truncate(2 * room if tells else room, overflow="ellipsis")
    return gutter, text


def _bar(painter: Painter) -> str:
    return "" if painter.plain else "│ "


def _check(painter: Painter, item: dict[str, object]) -> tuple[Text, Text]:
    plain, symbol, style = _CHECKS.get(str(item.get("status")), ("[ ] ", "○ ", ""))
    return styled(plain if painter.plain else symbol, style), styled(item.get("content", ""), style)


def _head(painter: Painter, label: str, style: str, running: Running, note: str, width: int) -> str:
    title = running.title
    if painter.plain:
        return f"{label}: {title} ({note})" if note else f"{label}: {title}"
    name, rest = ("$", title) if running.is_command else title.partition(" ")[::2]
    left = Text.assemble("  ", (_SYMBOLS[label], style), " ", (name, "bold"), " ", rest)
    right = styled(note, "red" if label == "FAIL" else "dim")
    right.truncate(width // 2, overflow="ellipsis")
    painter.linked(left, running.files).truncate(max(width - 3 - right.cell_len, 10), overflow="ellipsis")
    return painter.line(Text.assemble(left, "  " if note else "", right), width)


def _dimmed(painter: Painter, rows: Iterable[str], width: int) -> list[str]:
    return [painter.line(styled(" " * _MARGIN + _bar(painter) + row[:400], "dim"), width) for row in rows]
