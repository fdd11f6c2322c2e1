"""Which files are documents, by their names and first bytes."""

from __future__ import annotations

import os

PDF, ZIP, COMPOUND = b"%PDF-", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
WORKBOOKS = (".xlsx", ".xlsm", ".xltx", ".xltm", ".xlsb", ".xls", ".ods")
_PROSE = (".docx", ".docm", ".dotx", ".doc", ".odt", ".rtf", ".epub")
_SLIDES = (".pptx", ".pptm", ".ppsx", ".potx", ".ppt", ".odp")
NOTEBOOK = ".ipynb"
_SUFFIXES = frozenset((".pdf", NOTEBOOK, *WORKBOOKS, *_PROSE, *_SLIDES))
_PACKAGE_NAMES = (b"[Content_Types].xml", b"_rels/", b"docProps/", b"word/", b"xl/", b"ppt/", b"mimetypeapplication/")


def suffix_of(name: str) -> str:
    return os.path.splitext(name)[1].lower()


def is_document(name: str, content: bytes) -> bool:
    suffix, head = suffix_of(name), content[:4096]
    if head.startswith(PDF):
        return True
    if suffix in (".xls", ".doc"):  # web applications export text and HTML under these names
        return head.startswith((ZIP, COMPOUND, b"{\\rtf")) or (b"\0" in head and not head.startswith(b"\xff\xfe"))
    if suffix:
        return suffix in _SUFFIXES
    return head.startswith(COMPOUND) or (head.startswith(ZIP) and any(each in head for each in _PACKAGE_NAMES))
