"""A stored conversation as bars on a time line. It needs no exporter: every entry of the log has its time."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from agent_core import Entry, Json, Message, SessionStore, ToolCall, Usage, branch_of, format_table, unwrap_call
from agent_core.kit.sql_store import SqlStore
from agent_plugin_sessions import Catalog

DEEPEST = 16
_PROMPTS = ("request", "prompt")  # the arguments of an agent used as a tool, and of `task`
_LABEL_WIDTH = 44
_BAR_WIDTH = 30


class Bar(NamedTuple):
    depth: int
    label: str
    start: float
    end: float
    usage: Usage | None = None


class Child(NamedTuple):
    """One run of a child conversation."""

    id: str
    bars: list[Bar]

    def answers(self, call: ToolCall, result: Message) -> bool:
        named = (result.details or {}).get("session")
        return named == self.id if named else self.bars[0].label in map(unwrap_call(call).arguments.get, _PROMPTS)


async def load_bars(store: SessionStore, user: str, session_id: str, depth: int = 0) -> list[list[Bar]]:
    """One list for each prompt, led by the bar of the whole run. Sub-agents follow the call that started them."""
    entries = [entry for entry in branch_of(await store.load(user, session_id)) if entry.kind != "move"]
    starts = [n for n, entry in enumerate(entries) if _is_prompt(entry)] or [0] * bool(entries)
    runs = (entries[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False))
    ids = _child_ids(store, user, session_id, entries) if depth < 2 * DEEPEST else []
    children = [Child(id, bars) for id in ids for bars in await load_bars(store, user, id, depth + 1)]
    return [
        _bars(run, [each for each in children if run[0].time <= each.bars[0].start <= run[-1].time], depth)
        for run in runs
    ]


def _child_ids(store: SessionStore, user: str, session_id: str, entries: Sequence[Entry]) -> list[str]:
    if isinstance(store, SqlStore):
        return [each.id for each in Catalog(store, user).children(session_id)]
    # Other stores cannot list children, but the result of a task names its own.
    named = ((entry.data.details or {}).get("session") for entry in entries if entry.kind == "message")
    return [id for id in named if isinstance(id, str)]


def _is_prompt(entry: Entry) -> bool:
    return entry.kind == "message" and entry.data.role == "user" and not entry.data.origin


def _bars(entries: Sequence[Entry], children: list[Child], depth: int) -> list[Bar]:
    bars: list[Bar] = []
    calls: dict[str, tuple[ToolCall, float]] = {}
    total, elsewhere = Usage(), Usage()
    previous = entries[0].time
    for _, _, kind, data, time in entries:
        if kind == "usage":
            elsewhere += Usage(**data)
        elif kind == "intent" and data["call_id"] in calls:  # it starts here, after any wait for approval
            calls[data["call_id"]] = (calls[data["call_id"]][0], time)
        elif kind == "summary":
            bars.append(Bar(depth + 1, "summary", previous, time))
        elif kind == "message" and data.role == "assistant":
            if data.model:
                bars.append(Bar(depth + 1, f"chat {data.model}", previous, time, data.usage))
            total += data.usage or Usage()
            calls |= {call.id: (call, time) for call in data.calls}
        elif kind == "message" and data.call_id in calls:
            call, start = calls.pop(data.call_id)
            bars.append(Bar(depth + 1, _label(call, data.tool, " (failed)" * data.is_error), start, time))
            if child := next((each for each in children if each.answers(call, data)), None):
                children.remove(child)
                bars += child.bars[1:]
        if kind in ("message", "summary"):
            previous = time
    bars += [Bar(depth + 1, _label(call, call.name, " (no result)"), start, start) for call, start in calls.values()]
    for _, (whole, *steps) in children:  # such as a workflow's nodes, which no call stands for
        later = (n for n, bar in enumerate(bars) if bar.depth == whole.depth and bar.start > whole.start)
        place = next(later, len(bars))
        bars[place:place] = [whole._replace(label=f"agent {whole.label}"), *steps]
        previous = max(previous, whole.end)
    if elsewhere != Usage():
        bars.append(Bar(depth + 1, "(all sub-agents and side requests)", 0, 0, elsewhere))
    title = entries[0].data.text if _is_prompt(entries[0]) else "(no prompt)"
    return [Bar(depth, title, entries[0].time, previous, total + elsewhere), *bars]


def _label(call: ToolCall, name: str, note: str) -> str:
    subject = next((value for value in unwrap_call(call).arguments.values() if isinstance(value, str)), "")
    return f"{name or call.name}{note} {subject}"


def as_json(runs: Sequence[Sequence[Bar]]) -> list[Json]:
    return [bar._asdict() | {"usage": bar.usage and vars(bar.usage)} for run in runs for bar in run]


def draw(runs: Sequence[Sequence[Bar]]) -> str:
    """Each prompt has its own scale, since the time between prompts is a person's."""
    rows = [row for run in runs for row in (*(_row(bar, run[0]) for bar in run), [""] * 6)]
    usage = sum((run[0].usage or Usage() for run in runs), Usage())
    rows.append(["Total", "", _duration(sum(run[0].end - run[0].start for run in runs)), *_spent(usage)])
    return format_table(("STEP", "TIME LINE", "TIME", "IN", "OUT", "COST"), rows)


def _row(bar: Bar, whole: Bar) -> list[str]:
    label = "│ " * (bar.depth - 1) + "├ " * bool(bar.depth) + " ".join(bar.label[:500].split())
    label = label if len(label) <= _LABEL_WIDTH else f"{label[: _LABEL_WIDTH - 1]}…"
    if not bar.start:
        return [label, "", "", *_spent(bar.usage)]
    scale = _BAR_WIDTH / max(whole.end - whole.start, 1e-6)
    first = max(0, min(int((bar.start - whole.start) * scale), _BAR_WIDTH - 1))
    line = ("·" * first + "█" * max(1, round((bar.end - bar.start) * scale))).ljust(_BAR_WIDTH, "·")[:_BAR_WIDTH]
    return [label, line, _duration(bar.end - bar.start), *_spent(bar.usage)]


def _duration(seconds: float) -> str:
    return f"{seconds * 1000:.0f} ms" if seconds < 1 else f"{seconds:.1f} s"


def _spent(usage: Usage | None) -> list[str]:
    if usage is None:
        return ["", "", ""]
    return [f"{usage.input_tokens:,}", f"{usage.output_tokens:,}", "-" if usage.cost is None else f"${usage.cost:.4f}"]
