"""What calamine does not give: the currency or percent sign in a cell's format, comments, and uncalculated formulas."""

from __future__ import annotations

import io
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cache

from . import xlsb
from .package import Package, attribute, link_id

_PERCENT_FORMATS = {"9": "0%", "10": "0.00%"}
_UNCALCULATED = re.compile(rb"(?:</f>|<f [^<>]*/>)(?:<v ?/>|<v></v>)?</c>")
_MOST_REPEATS = 100_000


@dataclass
class Details:
    """Rows and columns count from 0. A unit is a currency, "%", or the zeros to which a code is padded."""

    units: defaultdict[int, dict[int, str]] = field(default_factory=lambda: defaultdict(dict))
    formulas: dict[tuple[int, int], str] = field(default_factory=dict)
    comments: list[tuple[int, str]] = field(default_factory=list)


def details_of(content: bytes, kind: str) -> dict[str, Details]:
    """By the name of the sheet."""
    if kind == "xls":
        return _of_xls(content)
    if kind == "xlsb":
        return _of_xlsb(Package(content))
    return _of_xlsx(Package(content)) if kind == "xlsx" else _of_ods(Package(content))


@cache
def _unit_of(number_format: str) -> str:
    code = number_format.split(";")[0]
    if named := re.search(r"\[\$([^\]-]+)(?:-(\w+))?\]", code):
        return {("$", "1009"): "CAD", ("$", "C09"): "AUD", ("¥", "804"): "CNY"}.get((named[1], named[2]), named[1])
    code = re.sub(r"\[[^\]]*\]|[_*].", "", code)
    if "%" in re.sub(r'"[^"]*"|\\.', "", code):
        return "%"
    if re.fullmatch("00+", code):
        return code
    literal = re.sub(r'[\\"#0?,.()\s+-]', "", code)
    has_symbol = any(unicodedata.category(character) == "Sc" for character in literal)
    if has_symbol and len(literal) > 1 and literal[-1] in "KkMmB":
        return literal[:-1]  # shown in thousands, but the value is whole
    return literal if has_symbol or re.fullmatch("(?!YYY|MMM|DDD)[A-Z]{3}|kr|zł|Kč|Ft|Rs|元|円", literal) else ""


def _place(reference: str) -> tuple[int, int]:
    letters = reference.rstrip("0123456789")
    column = 0
    for letter in letters:
        column = column * 26 + ord(letter) - ord("A") + 1
    return int(reference[len(letters) :]) - 1, column - 1


def _of_xlsx(package: Package) -> dict[str, Details]:
    main = package.main_part()
    styles = package.xml(next(iter(package.links(main, "styles").values()), "xl/styles.xml"))
    declared = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = _PERCENT_FORMATS | declared
    used = (formats.get(style.get("numFmtId"), "") for style in styles.iterfind("{*}cellXfs/{*}xf"))
    units = {str(index): unit for index, code in enumerate(used) if (unit := _unit_of(code))}
    targets, found = package.links(main, "worksheet"), {}
    for sheet in package.xml(main).iterfind("{*}sheets/{*}sheet"):
        if not (part := targets.get(link_id(sheet))):
            continue
        found[sheet.get("name")] = details = Details()
        has_bare_formulas = bool(_UNCALCULATED.search(package.read(part)))
        if units or has_bare_formulas:
            _read_cells(package, part, units, details, has_bare_formulas)
        for comments in package.links(part, "comments").values():
            for comment in package.xml(comments).iter("{*}comment"):
                text, cell = "".join(each.text or "" for each in comment.iter("{*}t")), comment.get("ref", "A1")
                details.comments.append((_place(cell.partition(":")[0])[0], _comment(cell, text)))
    return found


def _read_cells(package: Package, part: str, units: dict[str, str], details: Details, formulas: bool) -> None:
    index = -1
    for row in package.elements(part, "row"):
        index = int(row.get("r", index + 2)) - 1
        for position, cell in enumerate(row):
            unit = units.get(cell.get("s", "0"))
            is_bare = (
                formulas and cell.find("{*}f") is not None and not cell.findtext("{*}v") and cell.get("t") != "str"
            )
            if unit or is_bare:
                column = _place(reference)[1] if (reference := cell.get("r")) else position
                if is_bare:
                    details.formulas[index, column] = f"={cell.findtext('{*}f')} (not calculated)"
                elif unit:
                    details.units[index][column] = unit


def _comment(cell: str, text: str) -> str:
    return f"comment on {cell}: {' '.join(text.split())}"


def _of_xls(content: bytes) -> dict[str, Details]:
    import xlrd  # type: ignore[import-untyped,unused-ignore]

    book = xlrd.open_workbook(
        file_contents=content,
        formatting_info=True,
        ragged_rows=True,
        ignore_workbook_corruption=True,
        logfile=io.StringIO(),
    )
    codes = {key: each.format_str or "" for key, each in book.format_map.items()}
    units = [_unit_of(codes.get(style.format_key, "")) for style in book.xf_list]
    found = {}
    for sheet in book.sheets():
        found[sheet.name] = details = Details()
        for row in range(sheet.nrows):
            for column, kind in enumerate(sheet.row_types(row)):
                if kind == xlrd.XL_CELL_NUMBER and (unit := units[sheet.cell_xf_index(row, column)]):
                    details.units[row][column] = unit
        for (row, column), note in sheet.cell_note_map.items():
            details.comments.append((row, _comment(xlrd.cellname(row, column), note.text)))
    return found


def _of_xlsb(package: Package) -> dict[str, Details]:
    found: defaultdict[str, Details] = defaultdict(Details)
    formats = enumerate(xlsb.style_formats(package, _PERCENT_FORMATS))
    if units := {style: unit for style, code in formats if (unit := _unit_of(code))}:
        for name, row, column, style in xlsb.styled_numbers(package):
            if style in units:
                found[name].units[row][column] = units[style]
    return found


def _of_ods(package: Package) -> dict[str, Details]:
    found: defaultdict[str, Details] = defaultdict(Details)
    if not re.search(rb'value-type="(?:currency|percentage)"|:annotation', package.read("content.xml")):
        return found
    next_row: defaultdict[str, int] = defaultdict(int)
    for row in package.elements("content.xml", "table-row"):
        name = attribute(next(row.iterancestors("{*}table")), "name")
        index, column = next_row[name], 0
        units: dict[int, str] = {}
        next_row[name] += int(attribute(row, "number-rows-repeated", "1"))
        for cell in row:
            repeats, kind = int(attribute(cell, "number-columns-repeated", "1")), attribute(cell, "value-type")
            if kind in ("currency", "percentage"):
                unit = (
                    "%" if kind == "percentage" else attribute(cell, "currency") or _symbol(cell.findtext("{*}p", ""))
                )
                units |= dict.fromkeys(range(column, column + min(repeats, _MOST_REPEATS)), unit)
            for note in cell.iterfind("{*}annotation"):
                text = " ".join("".join(each.itertext()) for each in note.iterfind("{*}p"))
                found[name].comments.append((index, _comment(f"row {index + 1}, column {column + 1}", text)))
            column += repeats
        if units:
            found[name].units.update(dict.fromkeys(range(index, min(next_row[name], index + _MOST_REPEATS)), units))
    return found


def _symbol(shown: str) -> str:
    return re.sub(r"[\d\s.,'()+−-]", "", shown)
