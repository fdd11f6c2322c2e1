"""Figures from a CRM's lead export."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal, localcontext
from itertools import repeat

from agent_core import ToolError

from . import numerals
from .currencies import Currencies
from .labels import MISSING, fold
from .numerals import exact
from .results import Group, Pipeline, SourceGroup
from .statuses import Listed, outcomes_of
from .table import Table, quoted

MAX_GROUPS = 50
_USUAL_NAMES = {
    "status": ("status", "stage", "lead status", "deal stage", "deal status", "opportunity stage", "stage name",
               "stagename", "pipeline stage", "sales stage", "lead stage"),
    "value": ("value", "amount", "estimated value", "deal value", "deal amount", "deal size", "lead value",
              "opportunity amount", "est value", "revenue"),
    "source": ("source", "lead source", "leadsource", "deal source", "original source", "channel"),
}  # fmt: skip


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
    listed: Listed,
) -> Pipeline:
    status_name = _require_column(table, "status", status_column)
    value_name = _require_column(table, "value", value_column)
    source_name = None if source_column == "" else _find_column(table, "source", source_column)
    if len({status_name, value_name, source_name}) < 3:
        raise ToolError("status_column, value_column and source_column must name different columns.")

    currencies = Currencies(table)
    if len(codes := currencies.of(value_name)) > 1:
        raise ToolError(
            f"{currencies.describe(value_name)} "
            "Export one currency at a time, or set value_column to a column of converted amounts."
        )
    statuses = _labels(table.cells(status_name))
    sources = _labels(table.cells(source_name)) if source_name else {"": ""}
    notes, reader = [*table.notes, *currencies.gaps(value_name)], table.number_reader(value_name, money=True)
    source_cells = table.cells(source_name) if source_name else repeat("")
    rows = zip(
        zip(table.cells(status_name), source_cells, strict=False), table.amounts(value_name, reader), strict=True
    )
    leads: Counter[tuple[str, str]] = Counter()
    values: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)
    missing_values = 0
    with localcontext(numerals.EXACT):
        try:
            for pair, amount in rows:
                leads[pair] += 1
                if amount is None:
                    missing_values += 1
                else:
                    values[pair] += amount
        except numerals.Unreadable as error:
            raise ToolError(f"{table.explain(value_name, error)} Correct or empty that cell.") from None
        outcomes = outcomes_of(dict.fromkeys(statuses[status] for status, _ in leads), listed, notes)
        overall = _Tally()
        by_status: defaultdict[str, _Tally] = defaultdict(_Tally)
        by_source: defaultdict[str, _Tally] = defaultdict(_Tally)
        for (status, source), number in leads.items():
            for tally in (overall, by_status[statuses[status]], by_source[sources[source]]):
                tally.add(outcomes[statuses[status]], number, values[status, source])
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
            "currency": reader.unit or next(iter(codes), None),
            "missing_statuses": overall.leads["missing"],
            "missing_values": missing_values,
            "missing_sources": by_source[""].leads.total() if source_name else 0,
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
    # Pipedrive puts "Deal - " before every name.
    found = [name for name in table.names if {fold(name), fold(re.sub(r"^Deal - |[(\[][^(\[]*$", "", name))} & wanted]
    if len(found) > 1:
        raise ToolError(f"Several columns could hold the {role}: {quoted(found)}. Choose one with {role}_column.")
    if given and not found:
        raise ToolError(f"There is no column {given!r}. Set {role}_column to one of {quoted(table.names)}.")
    return found[0] if found else None


def _require_column(table: Table, role: str, given: str | None) -> str:
    if name := _find_column(table, role, given):
        return name
    raise ToolError(f"No column has a usual name for the {role}. Set {role}_column to one of {quoted(table.names)}.")


def _labels(cells: Iterable[str]) -> dict[str, str]:
    """For each spelling of a label the commonest one, and for a missing label the empty string."""
    spelling: dict[str, str] = {}
    return {
        cell: "" if cell in MISSING else spelling.setdefault(fold(cell), unicodedata.normalize("NFC", cell))
        for cell, _ in Counter(cells).most_common()
    }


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
