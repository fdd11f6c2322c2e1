"""Find the table in a CSV export: its separator, its header, and which rows are data."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import islice
from operator import itemgetter

from agent_core import ToolError

from . import numerals

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
_SAMPLE_ROWS = 60
_SEPARATORS = "\t;|,"  # A comma is the likeliest to be part of a value, so it loses ties.
_NO_SEPARATOR = "\x1f"

Row = tuple[str, ...]


def _spellings(*words: str) -> frozenset[str]:
    return frozenset(form for word in words for form in (word, word.upper(), word.title(), word.capitalize()))


MISSING = _spellings("", "n/a", "#n/a", "null", "-", "–", "—")
# In a column of words these can be real: NA is a sales region.
MISSING_NUMBER = MISSING | _spellings("na", "nan", "NaN", "none")
_SUBTOTALS = _spellings("subtotal", "sub-total", "subtotal:", "zwischensumme", "sous-total", "小计")
_TOTAL = re.compile(r"((grand )?totals?|totale|sum|summe|gesamt|合计|总计|合計|итого)( \(.*\))?:?", re.IGNORECASE)
_UNIT_LABEL = re.compile(
    rf"-+|[(\[].*[)\]]|{numerals.UNIT}|[kmc]?[gm]|m?s|h|°[CF]|pcs|units?|days|years|text|date|count"
)


def fold(label: str) -> str:
    """A name without its letter case, spacing and punctuation: `Closed - Won` and `closed_won` are one stage."""
    text = unicodedata.normalize("NFKC", label).casefold()
    return " ".join(re.sub(r"[-–—_.:/()\[\]\ufeff\u200b]", " ", text).split())


def _cells(row: Row) -> list[str]:
    return [text for cell in row if (text := cell.strip())]


class Table:
    """The rows under a header. `notes` tells the reader about everything that was left out."""

    def __init__(self, text: str, *, header_row: int | None = None, decimal: str | None = None) -> None:
        self.notes: list[str] = []
        self._decimal = decimal
        self._text = text.removeprefix("\ufeff")
        if self._text.startswith("```"):
            self._text = "\n" + self._text.partition("\n")[2].rstrip().removesuffix("```")
        if declared := re.match(r'"?sep=([^\r\n"])"?[^\S\r\n]*(?=[\r\n])', self._text, re.IGNORECASE):
            self._text, self._separator = self._text[declared.end() :], declared[1]
        else:
            self._separator = self._find_separator(header_row)
        self._records = self._read()
        if not any(map(_cells, self._records)):
            raise ToolError("The CSV is empty. It needs a header row and data rows.")
        start = self._find_header() if header_row is None else header_row - 1
        if not 0 <= start < len(self._records) or not _cells(self._records[start]):
            raise ToolError(f"Row {header_row} is empty or does not exist, so it cannot be the header.")
        if any(map(_cells, self._records[:start])):
            self.notes.append(f"Row {start + 1} is the header; the rows above it were left out.")
        header = self._records[start]
        self._rows = self._data_rows(header, self._records[start + 1 :])
        self._positions = self._name_columns(header)
        self.names = list(self._positions)

    def __len__(self) -> int:
        return len(self._rows)

    def column(self, name: str) -> list[str]:
        return list(map(str.strip, map(itemgetter(self._positions[name]), self._rows)))

    def numbers(self, name: str, cells: list[str], *, money: bool = False) -> tuple[list[Decimal], str | None]:
        """Read cells of a column as numbers. Where they leave the decimal mark open, the other columns decide."""
        try:
            return numerals.parse(cells, self._decimal, trust_point=not money and self._separator != ";")
        except numerals.Ambiguous as error:
            if mark := numerals.proven_mark(cell.strip() for row in self._rows[:1000] for cell in row):
                return numerals.parse(cells, mark, trust_point=False)
            raise ToolError(self.explain(name, error)) from None

    def explain(self, name: str, error: numerals.Unreadable) -> str:
        row = self._rows[self.column(name).index(error.cell)]
        return f"Row {self._number(row)}, column {name!r}: {error.cell[:80]!r} {error.reason}."

    def _number(self, row: Row) -> int:
        return next(number for number, record in enumerate(self._records, 1) if record is row)

    def _reader(self, text: str, separator: str, *, strict: bool) -> Iterator[Row]:
        return map(
            tuple, csv.reader(io.StringIO(text, None), delimiter=separator, skipinitialspace=True, strict=strict)
        )

    def _read(self) -> list[Row]:
        records: list[Row] = []
        try:
            records.extend(islice(self._reader(self._text, self._separator, strict=True), MAX_ROWS + _SAMPLE_ROWS))
        except csv.Error as error:
            raise ToolError(
                f"Row {len(records) + 1} is not valid CSV ({error}). Look for a stray or unclosed quote there."
            ) from None
        if len(records) >= MAX_ROWS + _SAMPLE_ROWS:
            raise ToolError(f"The CSV has more than {MAX_ROWS:,} rows. Split it into smaller files.")
        if max(map(len, records[:_SAMPLE_ROWS]), default=0) > MAX_COLUMNS:
            raise ToolError(f"The CSV has more than {MAX_COLUMNS:,} columns. Export only those you need.")
        return records

    def _find_separator(self, header_row: int | None) -> str:
        """The separator that gives the most rows one width."""
        best, most, head = _NO_SEPARATOR, 0, self._text[: csv.field_size_limit() - 1]
        for separator in _SEPARATORS:
            records = islice(self._reader(head, separator, strict=False), max((header_row or 1) - 1, 0), None)
            sample = list(islice(filter(_cells, records), _SAMPLE_ROWS))
            width = _usual_width(sample)
            rows = [row for row in sample if len(row) == width]
            # One column of decimal commas or thousands looks like two columns under a title.
            split_numbers = separator == "," and all(
                len(sample[0]) == 1 and numerals.is_number(",".join(row)) for row in rows
            )
            if width > 1 and len(rows) > most and not split_numbers:
                best, most = separator, len(rows)
        return best

    def _find_header(self) -> int:
        """The first row that is as full as any: titles, export details and group names leave cells empty."""
        sample = dict(islice(((index, row) for index, row in enumerate(self._records) if _cells(row)), _SAMPLE_ROWS))
        width = _usual_width(list(sample.values()))

        def fullness(index: int) -> int:
            row = sample[index]
            # The first cell does not count, since an exported index column has no name.
            return -1 if row[0].strip().endswith(":") and len(_cells(row)) <= 2 else len(_cells(row[1:width]))

        index = max(sample, key=fullness)
        # A header that leaves a column unnamed is less full than the data below it.
        only_text = not any(map(_looks_like_data, sample.values()))
        for earlier in range(index - 1, -1, -1):
            if earlier not in sample or fullness(earlier) < max(1, width // 2):
                break
            if only_text or _looks_like_data(sample[index]) or len(sample[earlier]) < width:
                index = earlier
        if _looks_like_data(sample[index]):
            raise ToolError(
                f"Row {index + 1} holds numbers where column names were expected. Add a header row, or set header_row."
            )
        return index

    def _data_rows(self, header: Row, records: list[Row]) -> list[Row]:
        self._drop_footer(records, len(header))
        rows = [row for row in records if row and (row[0].strip() or _cells(row)) and row != header]
        if len(rows) > 1 and _is_units(rows[0], rows[1:_SAMPLE_ROWS]):
            self.notes.append(f"Row {self._number(rows.pop(0))} holds units and was left out.")
        if rows and _ends_with_totals(rows):
            self.notes.append(f"Row {self._number(rows.pop())} holds totals and was left out.")
        if not _SUBTOTALS.isdisjoint(map(itemgetter(0), rows)):
            rows = [row for row in rows if row[0] not in _SUBTOTALS]
            self.notes.append("Subtotal rows were left out.")
        if set(map(len, rows)) - {len(header)}:
            named = max(position for position, cell in enumerate(header, 1) if cell.strip())
            for row in rows:
                if len(row) < named or _cells(row[len(header) :]):
                    raise ToolError(
                        f"Row {self._number(row)} has {len(row)} fields, but the header in row {self._number(header)} "
                        f"has {len(header)}. Quote values that hold the separator, complete the row, or set header_row."
                    )
            rows = [row + ("",) * (len(header) - len(row)) for row in rows] if named < len(header) else rows
        return rows

    def _drop_footer(self, records: list[Row], width: int) -> None:
        """Report tools end an export with an empty row and some lines of text."""
        end = len(records)
        for index in range(len(records) - 1, max(len(records) - _SAMPLE_ROWS, 0), -1):
            if not _cells(records[index]):
                end = index
            elif len(records[index]) > 1 or width == 1:
                break
        if any(map(_cells, records[end:])):
            self.notes.append("The lines of text below the table were left out.")
        del records[end:]

    def _name_columns(self, header: Row) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, cell in enumerate(header):
            name = unicodedata.normalize("NFC", cell.strip())
            if name or any(row[position].strip() for row in self._rows):
                name = name or f"column {position + 1}"
                while name in positions:
                    name += f" (column {position + 1})"
                positions[name] = position
        return positions


def _usual_width(rows: list[Row]) -> int:
    widths = Counter(map(len, rows))
    return max(widths, key=lambda width: (min(width, 3) * widths[width], -width), default=1)


def _looks_like_data(row: Row) -> bool:
    return any(numerals.is_number(cell) and not re.fullmatch(r"(19|20)\d\d", cell) for cell in _cells(row))


def _is_units(row: Row, below: list[Row]) -> bool:
    """Nothing but unit names, and one of them over numbers."""
    if len(row) < 2 or not all(_UNIT_LABEL.fullmatch(cell) and not numerals.is_number(cell) for cell in _cells(row)):
        return False
    pairs = (pair for other in below for pair in zip(row, other, strict=False))
    return any(label.strip() and numerals.is_number(cell.strip()) for label, cell in pairs)


def _words(row: Row) -> list[str]:
    return [cell for cell in _cells(row) if cell not in MISSING and not numerals.is_number(cell)]


def _ends_with_totals(rows: list[Row]) -> bool:
    """The last row says Total and no other word. If it says more than that, or nothing, its sum must prove it."""
    last, words = rows[-1], _words(rows[-1])
    if len(last) < 2 or (words and not any(map(_TOTAL.match, words))):
        return False
    if len(words) == 1 and _TOTAL.fullmatch(words[0]):
        return True
    if len(rows) < 3 or not _words(rows[-2]) or (len(words) > 1 and len(_cells(last)) == len(last)):
        return False
    for position in (position for position, cell in enumerate(last) if numerals.is_number(cell.strip())):
        cells = [cell for row in rows if len(row) > position and (cell := row[position].strip()) not in MISSING_NUMBER]
        with suppress(numerals.Unreadable):
            *parts, total = numerals.parse(cells, numerals.proven_mark(cells[:1000]) or ".", trust_point=True)[0]
            if len(parts) > 1 and sum(parts) == total != 0:
                return True
    return False
