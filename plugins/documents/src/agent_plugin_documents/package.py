"""The containers of office files: which format one holds, and its XML parts."""

from __future__ import annotations

import io
import posixpath
import zipfile
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from .errors import DAMAGED, ENCRYPTED, Unreadable
from .kinds import COMPOUND, ZIP

Element = Any  # lxml has no type information
MOST_UNPACKED = 512 << 20
MOST_ENTRIES = 50_000
# XML packs about 20 to 1, and a sheet of equal cells a few hundred to 1.
_SUSPECT_RATIO, _SUSPECT_SIZE = 200, 50 << 20
_OLD_FORMATS = {"WordDocument": "doc", "PowerPoint Document": "ppt", "Workbook": "xls", "Book": "xls"}


def office_format(content: bytes) -> str:
    """By the content alone, since names mislead. Refuses what is encrypted, or would expand hugely."""
    if content.startswith(b"{\\rtf"):
        return "rtf"
    if content.startswith(COMPOUND):
        return _compound_format(content)
    if not content.startswith(ZIP):
        raise Unreadable(DAMAGED)
    package = Package(content)
    entries = package.zip.infolist()
    unpacked = sum(entry.file_size for entry in entries)
    is_suspect = unpacked > _SUSPECT_SIZE and unpacked > _SUSPECT_RATIO * len(content)
    if is_suspect or unpacked > MOST_UNPACKED or len(entries) > MOST_ENTRIES:
        raise Unreadable(
            f"it would expand to {unpacked >> 20:,} MiB in {len(entries):,} parts, which is too much. Split it"
        )
    if any(entry.flag_bits & 1 for entry in entries) or b"encryption-data" in package.read("META-INF/manifest.xml"):
        raise Unreadable(ENCRYPTED)
    if b"opendocument.spreadsheet" in package.read("mimetype"):
        return "ods"
    if "xl/workbook.bin" in package:
        return "xlsb"
    return "xlsx" if "xl/workbook.xml" in package else _detected(content)


def _compound_format(content: bytes) -> str:
    def has_stream(name: str) -> bool:
        return f"{name}\0".encode("utf-16-le") in content

    if has_stream("EncryptedPackage"):
        raise Unreadable(ENCRYPTED)
    kinds = {kind for stream, kind in _OLD_FORMATS.items() if has_stream(stream)}
    if len(kinds) == 1:
        return kinds.pop()
    kind = _detected(content)  # one file is embedded in another
    return "xls" if kind == "xlsx" else kind


def _detected(content: bytes) -> str:
    import anydoc

    if kind := anydoc.format_from_bytes(content):
        return kind
    raise Unreadable(DAMAGED)


class Package:
    """A zip archive whose parts name one another. Parts that are opened with `edit` are saved by `rebuilt`."""

    def __init__(self, content: bytes) -> None:
        self.zip = zipfile.ZipFile(io.BytesIO(content))
        self._names = {name.lower().replace("\\", "/"): name for name in self.zip.namelist()}
        self._edited: dict[str, Element] = {}
        self._replaced: dict[str, bytes] = {}

    def __contains__(self, part: str) -> bool:
        return part.lower() in self._names

    def read(self, part: str) -> bytes:
        """Empty if there is no such part."""
        return self.zip.read(self._names[part.lower()]) if part in self else b""

    def xml(self, part: str) -> Element:
        from lxml import etree  # type: ignore[import-untyped,unused-ignore]

        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(self.read(part) or b"<absent/>", parser)

    def elements(self, part: str, tag: str) -> Iterator[Element]:
        """Those of one name, in a part that is too large to hold. Each is gone once the next is asked for."""
        from lxml import etree

        with self.zip.open(self._names[part.lower()]) as file:
            for _, element in etree.iterparse(file, tag=f"{{*}}{tag}", resolve_entities=False):
                yield element
                element.clear()

    def edit(self, part: str) -> Element:
        name = self._names[part.lower()]
        if name not in self._edited:
            self._edited[name] = self.xml(part)
        return self._edited[name]

    def names(self) -> list[str]:
        return list(self._names.values())

    def replace(self, part: str, content: bytes) -> None:
        self._replaced[part] = content

    def links(self, part: str, *kinds: str) -> dict[str, str]:
        """The parts of these kinds that one refers to, by the link's id. The package itself is the part ""."""
        folder, name = posixpath.split(part)
        found = {}
        for link in self.xml(posixpath.join(folder, "_rels", f"{name}.rels")):
            target = posixpath.normpath(posixpath.join("/", folder, unquote(link.get("Target", ""))))[1:]
            if link.get("Type", "").rpartition("/")[2] in kinds and target in self:
                found[link.get("Id")] = target
        return found

    def main_part(self) -> str:
        return next(iter(self.links("", "officeDocument").values()), "")

    def rebuilt(self) -> bytes:
        from lxml import etree

        out = io.BytesIO()
        with zipfile.ZipFile(out, "w") as archive:
            for name in self._names.values():
                if name in self._edited:
                    archive.writestr(name, etree.tostring(self._edited[name], encoding="utf-8"))
                elif name in self._replaced:
                    archive.writestr(name, self._replaced[name])
                else:  # pictures hold no text, and are most of the bytes
                    archive.writestr(
                        name, b"" if "/media/" in name or name.startswith("Pictures/") else self.zip.read(name)
                    )
        return out.getvalue()


def attribute(element: Element, name: str, default: str = "") -> str:
    """Whatever its namespace, which differs between the strict and the usual form of a format."""
    found = (value for key, value in element.items() if key.rpartition("}")[2] == name)
    return str(next(found, default))


def link_id(element: Element) -> str:
    return str(next((value for key, value in element.items() if key.endswith("}id")), ""))
