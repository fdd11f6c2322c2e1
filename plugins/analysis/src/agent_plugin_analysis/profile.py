"""The summary of any table: its size, its gaps and its numeric columns."""

from collections import defaultdict
from decimal import Decimal, localcontext

from agent_core import ToolError

from . import numerals
from .currencies import Currencies, code_of, may_be_money
from .labels import MISSING, MISSING_NUMBER
from .numerals import exact
from .results import CsvSummary, NumericColumn
from .table import Table


def profile(table: Table) -> CsvSummary:
    missing: dict[str, int] = {}
    numeric: list[NumericColumn] = []
    notes, currencies = list(table.notes), Currencies(table)
    for name in table.names:
        summary = None
        if table.is_numeric(name):
            try:
                with localcontext(numerals.EXACT):
                    summary = _summarize(table, name)
                    if may_be_money(name) and summary["unit"] != "%" and len(currencies.of(name)) > 1:
                        sums = _by_currency(table, name, currencies)
                        notes.append(f"{currencies.describe(name)} Column {name!r} was not summarized.{sums}")
                    else:
                        numeric.append(summary)
                        notes += currencies.gaps(name) if may_be_money(name) and summary["unit"] != "%" else []
            except numerals.Ambiguous as error:
                raise ToolError(table.explain(name, error)) from None
            except numerals.Unreadable as error:
                notes.append(f"{table.explain(name, error)} The column was not summarized.")
        if summary:
            missing[name] = len(table) - summary["non_empty_values"]
        else:
            missing[name] = table.count(name, MISSING_NUMBER if table.is_numeric(name) else MISSING)
    return {
        "rows": len(table),
        "columns": len(table.names),
        "column_names": table.names,
        "missing_values": sum(missing.values()),
        "missing_by_column": {name: count for name, count in missing.items() if count},
        "numeric_columns": numeric,
        "notes": notes,
    }


def _summarize(table: Table, name: str) -> NumericColumn:
    reader, total, count = table.number_reader(name), Decimal(), 0
    extremes: list[Decimal] = []
    for block in table.blocks(name):
        present, figures = reader.summarize(block, MISSING_NUMBER)
        count += present
        total += sum(figures[:1])
        extremes += figures[1:]
    return {
        "column": name,
        "non_empty_values": count,
        "min": exact(min(extremes)),
        "max": exact(max(extremes)),
        "mean": float(total / count),
        "sum": exact(total),
        "unit": reader.unit,
    }


def _by_currency(table: Table, name: str, currencies: Currencies) -> str:
    if not (other := currencies.column_for(name)):
        return ""
    as_written: defaultdict[str, Decimal] = defaultdict(Decimal)
    for currency, amount in zip(table.cells(other), table.amounts(name, table.number_reader(name)), strict=True):
        as_written[currency] += amount or 0
    sums: defaultdict[str, Decimal] = defaultdict(Decimal)
    for currency, amount in as_written.items():
        sums["no currency" if currency in MISSING else code_of(currency)] += amount
    return f" Its sums are: {'; '.join(f'{code} {exact(sums[code])}' for code in sorted(sums)[:50])}."
