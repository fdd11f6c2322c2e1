"""Rows kept by column, a block of cells to a string. A string for each cell takes ten times the memory."""

import re
from array import array
from bisect import bisect_right
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import chain, compress

Row = Sequence[str]
JOINT = "\0"  # no cell holds it
_BLOCKS_KEPT = 4


def _may_be_padded(text: str) -> bool:
    if not text.isascii() or "\t" in text or "\n" in text:
        return True
    return " " in text and (f" {JOINT}" in f"{text}{JOINT}" or f"{JOINT} " in f"{JOINT}{text}")


class Columns:
    """A row's index counts the rows that are held, from 0. Its number is the one that a spreadsheet shows."""

    def __init__(self, width: int) -> None:
        self.width = width
        self.row_numbers = array("I")
        self._blocks: list[list[str]] = [[] for _ in range(width)]
        self._starts: list[int] = []
        self._opened: dict[int, list[Row]] = {}

    def __len__(self) -> int:
        return len(self.row_numbers)

    def extend(self, numbers: Iterable[int], columns: Iterable[Sequence[str]]) -> None:
        """Add a block of at least one row."""
        for blocks, cells in zip(self._blocks, columns, strict=True):
            text = JOINT.join(cells)
            blocks.append(JOINT.join(map(str.strip, cells)) if _may_be_padded(text) else text)
        self._starts.append(len(self))
        self.row_numbers.extend(numbers)

    def drop(self, indexes: Collection[int]) -> None:
        if not indexes:
            return
        ends = [*self._starts[1:], len(self)]
        sizes = [end - start for start, end in zip(self._starts, ends, strict=True)]
        for block in sorted({self._block_of(index) for index in indexes}, reverse=True):
            start, end = self._starts[block], ends[block]
            kept = [index not in indexes for index in range(start, end)]
            self.row_numbers[start:end] = array("I", compress(self.row_numbers[start:end], kept))
            sizes[block] = sum(kept)
            for blocks in self._blocks:
                text = JOINT.join(compress(blocks[block].split(JOINT), kept))
                blocks[block : block + 1] = [text] if sizes[block] else []
        self._starts, start = [], 0
        for size in filter(None, sizes):
            self._starts.append(start)
            start += size
        self._opened.clear()

    def row(self, index: int) -> Row:
        block = self._block_of(index)
        if block not in self._opened:
            if len(self._opened) == _BLOCKS_KEPT:
                del self._opened[next(iter(self._opened))]
            self._opened[block] = list(zip(*(blocks[block].split(JOINT) for blocks in self._blocks), strict=True))
        return self._opened[block][index - self._starts[block]]

    def texts(self, position: int) -> Iterator[tuple[int, str]]:
        """Each block's first index, and its cells with `JOINT` between them."""
        return zip(self._starts, self._blocks[position], strict=True)

    def blocks(self, position: int) -> Iterator[list[str]]:
        return (block.split(JOINT) for block in self._blocks[position])

    def each(self, position: int) -> Iterator[str]:
        return chain.from_iterable(self.blocks(position))

    def between(self, position: int, first: int, last: int) -> Iterator[tuple[int, str]]:
        """Cells with their indexes, both ends included."""
        for block in range(self._block_of(first), self._block_of(last) + 1):
            cells = enumerate(self._blocks[position][block].split(JOINT), self._starts[block])
            yield from ((index, cell) for index, cell in cells if first <= index <= last)

    def count(self, position: int, words: frozenset[str]) -> int:
        """How many cells are one of the words, without making a string of each."""
        starts = re.escape("".join({word[:1] or JOINT for word in words}))  # rules out most cells at once
        cell = re.compile(f"{JOINT}(?=[{starts}])(?:{'|'.join(map(re.escape, words))})(?={JOINT})")
        return sum(len(cell.findall(f"{JOINT}{block}{JOINT}")) for block in self._blocks[position])

    def is_empty(self, position: int) -> bool:
        return not any(block.strip(JOINT) for block in self._blocks[position])

    def first_cells(self, count: int) -> Iterator[str]:
        """From the top of every column."""
        return (cell for blocks in self._blocks for block in blocks[:1] for cell in block.split(JOINT)[:count])

    def _block_of(self, index: int) -> int:
        return bisect_right(self._starts, index) - 1
