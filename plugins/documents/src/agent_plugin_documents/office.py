"""Word files and slides, through anydoc. What it would pass over is first moved to where it looks."""

from __future__ import annotations

import re
import secrets
from collections.abc import Iterator
from typing import Any

import anydoc
from agent_core import DocumentPart
from lxml import etree  # type: ignore[import-untyped,unused-ignore]

from . import opendocument, rtf
from .errors import ENCRYPTED, Unreadable
from .package import Element, Package, attribute, link_id
from .scripts import scripted

_TABLE_FRAME = re.compile(r"\|[ |:-]+")
_CAVEATS = {
    "doc": "[In this format, text boxes, headers, comments and equations may be missing, text deleted as a tracked "
    "change is still shown, and raised digits look like others. Save it as docx to have it read exactly.]",
    "ppt": "[In this format, slides are not told apart, comments, charts and equations may be missing, and raised "
    "digits look like others. Save it as pptx to have it read exactly.]",
    "rtf": "[In this format, headers, comments and the text of shapes may be missing.]",
    "epub": "[In this format, equations may be missing, and some raised digits look like others.]",
}
_SCRIPT_TAG = re.compile(rb"(<su([bp])(?: [^<>]*)?>)([^<>&]+)(?=</su[bp]>)")


def parts(content: bytes, kind: str) -> Iterator[DocumentPart]:
    if kind in ("pptx", "odp"):
        yield from _slides(Package(content), kind)
        return
    text = _markdown(_prepared(content, kind), kind)
    heading, number = _CAVEATS.get(kind, ""), 0
    for line in filter(str.strip, text.split("\n")):
        number += not _TABLE_FRAME.fullmatch(line)
        yield DocumentPart("paragraph", max(number, 1), line.rstrip(), heading)
        heading = ""


def _markdown(content: bytes, kind: Any) -> str:
    try:
        return anydoc.to_markdown_bytes(content, kind, ocr="reject")
    except anydoc.EncryptedError:
        raise Unreadable(ENCRYPTED) from None
    except anydoc.ResourceLimitError as error:
        raise Unreadable(f"it is too large or too deeply nested ({error.limit}). Split it") from None


def _prepared(content: bytes, kind: str) -> bytes:
    if kind == "rtf":
        return rtf.prepared(content)
    prepare = {"docx": _prepared_word, "odt": opendocument.prepared_text, "epub": _prepared_book}.get(kind)
    return prepare(Package(content)) if prepare else content


def _prepared_book(package: Package) -> bytes:
    def shift(found: re.Match[bytes]) -> bytes:
        text = scripted(found[3].decode(errors="surrogateescape"), raised=found[2] == b"p")
        return found[1] + text.encode(errors="surrogateescape")

    for name in package.names():
        if name.lower().endswith(("html", ".htm")):
            package.replace(name, _SCRIPT_TAG.sub(shift, package.read(name)))
    return package.rebuilt()


def _prepared_word(package: Package) -> bytes:
    main = package.main_part() or "word/document.xml"
    document = package.edit(main)
    body = document.find("{*}body")
    said: set[str] = set()
    for kind in ("header", "footer", "comments"):
        for part in package.links(main, kind).values():
            root = package.xml(part)
            for item in root.iterfind("{*}comment") if kind == "comments" else [root]:
                label = f"Comment by {attribute(item, 'author')}" if kind == "comments" else kind.capitalize()
                if (text := _plain_text(item)) and (line := f"{label}: {text}") not in said:
                    said.add(line)
                    _nest(body, "p", "r", "t").text = line
    styles = [package.xml(part) for part in package.links(main, "styles").values()]
    shifted = {
        attribute(style, "styleId"): attribute(shift, "val")
        for root in styles
        for style in root.iterfind("{*}style")
        for shift in style.iterfind("{*}rPr/{*}vertAlign")
    }
    for root in (document, *map(package.edit, package.links(main, "footnotes", "endnotes").values())):
        for setting in root.iter("{*}vertAlign", "{*}rStyle"):
            value = attribute(setting, "val")
            if (shift := shifted.get(value, value)) in ("superscript", "subscript"):
                _shift(setting.getparent().getparent(), raised=shift == "superscript")
    for part in package.links(main, "numbering").values():
        _continue_lists(document, package.xml(part))
    return package.rebuilt()


def _continue_lists(document: Element, numbering: Element) -> None:
    """Word counts on through lists that share a definition, where anydoc would begin each at 1."""
    lists = {attribute(each, "numId"): each for each in numbering.iterfind("{*}num")}
    latest: dict[str, str] = {}
    for use in document.iter("{*}numId"):
        if (declared := lists.get(own := attribute(use, "val"))) is None:
            continue
        definition = attribute(declared.find("{*}abstractNumId"), "val")
        if declared.find("{*}lvlOverride") is None:
            use.set(etree.QName(etree.QName(use).namespace, "val"), latest.setdefault(definition, own))
        elif declared.find("{*}lvlOverride/{*}lvl") is None:  # it only starts again
            latest[definition] = own


def _slides(package: Package, kind: str) -> Iterator[DocumentPart]:
    """anydoc runs the slides together, so each is given a marker as its first text."""
    marker = f"slide{secrets.token_hex(8)}"
    slides = _mark_slides(package, marker) if kind == "pptx" else opendocument.mark_slides(package, marker)
    texts = _markdown(package.rebuilt(), kind).split(marker)[1:] if slides else []
    for number, (text, (is_hidden, comments)) in enumerate(zip(texts, slides, strict=True), 1):
        lines = [line for line in text.split("\n") if line.strip("#*_- ")]
        heading = f"[slide {number}, hidden]" if is_hidden else f"[slide {number}]"
        yield DocumentPart("slide", number, "\n".join(lines + comments), heading)


def _mark_slides(package: Package, marker: str) -> list[tuple[bool, list[str]]]:
    """Returns whether each slide is hidden, and its comments."""
    main = package.main_part() or "ppt/presentation.xml"
    targets = package.links(main, "slide")
    names = [targets[link_id(each)] for each in package.xml(main).iterfind("{*}sldIdLst/{*}sldId")]
    slides = []
    for name in names:
        slide = package.edit(name)
        is_hidden = slide.attrib.pop("show", "1") in ("0", "false")
        for root in (slide, *map(package.edit, package.links(name, "notesSlide").values())):
            for style in root.iterfind(".//{*}r/{*}rPr[@baseline]"):
                if (baseline := style.get("baseline")).strip("0%"):
                    _shift(style.getparent(), raised=not baseline.startswith("-"))
        _mark_start(slide.find("{*}cSld/{*}spTree"), marker)
        remarks = (each for part in package.links(name, "comments").values() for each in package.xml(part))
        slides.append((is_hidden, [f"Comment: {' '.join(''.join(each.itertext()).split())}" for each in remarks]))
    return slides


def _mark_start(shapes: Element, marker: str) -> None:
    shape = _nest(shapes, "sp")
    _nest(shape, "nvSpPr", "nvPr")
    is_strict = "purl.oclc.org" in shapes.tag
    drawing = "purl.oclc.org/ooxml/drawingml/main" if is_strict else "schemas.openxmlformats.org/drawingml/2006/main"
    _nest(etree.SubElement(_nest(shape, "txBody"), f"{{http://{drawing}}}p"), "r", "t").text = marker
    shapes.insert(0, shape)


def _nest(parent: Element, *names: str) -> Element:
    """Append new elements, each inside the last, in the parent's namespace."""
    for name in names:
        parent = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, name))
    return parent


def _shift(run: Element, *, raised: bool) -> None:
    for text in run.iterfind("{*}t"):
        text.text = scripted(text.text or "", raised=raised)


def _plain_text(root: Element) -> str:
    etree.strip_elements(root, "{*}Fallback")  # the same text box again, for older programs
    pieces = (each.text or " " for each in root.iter("{*}t", "{*}p", "{*}tab", "{*}br"))
    return " ".join("".join(pieces).split())
