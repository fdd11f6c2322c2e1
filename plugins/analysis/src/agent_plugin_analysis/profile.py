"""The summary of any table: its size, its gaps and its numeric columns."""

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
        cells = table.column(name)
        if _mostly_numbers(cells):
            present = list(filterfalse(MISSING_NUMBER.__contains__, cells))
            missing[name] = len(cells) - len(present)
            try:
                numeric.append(_summarize(name, *table.numbers(name, present)))
            except numerals.Unreadable as error:
                notes.append(f"{table.explain(name, error)} The column was not summarized.")
        else:
            missing[name] = sum(map(MISSING.__contains__, cells))
    return {
        "rows": len(table),
        "columns": len(table.names),
        "column_names": table.names,
        "missing_values": sum(missing.values()),
        "missing_by_column": {name: count for name, count in missing.items() if count},
        "numeric_columns": numeric,
        "notes": notes,
    }


def _mostly_numbers(cells: list[str]) -> bool:
    sample = list(islice(filterfalse(MISSING_NUMBER.__contains__, cells), 50))
    return bool(sample) and 2 * sum(map(numerals.is_number, sample)) >= len(sample)


def _summarize(name: str, values: list[Decimal], unit: str | None) -> NumericColumn:
    with localcontext(numerals.EXACT):
        total = sum(values, Decimal())
        return {
            "column": name,
            "non_empty_values": len(values),
            "min": exact(min(values)),
            "max": exact(max(values)),
            "mean": float(total / len(values)),
            "sum": exact(total),
            "unit": unit,
        }
