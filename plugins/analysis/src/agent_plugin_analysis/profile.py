"""The summary of any table: its size, its gaps and its numeric columns."""

from collections.abc import Iterable, Sequence
from decimal import Decimal, localcontext
from itertools import filterfalse, islice

from . import numerals
from .numerals import exact
from .results import CsvSummary, NumericColumn
from .table import MISSING, MISSING_NUMBER, Table


def profile(table: Table) -> CsvSummary:
    missing: dict[str, int] = {}
    numeric: list[NumericColumn] = []
    notes = list(table.notes)
    for name in table.names:
        if _mostly_numbers(table.cells(name)):
            present = list(filterfalse(MISSING_NUMBER.__contains__, table.cells(name)))
            missing[name] = len(table) - len(present)
            try:
                whole = numerals.whole_numbers(present)
                values, unit = (whole, None) if whole else table.numbers(name, present)
                numeric.append(_summarize(name, values, unit))
            except numerals.Unreadable as error:
                notes.append(f"{table.explain(name, error)} The column was not summarized.")
        else:
            missing[name] = table.count(name, MISSING)
    return {
        "rows": len(table),
        "columns": len(table.names),
        "column_names": table.names,
        "missing_values": sum(missing.values()),
        "missing_by_column": {name: count for name, count in missing.items() if count},
        "numeric_columns": numeric,
        "notes": notes,
    }


def _mostly_numbers(cells: Iterable[str]) -> bool:
    sample = list(islice(filterfalse(MISSING_NUMBER.__contains__, cells), 50))
    return bool(sample) and 2 * sum(map(numerals.is_number, sample)) >= len(sample)


def _summarize(name: str, values: Sequence[Decimal | int], unit: str | None) -> NumericColumn:
    with localcontext(numerals.EXACT):
        total = Decimal(sum(values))
        return {
            "column": name,
            "non_empty_values": len(values),
            "min": exact(Decimal(min(values))),
            "max": exact(Decimal(max(values))),
            "mean": float(total / len(values)),
            "sum": exact(total),
            "unit": unit,
        }
