"""Numbers as spreadsheets write them. The decimal mark is decided per column, from evidence, and never guessed."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from decimal import Context, Decimal
from itertools import filterfalse
from typing import NamedTuple

from .results import Number

EXACT = Context(prec=400)
"""Wide enough that no sum of accepted numbers is rounded."""

_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ARS|CLP|COP|ZAR|SGD|HKD|TWD|"
    "KRW|RUB|UAH|TRY|AED|SAR|ILS|THB|IDR|MYR|PHP|VND|NGN|KES|EGP|PKR|BDT|LKR|QAR|KWD|BHD|OMR|MAD|GHS|ISK|BGN|RSD|KZT|PEN"
)
UNIT = rf"(?:(?:US|CA|AU|NZ|HK|MX|NT|[ACRS])?\$|[€£¥₹₩₽₺₪₫₱₴₦฿%元円]|{_CODES}|kr\.?|zł|Kč|Ft|Rs\.?)"
_SAME_UNIT = {"€": "EUR", "£": "GBP", "₹": "INR", "US$": "USD", "R$": "BRL", "zł": "PLN", "RMB": "CNY"}
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{UNIT})? ?(?P<inner_sign>-?) ?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{{0,58}}[0-9])?)(?P<exponent>[eE][-+]?[0-9]{{1,2}})?"
    rf"(?P<last_sign>-?) ?(?P<after>{UNIT})?"
)
# These are seldom needed, and so are compiled on use.
_ACCOUNTING_ZERO = rf"({UNIT}) *[-–—]|[-–—] *({UNIT})"
_BRACKETED = rf"({UNIT})? *\((.*)\) *({UNIT})?"
# Thousands come in threes, or in India's twos before the last three.
_WHOLE = r"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[1-9][0-9]?(?:{0}[0-9]{{2}})+{0}[0-9]{{3}})"
_VALID = {
    ".": re.compile(_WHOLE.format("[,' ]") + r"(?:\.[0-9]+)?"),
    ",": re.compile(_WHOLE.format("[.' ]") + r"(?:,[0-9]+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_PLAIN_LINES = re.compile(r"(?:-?+[0-9]{1,30}+(?:\.[0-9]{1,30}+)?+\n)*+")
_FIXED_POINT = {
    0: re.compile(r"(?:(?:-?+[0-9]{1,30}+)?+\0)*+"),
    2: re.compile(r"(?:(?:-?+[0-9]{1,30}+\.[0-9][0-9])?+\0)*+"),
}
_MAY_PROVE = re.compile(
    r"[.,](?:(?![0-9]{3}(?![0-9.,]))|(?<![0-9][.,])|(?<=[0-9' ][0-9]{3}[.,])|(?<=0[.,])(?<![0-9]0[.,]))"
)
_DECORATION = {mark: str.maketrans({",": ".", **dict.fromkeys(f"$€£¥%' {other}")}) for mark, other in (".,", ",.")}


def exact(value: Decimal) -> Number:
    """A JSON number where that holds the value exactly, and otherwise its digits as a string."""
    if value == value.to_integral_value() and value.copy_abs() <= 2**53:
        return int(value)
    return float(value) if Decimal(repr(float(value))) == value else format(value, "f")


class Unreadable(Exception):
    """A cell that keeps its column from being numbers. `reason` completes a sentence about the cell."""

    def __init__(self, cell: str, reason: str = "is not a number") -> None:
        self.cell, self.reason = cell, reason


class Ambiguous(Unreadable):
    def __init__(self, cell: str) -> None:
        super().__init__(cell, 'has two readings. Set decimal to "." or "," to say which is the decimal mark')


class _Written(NamedTuple):
    cell: str
    sign: str
    digits: str
    exponent: str
    unit: str | None
    marks: str
    """The decimal marks under which the digits are a number."""


def _split(cell: str) -> _Written | None:
    if len(cell) > 80:
        return None
    text = cell
    if not text.isascii():
        if any(unicodedata.category(character) == "No" for character in text):
            return None  # NFKC would read 10² as 102.
        text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("’", "'")
    if "  " in text:  # accounting formats pad the sign away from the digits
        text = " ".join(text.split())
    if "(" in text and (bracketed := re.fullmatch(_BRACKETED, text)):
        text = "-" + "".join(bracketed.groups(""))
    elif len(text) < 8 and {*text[:1], *text[-1:]} & set("-–—") and (zero := re.fullmatch(_ACCOUNTING_ZERO, text)):
        text = f"0 {zero[1] or zero[2]}"
    if not (match := _WRITTEN.fullmatch(text)):
        return None
    sign, before, inner_sign, digits, exponent, last_sign, after = match.groups("")
    sign += inner_sign + last_sign
    marks = ("." if _VALID["."].fullmatch(digits) else "") + ("," if _VALID[","].fullmatch(digits) else "")
    if len(sign) > 1 or not marks:
        return None
    unit = after or before
    return _Written(cell, sign, digits, exponent, _SAME_UNIT.get(unit, unit) or None, marks)


def is_number(cell: str) -> bool:
    return _split(cell) is not None


def proven_mark(cells: Iterable[str]) -> str | None:
    """The decimal mark, if some of these cells can be read with it alone and none needs the other."""
    marks = {number.marks for number in map(_split, cells) if number} - {".,"}
    return marks.pop() if len(marks) == 1 else None


def currency_of(cell: str) -> str | None:
    """The currency that a cell names, if it says nothing else."""
    text = cell.upper() if len(cell) == 3 and cell.islower() else cell
    return _SAME_UNIT.get(text, text) if text != "%" and len(text) < 4 and re.fullmatch(UNIT, text) else None


def currencies_in(text: str) -> list[str]:
    return [
        code
        for word in re.split(r"[\s()\[\]:,_-]+", text)
        if not word.isalpha() or word.isupper()
        if (code := currency_of(word))
    ]


def rounded(cell: str, mark: str) -> tuple[float, float] | None:
    """A cell's value and the size of its last digit, if it is a number."""
    number = _split(cell)
    if not number or mark not in number.marks:
        return None
    return float(_plain(number, mark)), 10.0 ** -len(number.digits.partition(mark)[2])


def approximate(block: str, mark: str) -> list[float]:
    """The values of a block's cells, with 0 for whatever is no number."""
    with suppress(ValueError):
        bare = f"\0{block.translate(_DECORATION[mark])}\0"
        bare = bare.replace("\0\0", "\x000\0").replace("\0\0", "\x000\0")  # twice, since empty cells share their ends
        values = list(map(float, bare[1:-1].split("\0")))
        if math.isfinite(sum(values)):
            return values
    cells = block.split("\0")
    known = {cell: (rounded(cell, mark) or (0.0,))[0] for cell in set(cells)}
    return [known[cell] for cell in cells]


def first_proof(blocks: Iterable[str]) -> str | None:
    """The decimal mark of the first cell that can be read with only one."""
    for block in blocks:
        if ("." in block or "," in block) and (not block.isascii() or _MAY_PROVE.search(block)):
            for number in map(_split, block.split("\0")):
                if number and len(number.marks) == 1:
                    return number.marks
    return None


class Reader:
    """Reads one column exactly, a block at a time. With `trust_point`, a bare 1.234 needs no further evidence."""

    def __init__(self, mark: str | None, last_resort: Callable[[], str | None], *, trust_point: bool) -> None:
        self.unit: str | None = None
        self._mark, self._last_resort, self._trust_point = mark, last_resort, trust_point
        self._bare: str | None = None

    def read(self, cells: list[str]) -> Sequence[Decimal | int]:
        if not cells:
            return []
        lines = "\n".join(cells) + "\n"
        if _PLAIN_LINES.fullmatch(lines) and lines.count("\n") == len(cells):
            self._check_unit(cells[0], None)
            if "." not in lines or self._mark == "." or (self._mark is None and self._trust_point):
                return list(map(Decimal, cells))
        numbers = []
        for cell in dict.fromkeys(cells):
            if not (number := _split(cell)):
                raise Unreadable(cell)
            self._check_unit(cell, number.unit)
            numbers.append(number)
        try:
            mark = self._mark or _choose_mark(numbers, self.unit, self._trust_point)
        except Ambiguous:
            if not (proven := self._last_resort()):
                raise
            mark = self._mark = proven
        values = {}
        for number in numbers:
            if mark not in number.marks:
                raise Unreadable(number.cell, f'does not fit the decimal mark "{mark}" of its column')
            values[number.cell] = Decimal(_plain(number, mark))
        return [values[cell] for cell in cells]

    def summarize(self, block: str, missing: frozenset[str]) -> tuple[int, list[Decimal]]:
        """How many numbers a block has, and their sum, least and greatest."""
        places = 2 if "." in block else 0
        if (not places or self._mark == ".") and _FIXED_POINT[places].fullmatch(f"{block}\0"):
            # Whole numbers and cents are as exact as decimals, and much quicker to add and compare.
            values: Sequence[Decimal | int] = list(map(int, filter(None, block.replace(".", "").split("\0"))))
            if values:
                self._check_unit(block.lstrip("\0").partition("\0")[0], None)
        else:
            places, values = 0, self.read(list(filterfalse(missing.__contains__, block.split("\0"))))
        figures = (sum(values), min(values), max(values)) if values else ()
        return len(values), [Decimal(figure).scaleb(-places) for figure in figures]

    def _check_unit(self, cell: str, unit: str | None) -> None:
        self.unit = self.unit or unit
        self._bare = self._bare or (None if unit else cell)
        # A bare amount shares its column's currency, but 0.5 beside 50% could mean either.
        odd = self._bare if self.unit == "%" else None
        if unit and unit != self.unit and {unit, self.unit} not in ({"$", "USD"}, {"¥", "JPY"}):
            odd = cell
        if odd:
            raise Unreadable(odd, f"is not in {self.unit} like the others, so they cannot be added")


def _plain(number: _Written, mark: str) -> str:
    return number.sign + number.digits.translate(_TO_PLAIN[mark]) + number.exponent


def _choose_mark(numbers: list[_Written], unit: str | None, trust_point: bool) -> str:
    for number in numbers:
        if "," in number.digits and unit not in ("$", "USD", "GBP", "INR", "¥", "JPY", "CNY"):
            raise Ambiguous(number.cell)
        if "." in number.digits and not (trust_point and unit in (None, "%")):
            raise Ambiguous(number.cell)
    return "."
