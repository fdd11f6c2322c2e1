"""Whether the amounts of a column are all in one currency, by what the rest of the table says."""

import re
from itertools import filterfalse, islice

from . import numerals
from .labels import MISSING, fold
from .table import Table

_CURRENCY_COLUMN = re.compile(
    r"currenc|\b(curr?|ccy|crcy|devise|moneda|moeda|divisa|valuta|waluta)\b|währung|валюта|通貨|币种|货币"
)
_CONVERTED = re.compile(r"converted|(company|home|base|reporting|corporate) currency")
_NOT_MONEY = re.compile(
    r"(^|.* )(id|qty|quantity|count|units|year|month|day|days|age|no|number|probability|percent|zip|employees|score)|"
    r"(number|no) of .*|.*%.*"
)
_NAMES = {
    **dict.fromkeys(("dollar", "us dollar", "u s dollar"), "USD"),
    **dict.fromkeys(("sterling", "pound sterling", "british pound"), "GBP"),
    **dict.fromkeys(("yen", "japanese yen"), "JPY"),
    **dict.fromkeys(("yuan", "chinese yuan", "renminbi"), "CNY"),
    **dict.fromkeys(("rupee", "indian rupee"), "INR"),
    "euro": "EUR",
    "swiss franc": "CHF",
    "canadian dollar": "CAD",
    "australian dollar": "AUD",
}


class Currencies:
    def __init__(self, table: Table) -> None:
        self._table = table
        self._named = {name: codes for name in table.names if (codes := _codes_in(table, name))}
        self._in_headings = sorted({code for text in table.left_out_text for code in numerals.currencies_in(text)})

    def column_for(self, name: str) -> str | None:
        """The column that gives the currency of a column's amounts: its own if it has one, or else the most mixed."""
        if _is_settled(name):
            return None
        own = [other for other in self._named if _subject(other) == _subject(name)]
        return max(own or self._named, key=lambda other: len(self._named[other]), default=None)

    def of(self, name: str) -> list[str]:
        """All the currencies that a column's amounts are said to be in."""
        if other := self.column_for(name):
            return self._named[other]
        return self._in_headings if len(self._in_headings) > 1 and not _is_settled(name) else []

    def gaps(self, name: str) -> list[str]:
        """A note, if some of a column's amounts have no currency where others have one."""
        if not (other := self.column_for(name)):
            return []
        rows = zip(self._table.cells(other), self._table.cells(name), strict=True)
        count = self._table.count(other, MISSING) and sum(
            unit in MISSING and cell not in MISSING for unit, cell in rows
        )
        note = f"Column {other!r} is empty for {count} of the amounts in {name!r}, which count as {self.of(name)[0]}."
        return [note] if count else []

    def describe(self, name: str) -> str:
        other = self.column_for(name)
        where = f"Column {other!r} holds" if other else "The headings and totals name"
        return f"{where} several currencies ({', '.join(self.of(name)[:20])}), which cannot be added."


def may_be_money(name: str) -> bool:
    return not _NOT_MONEY.fullmatch(fold(re.sub("(?<=[a-z])(?=[A-Z])", " ", name)))


def code_of(cell: str) -> str:
    """One spelling for `usd`, `$` and `USD - U.S. Dollar`."""
    named = _spelt_out(cell) or numerals.currency_of(cell) or next(iter(numerals.currencies_in(cell)), cell.upper())
    return "USD" if named == "$" else named


def _spelt_out(cell: str) -> str | None:
    return _NAMES.get(fold(cell).removesuffix("s"))


def _is_settled(name: str) -> bool:
    """Its own name says that the amounts are in one currency."""
    codes = [word for word in re.split(r"[\W_]+", name) if word.upper() in ("USD", "EUR", "GBP")]
    return bool(_CONVERTED.search(fold(name)) or codes or numerals.currencies_in(name))


def _subject(name: str) -> str:
    return " ".join(word for word in fold(name).split() if word not in ("currency", "of", "code"))


def _codes_in(table: Table, name: str) -> list[str]:
    sample = list(islice(filterfalse(MISSING.__contains__, table.cells(name)), 50))
    if not sample or table.is_numeric(name):
        return []
    known = [cell for cell in sample if _spelt_out(cell) or (numerals.currency_of(cell) and not cell.istitle())]
    is_codes = len(known) == len(sample) or (2 * len(known) > len(sample) and len(set(known)) > 1)
    if not (is_codes or _CURRENCY_COLUMN.search(fold(name))):
        return []
    return sorted({code_of(cell) for cell in set(table.cells(name)) - MISSING})
