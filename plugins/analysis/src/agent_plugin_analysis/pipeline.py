"""Figures from a CRM's lead export."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, localcontext

from agent_core import ToolError

from . import numerals
from .numerals import exact
from .results import Group, Pipeline, SourceGroup
from .table import MISSING, MISSING_NUMBER, Table, fold

MAX_GROUPS = 50
_USUAL_NAMES = {
    "status": ("status", "stage", "lead status", "deal stage", "deal status", "opportunity stage", "stage name",
               "stagename", "pipeline stage", "sales stage", "lead stage"),
    "value": ("value", "amount", "estimated value", "deal value", "deal amount", "deal size", "lead value",
              "opportunity amount", "est value", "revenue"),
    "source": ("source", "lead source", "leadsource", "deal source", "original source", "channel"),
}  # fmt: skip
_WON = ("won", "closed won", "closedwon")
_LOST = ("lost", "closed lost", "closedlost")
_SOUNDS_CLOSED = re.compile(
    r"\b(won|lost|closed|converted|disqualified|unqualified|cancell?ed|gewonnen|verloren|gagnée?|perdue?|ganad[oa]|"
    r"perdid[oa])\b"
)


@dataclass
class _Tally:
    leads: Counter[str] = field(default_factory=Counter)
    values: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))

    def add(self, outcome: str, leads: int, value: Decimal) -> None:
        self.leads[outcome] += leads
        self.values[outcome] += value

    @property
    def value(self) -> Decimal:
        return sum(self.values.values(), Decimal())

    @property
    def win_rate(self) -> float | None:
        closed = self.leads["won"] + self.leads["lost"]
        return round(100 * self.leads["won"] / closed, 2) if closed else None


def analyze(
    table: Table,
    status_column: str | None,
    value_column: str | None,
    source_column: str | None,
    won_statuses: Sequence[str],
    lost_statuses: Sequence[str],
) -> Pipeline:
    status_name = _require_column(table, "status", status_column)
    value_name = _require_column(table, "value", value_column)
    source_name = None if source_column == "" else _find_column(table, "source", source_column)
    if len({status_name, value_name, source_name}) < 3:
        raise ToolError("status_column, value_column and source_column must name different columns.")

    statuses = _labels(table.column(status_name))
    sources = _labels(table.column(source_name)) if source_name else [""] * len(table)
    amounts, currency = _amounts(table, value_name)
    notes = list(table.notes)
    outcomes = _outcomes(dict.fromkeys(statuses), won_statuses, lost_statuses, notes)

    grouped: defaultdict[tuple[str, str], list[Decimal | None]] = defaultdict(list)
    for status, source, amount in zip(statuses, sources, amounts, strict=True):
        grouped[status, source].append(amount)
    with localcontext(numerals.EXACT):
        overall = _Tally()
        by_status: defaultdict[str, _Tally] = defaultdict(_Tally)
        by_source: defaultdict[str, _Tally] = defaultdict(_Tally)
        for (status, source), group in grouped.items():
            value = sum(filter(None, group), Decimal())
            for tally in (overall, by_status[status], by_source[source]):
                tally.add(outcomes[status], len(group), value)
        return {
            "total_leads": len(table),
            "won_leads": overall.leads["won"],
            "lost_leads": overall.leads["lost"],
            "open_leads": overall.leads["open"],
            "closed_leads": overall.leads["won"] + overall.leads["lost"],
            "win_rate_percent": overall.win_rate,
            "total_estimated_value": exact(overall.value),
            "open_pipeline_value": exact(overall.values["open"]),
            "won_value": exact(overall.values["won"]),
            "lost_value": exact(overall.values["lost"]),
            "currency": currency,
            "missing_statuses": statuses.count(""),
            "missing_values": sum(amount is None for amount in amounts),
            "missing_sources": sources.count("") if source_name else 0,
            "status_breakdown": [_group(*item) for item in _largest(by_status)],
            "source_breakdown": [_source_group(*item) for item in _largest(by_source)],
            "status_column": status_name,
            "value_column": value_name,
            "source_column": source_name,
            "notes": notes,
        }


def _find_column(table: Table, role: str, given: str | None) -> str | None:
    if given in table.names:
        return given
    wanted = {fold(given)} if given else set(_USUAL_NAMES[role])
    # "Amount (EUR)" is an amount, and so is the second of two columns of that name.
    found = [name for name in table.names if {fold(name), fold(re.sub(r"[(\[][^(\[]*$", "", name))} & wanted]
    if len(found) > 1:
        raise ToolError(f"Several columns could hold the {role}: {_quoted(found)}. Choose one with {role}_column.")
    if given and not found:
        raise ToolError(f"There is no column {given!r}. Set {role}_column to one of {_quoted(table.names)}.")
    return found[0] if found else None


def _require_column(table: Table, role: str, given: str | None) -> str:
    if name := _find_column(table, role, given):
        return name
    raise ToolError(f"No column has a usual name for the {role}. Set {role}_column to one of {_quoted(table.names)}.")


def _quoted(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:60]) for name in names[:MAX_GROUPS]) + (", ..." if len(names) > MAX_GROUPS else "")


def _labels(cells: list[str]) -> list[str]:
    """Give all spellings of a label the commonest one, and a missing label the empty string."""
    spelling: dict[str, str] = {}
    labels = {
        cell: "" if cell in MISSING else spelling.setdefault(fold(cell), unicodedata.normalize("NFC", cell))
        for cell, _ in Counter(cells).most_common()
    }
    return [labels[cell] for cell in cells]


def _amounts(table: Table, name: str) -> tuple[list[Decimal | None], str | None]:
    cells = table.column(name)
    try:
        values, currency = table.numbers(name, [cell for cell in cells if cell not in MISSING_NUMBER], money=True)
    except numerals.Unreadable as error:
        raise ToolError(f"{table.explain(name, error)} Correct or empty that cell.") from None
    for other in table.names:
        if fold(other) in ("currency", "currency code", "deal currency", "amount currency", "currencyisocode"):
            codes = sorted({cell.upper() for cell in set(table.column(other)) - MISSING})
            if len(codes) > 1 and not re.search(r"converted|(company|home|base) currency", fold(name)):
                raise ToolError(
                    f"Column {other!r} holds several currencies ({_quoted(codes)}), which cannot be added. "
                    "Export one currency at a time, or set value_column to a column of converted amounts."
                )
            currency = currency or (codes[0] if len(codes) == 1 else None)
    remaining = iter(values)
    return [None if cell in MISSING_NUMBER else next(remaining) for cell in cells], currency


def _outcomes(statuses: Iterable[str], won: Sequence[str], lost: Sequence[str], notes: list[str]) -> dict[str, str]:
    """Whether each status is won, lost, open or missing."""
    won_keys, lost_keys = set(map(fold, won)), set(map(fold, lost))
    if both := won_keys & lost_keys:
        raise ToolError(f"{_quoted(sorted(both))} cannot be in both won_statuses and lost_statuses.")
    known = {
        **dict.fromkeys(() if won else _WON, "won"),
        **dict.fromkeys(() if lost else _LOST, "lost"),
        **dict.fromkeys(won_keys, "won"),
        **dict.fromkeys(lost_keys, "lost"),
    }
    outcomes = {status: known.get(fold(status), "open") if status else "missing" for status in statuses}
    doubtful = [name for name, outcome in outcomes.items() if outcome == "open" and _SOUNDS_CLOSED.search(fold(name))]
    if doubtful and not (won and lost):
        raise ToolError(
            f"Cannot tell whether these statuses are won, lost or open: {_quoted(doubtful)}. "
            "Set both won_statuses and lost_statuses; every other status then counts as open."
        )
    if unused := sorted((won_keys | lost_keys) - set(map(fold, outcomes))):
        notes.append(f"No lead has the status {_quoted(unused)}.")
    return outcomes


def _largest(groups: dict[str, _Tally]) -> list[tuple[str, _Tally]]:
    """The named groups, largest first, with a long tail added up as one."""
    ranked = sorted((item for item in groups.items() if item[0]), key=lambda item: (-item[1].leads.total(), item[0]))
    if len(ranked) <= MAX_GROUPS:
        return ranked
    rest = _Tally()
    for _, tally in ranked[MAX_GROUPS - 1 :]:
        for outcome, leads in tally.leads.items():
            rest.add(outcome, leads, tally.values[outcome])
    return [*ranked[: MAX_GROUPS - 1], (f"({len(ranked) - MAX_GROUPS + 1} others)", rest)]


def _group(name: str, tally: _Tally) -> Group:
    return {"name": name, "leads": tally.leads.total(), "value": exact(tally.value)}


def _source_group(name: str, tally: _Tally) -> SourceGroup:
    won, lost = tally.leads["won"], tally.leads["lost"]
    return {**_group(name, tally), "won_leads": won, "lost_leads": lost, "win_rate_percent": tally.win_rate}
