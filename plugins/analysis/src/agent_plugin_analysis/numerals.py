"""Numbers as spreadsheets write them. The decimal mark is decided per column, from evidence, and never guessed."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Context, Decimal
from typing import NamedTuple

from .results import Number

EXACT = Context(prec=400)
"""Wide enough that no sum of accepted numbers is rounded."""

_CODES = (
    "USD|EUR|GBP|JPY|CNY|RMB|INR|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|BRL|MXN|ARS|CLP|COP|ZAR|SGD|HKD|TWD|"
    "KRW|RUB|UAH|TRY|AED|SAR|ILS|THB|IDR|MYR|PHP|VND|NGN"
)
UNIT = rf"(?:(?:US|CA|AU|NZ|HK|MX|NT|[ACRS])?\$|[€£¥₹₩₽₺₪₫₱₴₦฿%元円]|{_CODES}|kr\.?|zł|Kč|Ft|Rs\.?)"
_SAME_UNIT = {"€": "EUR", "£": "GBP", "₹": "INR", "US$": "USD", "R$": "BRL", "zł": "PLN", "RMB": "CNY"}
_WRITTEN = re.compile(
    rf"(?P<sign>[-+]?) ?(?P<before>{UNIT})? ?(?P<inner_sign>-?) ?"
    rf"(?P<digits>[.,]?[0-9](?:[0-9.,' ]{{0,58}}[0-9])?)(?P<exponent>[eE][-+]?[0-9]{{1,2}})?"
    rf"(?P<last_sign>-?) ?(?P<after>{UNIT})?"
)
# Thousands come in threes, or in India's twos before the last three.
_WHOLE = r"(?:[0-9]*|[1-9][0-9]{{0,2}}(?:{0}[0-9]{{3}})+|[1-9][0-9]?(?:{0}[0-9]{{2}})+{0}[0-9]{{3}})"
_VALID = {
    ".": re.compile(_WHOLE.format("[,' ]") + r"(?:\.[0-9]+)?"),
    ",": re.compile(_WHOLE.format("[.' ]") + r"(?:,[0-9]+)?"),
}
_TO_PLAIN = {".": str.maketrans("", "", ",' "), ",": str.maketrans(",", ".", ".' ")}
_PLAIN_LINES = re.compile(r"(?:-?+[0-9]{1,30}+(?:\.[0-9]{1,30}+)?+\n)*+")
_PLAIN_PROOF = re.compile(r"\.(?![0-9]{3}\n)")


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
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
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


def whole_numbers(cells: list[str]) -> list[int] | None:
    """The values, if every cell is bare digits. They are as exact as decimals, and much quicker to add and compare."""
    digits = "".join(cells)
    is_bare = digits.isascii() and digits.encode().isdigit() and all(cells) and max(map(len, cells)) <= 30
    return list(map(int, cells)) if is_bare else None


def parse(cells: list[str], mark: str | None, *, trust_point: bool) -> tuple[list[Decimal], str | None]:
    """The value of each cell, and their common unit. With `trust_point`, a bare 1.234 needs no further evidence."""
    lines = "\n".join(cells) + "\n"
    if _PLAIN_LINES.fullmatch(lines) and lines.count("\n") == len(cells):
        settled = mark == "." or (mark is None and (trust_point or _PLAIN_PROOF.search(lines)))
        if settled or "." not in lines:
            return list(map(Decimal, cells)), None

    numbers = []
    for cell in dict.fromkeys(cells):
        if not (number := _split(cell)):
            raise Unreadable(cell)
        numbers.append(number)
    unit = _common_unit(numbers)
    mark = mark or _choose_mark(numbers, unit, trust_point)
    values = {}
    for number in numbers:
        if mark not in number.marks:
            raise Unreadable(number.cell, f'does not fit the decimal mark "{mark}" of its column')
        values[number.cell] = Decimal(number.sign + number.digits.translate(_TO_PLAIN[mark]) + number.exponent)
    return [values[cell] for cell in cells], unit


def _common_unit(numbers: list[_Written]) -> str | None:
    unit = next((number.unit for number in numbers if number.unit), None)
    for number in numbers:
        # A bare amount shares its column's currency, but 0.5 beside 50% could mean either.
        if number.unit != unit and (number.unit or unit == "%") and {number.unit, unit} != {"$", "USD"}:
            raise Unreadable(number.cell, f"is not in {unit} like the others, so they cannot be added")
    return unit


def _choose_mark(numbers: list[_Written], unit: str | None, trust_point: bool) -> str:
    if proof := next((number for number in numbers if len(number.marks) == 1), None):
        return proof.marks
    for number in numbers:
        if "," in number.digits and unit not in ("$", "USD", "GBP", "INR", "¥", "JPY", "CNY"):
            raise Ambiguous(number.cell)
        if "." in number.digits and not (trust_point and unit in (None, "%")):
            raise Ambiguous(number.cell)
    return "."
