"""The number formats of a binary workbook's cells. Its parts are runs of records, each with a type and a size."""

from __future__ import annotations

from collections.abc import Iterator

from .package import Package

_ROW, _FORMAT, _STYLE, _SHEET, _CELL_STYLES_BEGIN, _CELL_STYLES_END = 0, 44, 47, 156, 617, 618
_NUMBERS = (2, 5, 9)  # packed, whole, and a formula's result
_SHORT_NUMBERS = (13, 16)  # with no column: they follow the cell before
_LAST_FULL_CELL, _LAST_SHORT_CELL = 11, 18
_MAIN = "xl/workbook.bin"


def style_formats(package: Package, built_in: dict[str, str]) -> list[str]:
    """The number format of each cell style."""
    codes, formats, is_inside = dict(built_in), [], False
    for kind, data in _records(package.read("xl/styles.bin")):
        if kind == _FORMAT:
            codes[str(_number(data[:2]))] = _string(data[2:])[0]
        elif kind in (_CELL_STYLES_BEGIN, _CELL_STYLES_END):
            is_inside = kind == _CELL_STYLES_BEGIN
        elif kind == _STYLE and is_inside:
            formats.append(codes.get(str(_number(data[2:4])), ""))
    return formats


def styled_numbers(package: Package) -> Iterator[tuple[str, int, int, int]]:
    """The sheet, row, column and style of each number."""
    parts = package.links(_MAIN, "worksheet")
    for kind, data in _records(package.read(_MAIN)):
        if kind == _SHEET:
            link, rest = _string(data[8:])
            name = _string(rest)[0]
            yield from ((name, *cell) for cell in _cells(package.read(parts.get(link, ""))))


def _cells(sheet: bytes) -> Iterator[tuple[int, int, int]]:
    row, column = 0, -1
    for kind, data in _records(sheet):
        if kind == _ROW:
            row, column = _number(data[:4]), -1
        elif kind <= _LAST_FULL_CELL:
            column = _number(data[:4])
            if kind in _NUMBERS:
                yield row, column, _number(data[4:7])
        elif kind <= _LAST_SHORT_CELL:
            column += 1
            if kind in _SHORT_NUMBERS:
                yield row, column, _number(data[:3])


def _records(part: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(part):
        kind, position = _variable_number(part, position)
        size, position = _variable_number(part, position)
        yield kind, part[position : position + size]
        position += size


def _variable_number(part: bytes, position: int) -> tuple[int, int]:
    value = 0
    for shift in (0, 7, 14, 21):
        value |= (part[position] & 0x7F) << shift
        position += 1
        if part[position - 1] < 0x80:
            break
    return value, position


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _string(data: bytes) -> tuple[str, bytes]:
    """It, and what follows it."""
    end = 4 + 2 * _number(data[:4])
    return data[4:end].decode("utf-16-le", "replace"), data[end:]
