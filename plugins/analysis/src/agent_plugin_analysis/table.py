"""Find the table in a CSV export: its separator, its header, and which rows are data."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from itertools import compress, count, islice, pairwise
from operator import itemgetter

from agent_core import ToolError

from . import numerals
from .columns import Columns, Row

MAX_ROWS = 2_000_000
MAX_COLUMNS = 2_000
_SAMPLE_ROWS = 60
_BLOCK_CELLS = 10_000
_SEPARATORS = "\t;|,"  # A comma is the likeliest to be part of a value, so it loses ties.
_FIRST = itemgetter(0)
_NO_SEPARATOR = "\x1f"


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
        if "\0" in self._text:
            raise ToolError('The CSV holds NUL characters. Remove them or, for UTF-16, set encoding to "utf-16-le".')
        records = self._read()
        head = _head(records, header_row or 0)
        if not any(map(_cells, head.values())):
            raise ToolError("The CSV is empty. It needs a header row and data rows.")
        if max(map(len, head.values())) > MAX_COLUMNS:
            raise ToolError(f"The CSV has more than {MAX_COLUMNS:,} columns. Export only those you need.")
        self._header_row = start = _find_header(head) if header_row is None else header_row
        if not _cells(head.get(start, ())):
            raise ToolError(f"Row {header_row} is empty or does not exist, so it cannot be the header.")
        if any(_cells(row) for number, row in head.items() if number < start):
            self.notes.append(f"Row {start} is the header; the rows above it were left out.")
        self._header = head[start]
        self._columns = Columns(len(self._header))
        self._fill({number: row for number, row in head.items() if number > start}, records)
        self._text = ""
        self._positions = self._name_columns()
        self.names = list(self._positions)

    def __len__(self) -> int:
        return len(self._columns.row_numbers)

    def column(self, name: str) -> list[str]:
        return self._columns.cells(self._positions[name])

    def cells(self, name: str) -> Iterator[str]:
        return self._columns.each(self._positions[name])

    def count(self, name: str, words: frozenset[str]) -> int:
        return self._columns.count(self._positions[name], words)

    def numbers(self, name: str, cells: list[str], *, money: bool = False) -> tuple[list[Decimal], str | None]:
        """Read cells of a column as numbers. Where they leave the decimal mark open, the other columns decide."""
        try:
            return numerals.parse(cells, self._decimal, trust_point=not money and self._separator != ";")
        except numerals.Ambiguous as error:
            if mark := numerals.proven_mark(self._columns.first_cells(1000)):
                return numerals.parse(cells, mark, trust_point=False)
            raise ToolError(self.explain(name, error)) from None

    def explain(self, name: str, error: numerals.Unreadable) -> str:
        number = self._columns.row_numbers[self.column(name).index(error.cell)]
        return f"Row {number}, column {name!r}: {error.cell[:80]!r} {error.reason}."

    def _reader(self, text: str, separator: str, *, strict: bool) -> Iterator[Row]:
        # StringIO would take four bytes a character.
        lines = io.TextIOWrapper(io.BytesIO(text.encode(errors="surrogatepass")), "utf-8", "surrogatepass")
        return map(tuple, csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict))

    def _read(self) -> Iterator[tuple[int, Row]]:
        numbers, records = count(1), self._reader(self._text, self._separator, strict=True)
        try:
            yield from islice(zip(numbers, records, strict=False), MAX_ROWS + _SAMPLE_ROWS - 1)
            if next(records, None) is not None:
                raise ToolError(f"The CSV has more than {MAX_ROWS:,} rows. Split it into smaller files.")
        except csv.Error as error:
            raise ToolError(
                f"Row {next(numbers) - 1} is not valid CSV ({error}). Look for a stray or unclosed quote there."
            ) from None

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

    def _fill(self, block: dict[int, Row], records: Iterator[tuple[int, Row]]) -> None:
        """A block at a time. The last rows are held back, since totals and footers show only at the end."""
        size = max(_BLOCK_CELLS // len(self._header), 2 * _SAMPLE_ROWS)
        held: dict[int, Row] = {}
        has_group_totals, is_first = " Total" in self._text, True
        block.update(islice(records, size))
        while True:
            if len(following := dict(islice(records, size))) < size:
                block |= following
                following = {}
                self._drop_footer(block)
            if not (all(block.values()) and all(map(str.strip, map(_FIRST, block.values())))):
                block = {number: row for number, row in block.items() if _cells(row)}
            rows = held | block
            rows = self._without_subtotals(rows, has_group_totals)
            if is_first and len(top := list(islice(rows.values(), _SAMPLE_ROWS))) > 1 and _is_units(top[0], top[1:]):
                del rows[number := next(iter(rows))]
                self.notes.append(f"Row {number} holds units and was left out.")
            held = dict(reversed([rows.popitem() for _ in range(min(len(rows), 2))]))
            self._add(rows)
            if not following:
                break
            block, is_first = following, False
        self._add_last(held)

    def _without_subtotals(self, rows: dict[int, Row], has_group_totals: bool) -> dict[int, Row]:
        """Repeated headers go too."""
        subtotals = set(compress(rows, map(_SUBTOTALS.__contains__, map(_FIRST, rows.values()))))
        if has_group_totals:
            subtotals |= {number for (_, above), (number, row) in pairwise(rows.items()) if _sums_group(row, above)}
        if subtotals and (note := "Subtotal rows were left out.") not in self.notes:
            self.notes.append(note)
        if not subtotals and self._header not in rows.values():
            return rows
        return {number: row for number, row in rows.items() if row != self._header and number not in subtotals}

    def _add_last(self, rows: dict[int, Row]) -> None:
        if not rows:
            return
        number, last = rows.popitem()
        self._add(rows)
        above = next(iter(rows.values()), ()) if len(self) > 1 else ()
        if len(last) > 1 and _holds_totals(last, above, self._columns.cells, len(self._header)):
            self.notes.append(f"Row {number} holds totals and was left out.")
        else:
            self._add({number: last})

    def _add(self, rows: dict[int, Row]) -> None:
        header = self._header
        if set(map(len, rows.values())) - {len(header)}:
            named = max(position for position, cell in enumerate(header, 1) if cell.strip())
            for number, row in rows.items():
                if len(row) < named or _cells(row[len(header) :]):
                    raise ToolError(
                        f"Row {number} has {len(row)} fields, but the header in row {self._header_row} has "
                        f"{len(header)}. Quote values that hold the separator, complete the row, or set header_row."
                    )
        self._columns.extend(rows)

    def _drop_footer(self, records: dict[int, Row]) -> None:
        """Report tools end an export with an empty row and some lines of text."""
        end = None
        for number in list(records)[1:][:-_SAMPLE_ROWS:-1]:
            if not _cells(records[number]):
                end = number
            elif len(records[number]) > 1 or len(self._header) == 1:
                break
        footer = [records.pop(number) for number in list(records) if number >= end] if end else []
        if any(map(_cells, footer)):
            self.notes.append("The lines of text below the table were left out.")

    def _name_columns(self) -> dict[str, int]:
        positions: dict[str, int] = {}
        for position, cell in enumerate(self._header):
            name = unicodedata.normalize("NFC", cell.strip())
            if name or not self._columns.is_empty(position):
                name = name or f"column {position + 1}"
                while name in positions:
                    name += f" (column {position + 1})"
                positions[name] = position
        return positions


def _head(records: Iterator[tuple[int, Row]], at_least: int) -> dict[int, Row]:
    """Enough of the first rows to find the header among them."""
    head: dict[int, Row] = {}
    filled = 0
    for number, row in records:
        head[number] = row
        filled += bool(_cells(row))
        if filled >= _SAMPLE_ROWS and number >= at_least:
            break
    return head


def _find_header(head: dict[int, Row]) -> int:
    """The first row that is as full as any: titles, export details and group names leave cells empty."""
    sample = dict(islice(((index, row) for index, row in head.items() if _cells(row)), _SAMPLE_ROWS))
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
            f"Row {index} holds numbers where column names were expected. Add a header row, or set header_row."
        )
    return index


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


def _sums_group(row: Row, above: Row) -> bool:
    """Excel ends the rows that say East with one that says East Total and no other word."""
    pairs = zip(row, above, strict=False)
    return any(cell.endswith(" Total") and cell[:-6] == label for cell, label in pairs) and len(_words(row)) <= 1


def _holds_totals(last: Row, above: Row, column: Callable[[int], list[str]], width: int) -> bool:
    """The last row says Total and no other word. If it says more than that, or nothing, its sum must prove it."""
    words = _words(last)
    if words and not any(map(_TOTAL.match, words)):
        return False
    if len(words) == 1 and _TOTAL.fullmatch(words[0]):
        return True
    if not _words(above) or (len(words) > 1 and len(_cells(last)) == len(last)):
        return False
    for position in (position for position, cell in enumerate(last[:width]) if numerals.is_number(cell.strip())):
        cells = [cell for cell in (*column(position), last[position].strip()) if cell not in MISSING_NUMBER]
        with suppress(numerals.Unreadable):
            *parts, total = numerals.parse(cells, numerals.proven_mark(cells[:1000]) or ".", trust_point=True)[0]
            if len(parts) > 1 and sum(parts) == total != 0:
                return True
    return False
