"""Whether a row's numbers are the sum, or a statistic, of its neighbours. Floats are enough to tell."""

import math
from array import array
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator
from itertools import accumulate, islice
from typing import NamedTuple

from . import numerals
from .columns import Columns
from .labels import MISSING_NUMBER

STRONG = 3
"""From this weight, a match is too unlikely to be chance."""
_MOST_COLUMNS = 12
_MOST_VALUES = 8_000_000
_MOST_EDGES = 300
_LONGEST_GROUP = 300
_MOST_CHAINED = 5_000


class Match(NamedTuple):
    """A row sums those from index `first` to `last`, of which `parts` are data."""

    first: int
    last: int
    parts: int
    weight: int


class _Column(NamedTuple):
    position: int
    mark: str
    running: "array[float]"
    largest: int

    def value(self, index: int) -> float:
        return self.running[index + 1] - self.running[index]


class Sums:
    def __init__(self, columns: Columns, marks: dict[int, str]) -> None:
        """`marks` has the decimal mark of each numeric column."""
        self._rows = columns
        self.size = len(columns)
        most = max(1, min(_MOST_COLUMNS, _MOST_VALUES // max(self.size, 1)))
        # A total is likeliest to be in the columns that the last row fills, and on the right.
        last = columns.row(self.size - 1)
        chosen = sorted(marks, key=lambda position: (bool(last[position]), position))[-most:]
        self.columns = [self._running(position, marks[position]) for position in chosen]

    def _running(self, position: int, mark: str) -> _Column:
        running, largest, top = array("d", [0]), 0, -math.inf
        for start, text in self._rows.texts(position):
            values = numerals.approximate(text, mark)
            if (highest := max(values)) > top:
                top, largest = highest, start + values.index(highest)
            running.fromlist(list(accumulate(values, initial=running.pop())))
        return _Column(position, mark, running, largest)

    def figures(self, index: int) -> list[tuple[_Column, float, float]]:
        """The row's numbers, each after its column and before the size of its last digit."""
        row = self._rows.row(index)
        read = ((column, numerals.rounded(row[column.position], column.mark)) for column in self.columns)
        return [(column, *figure) for column, figure in read if figure]

    def find(self, candidates: Collection[int], left_out: Collection[int], *, loosely: bool) -> dict[int, Match]:
        """The candidates that sum the rows above or below them, passing over those left out and one another."""
        if not candidates:
            return {}
        if len(together := self.find_together(candidates, left_out, loosely=loosely)) == len(candidates):
            return together
        found = self._sweeps(set(candidates), left_out, True, loosely)
        if 0 < len(found) < len(candidates):  # a total above its rows may have met the rows before it by chance
            return max(found, self._sweeps(set(candidates), left_out, False, loosely), key=len)
        return found

    def find_together(
        self, candidates: Collection[int], left_out: Collection[int], *, loosely: bool
    ) -> dict[int, Match]:
        """The same, supposing that all are totals. The side on which most find their rows is preferred."""
        waiting, passed_over = set(candidates), {*left_out, *candidates}
        above = self._sweep(waiting, passed_over, True, loosely)
        if len(above) == len(waiting):
            return above
        below = self._sweep(waiting, passed_over, False, loosely)
        return below | above if len(above) >= len(below) else above | below

    def _sweeps(self, waiting: set[int], left_out: Collection[int], first: bool, loosely: bool) -> dict[int, Match]:
        found: dict[int, Match] = {}
        for turn, downwards in enumerate((first, not first, first)):
            before = len(found)
            if waiting:
                found |= self._sweep(waiting, {*left_out, *found}, downwards, loosely)
                waiting -= found.keys()
            if turn and len(found) == before:
                break
        return found

    def _sweep(self, waiting: set[int], left_out: set[int], downwards: bool, loosely: bool) -> dict[int, Match]:
        ledger, found = _Ledger(self.columns, downwards), {}
        edges = [0 if downwards else self.size - 1]  # where a group may begin
        step = 1 if downwards else -1
        for index in sorted(waiting | left_out, reverse=not downwards):
            if index in waiting and (figures := self.figures(index)):
                starts = [*islice(reversed(edges), _MOST_EDGES), edges[0]]
                match = self._first_match(ledger, index, figures, starts, loosely)
                if not match and loosely:
                    match = self._first_match(ledger, index, figures, self._group_starts(index, step), loosely)
                if match:
                    found[index] = match
                    while len(edges) > 1 and (edges[-1] > match.first if downwards else edges[-1] < match.last):
                        edges.pop()
            if index in found or index in left_out:
                ledger.leave_out(index)
            edges.append(index + step)
        return found

    def _first_match(
        self,
        ledger: "_Ledger",
        index: int,
        figures: list[tuple[_Column, float, float]],
        starts: Iterable[int],
        loosely: bool,
    ) -> Match | None:
        for start in starts:
            first, last = (start, index - 1) if ledger.downwards else (index + 1, start)
            parts, sums = ledger.between(first, last) if first <= last else (0, {})
            if parts and (weight := _weigh(figures, sums, parts, loosely)) is not None:
                return Match(first, last, parts, weight)
        return None

    def _group_starts(self, index: int, step: int) -> Iterator[int]:
        """Back from a row: where a label changes, or an empty row comes."""
        numbers, near = self._rows.row_numbers, index - step
        if not 0 <= near < self.size:
            return
        same = {position: cell for position, cell in enumerate(self._rows.row(near)) if cell}
        for far in range(near, near - step * _LONGEST_GROUP, -step):
            if not 0 <= far - step < self.size:
                return
            row = self._rows.row(far - step)
            still = {position: cell for position, cell in same.items() if row[position] == cell}
            is_gap = abs(numbers[far] - numbers[far - step]) > 1
            if is_gap or (far != near and len(still) < len(same)):
                yield far
            same = still

    def is_statistic(self, index: int, ranges: Iterable[tuple[int, int]], left_out: Collection[int]) -> bool:
        """Whether the row holds the mean, median, count, least or greatest of the data in one of the ranges."""
        import statistics

        figures, row = self.figures(index), self._rows.row(index)
        for first, last in ranges:
            if str(sum(each not in left_out for each in range(first, last + 1))) in row:
                return True
            for column, value, digit in figures:
                cells = self._rows.between(column.position, first, last)
                present = [cell for each, cell in cells if each not in left_out and cell not in MISSING_NUMBER]
                if values := numerals.approximate("\0".join(present), column.mark) if present else []:
                    results = (
                        statistics.fmean(values),
                        statistics.median(values),
                        min(values),
                        max(values),
                        len(values),
                    )
                    if any(abs(result - value) <= digit * 0.501 for result in results):
                        return True
        return False

    def is_difference(self, index: int, minuend: int, subtrahend: int) -> bool:
        """As a profit is, of two totals."""
        figures = self.figures(index)
        wanted = {column.position: column.value(minuend) - column.value(subtrahend) for column, _, _ in figures}
        return bool(_weigh(figures, wanted, 2, loosely=False))

    def sum_of_the_rest(self, left_out: Collection[int]) -> list[tuple[int, Match]]:
        """Rows that equal all other data together."""
        rows, sums = self._ledger_without(left_out).between(0, self.size - 1)
        found = []
        for index in {0, self.size - 1, *(column.largest for column in self.columns)}.difference(left_out):
            rest = {column.position: sums[column.position] - column.value(index) for column in self.columns}
            if rows > 2 and (weight := _weigh(self.figures(index), rest, rows - 1, loosely=False)):
                found.append((index, Match(0, self.size - 1, rows - 1, weight)))
        return found if len(found) == 1 else []  # two are equal rows among zeros

    def broken(self, matches: dict[int, Match], left_out: Collection[int]) -> Iterator[int]:
        """The matches that no longer hold, now that it is settled which rows are data."""
        ledger = self._ledger_without(left_out)
        for index, match in matches.items():
            parts, sums = ledger.between(match.first, match.last)
            if parts != match.parts and (not parts or _weigh(self.figures(index), sums, parts, loosely=True) is None):
                yield index

    def _ledger_without(self, left_out: Collection[int]) -> "_Ledger":
        ledger = _Ledger(self.columns, downwards=True)
        for index in sorted(left_out):
            ledger.leave_out(index)
        return ledger

    def chained(self, left_out: Collection[int]) -> list[int]:
        """Rows that cut the whole table into groups, each of which one of them sums."""
        if self.size > _MOST_CHAINED:
            return []
        indexes = [index for index in range(self.size) if index not in left_out]
        for column in self.columns:
            for order in (indexes, indexes[::-1]):
                for fewest in (3, 2, 1):
                    if totals := _chain(column, order, fewest):
                        return sorted(totals)
        return []

    def opening_chain(self, left_out: Collection[int]) -> tuple[list[int], int]:
        """Subtotals or running totals from the top on, with rows to spare after them, and the weight of them all."""
        order = [index for index in range(min(self.size, _LONGEST_GROUP)) if index not in left_out]
        chains = (self._opening(column, order, runs_on) for column in self.columns for runs_on in (False, True))
        return max(chains, key=lambda chain: chain[1], default=([], 0))

    def _opening(self, column: _Column, order: list[int], runs_on: bool) -> tuple[list[int], int]:
        totals, whole, parts = [], 0, 0
        sums = dict.fromkeys((each.position for each in self.columns), 0.0)
        for index in order:
            value = column.value(index)
            is_sum = value and parts > 1 and abs(value - sums[column.position]) <= _noise(column, value)
            if is_sum and (weight := _weigh(self.figures(index), sums, parts, loosely=False)):
                totals.append(index)
                whole += weight
                sums, parts = (sums, 1) if runs_on else (dict.fromkeys(sums, 0.0), 0)
            else:
                sums = {each.position: sums[each.position] + each.value(index) for each in self.columns}
                parts += 1
        return totals, whole


class _Ledger:
    """Sums of ranges, less the rows left out, which it is told of in the order of a sweep."""

    def __init__(self, columns: list[_Column], downwards: bool) -> None:
        self._columns, self.downwards = columns, downwards
        self._keys: list[int] = []
        self._left_out = [[0.0] for _ in columns]

    def leave_out(self, index: int) -> None:
        self._keys.append(index if self.downwards else -index)
        for column, running in zip(self._columns, self._left_out, strict=True):
            running.append(running[-1] + column.value(index))

    def between(self, first: int, last: int) -> tuple[int, dict[int, float]]:
        low, high = (first, last) if self.downwards else (-last, -first)
        low, high = bisect_left(self._keys, low), bisect_left(self._keys, high + 1)
        sums = {
            column.position: column.running[last + 1] - column.running[first] - (out[high] - out[low])
            for column, out in zip(self._columns, self._left_out, strict=True)
        }
        return last + 1 - first - (high - low), sums


def _weigh(
    figures: list[tuple[_Column, float, float]], sums: dict[int, float], parts: int, loosely: bool
) -> int | None:
    """How unlikely the agreement is, in digits; None if there is none. `loosely` allows for rounded parts."""
    weight, hits, misses = 0, 0, 0
    for column, value, digit in figures:
        total = sums[column.position]
        slack = _noise(column, value)
        if loosely:
            slack += min(digit * (parts + 1) / 2, abs(value) / 500)
        if abs(total - value) <= slack:
            hits += 1
            weight += len(f"{abs(value):.11e}".partition("e")[0].replace(".", "").rstrip("0"))
        elif abs(total / parts - value) > max(digit / 2, abs(value) / 100):  # a total's row may average a rate
            misses += 1
    if not hits or (misses and (parts == 1 or weight < STRONG)):
        return None
    return weight and weight + min(max(parts - 2, 0), 2)


def _noise(column: _Column, value: float) -> float:
    return 1e-12 * (abs(column.running[-1]) + abs(value)) + 1e-9


def _chain(column: _Column, order: list[int], fewest: int) -> list[int]:
    totals, group, parts, whole, large_groups = [], 0.0, 0, 0.0, 0
    for index in order:
        value = column.value(index)
        if value and parts >= fewest and abs(value - group) <= _noise(column, value):
            totals.append(index)
            whole, large_groups = whole + value, large_groups + (parts > 1)
            group, parts = 0.0, 0
        elif index == order[-1] and not parts and abs(value - whole) <= _noise(column, value):
            totals.append(index)
        else:
            group, parts = group + value, parts + 1
    return totals if large_groups > 1 and not parts else []
