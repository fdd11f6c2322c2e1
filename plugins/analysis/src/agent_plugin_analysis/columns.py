"""Rows kept by column, a block of cells to a string. A string for each cell takes ten times the memory."""

import re
from array import array
from collections.abc import Iterable, Iterator
from itertools import chain

Row = tuple[str, ...]
_JOINT = "\0"  # no cell holds it


class Columns:
    def __init__(self, width: int) -> None:
        self._blocks: list[list[str]] = [[] for _ in range(width)]
        self.row_numbers = array("L")

    def extend(self, rows: dict[int, Row]) -> None:
        """Rows by their numbers. Missing cells count as empty, and those past the width are dropped."""
        width = len(self._blocks)
        full: Iterable[Row] = rows.values()
        if min(map(len, full), default=width) < width:
            full = (row + ("",) * (width - len(row)) for row in rows.values())
        for blocks, cells in zip(self._blocks, zip(*full, strict=False), strict=False):
            blocks.append(_JOINT.join(map(str.strip, cells)))
        self.row_numbers.extend(rows)

    def cells(self, position: int) -> list[str]:
        return _JOINT.join(blocks).split(_JOINT) if (blocks := self._blocks[position]) else []

    def each(self, position: int) -> Iterator[str]:
        """The cells a block at a time, for a reader that may stop early."""
        return chain.from_iterable(block.split(_JOINT) for block in self._blocks[position])

    def count(self, position: int, words: frozenset[str]) -> int:
        """How many cells are one of the words, without making a string of each."""
        cell = re.compile(f"{_JOINT}(?:{'|'.join(map(re.escape, words))})(?={_JOINT})")
        return sum(len(cell.findall(f"{_JOINT}{block}{_JOINT}")) for block in self._blocks[position])

    def is_empty(self, position: int) -> bool:
        return not any(block.strip(_JOINT) for block in self._blocks[position])

    def first_cells(self, count: int) -> Iterator[str]:
        """From the top of every column."""
        return (cell for blocks in self._blocks for block in blocks[:1] for cell in block.split(_JOINT)[:count])
