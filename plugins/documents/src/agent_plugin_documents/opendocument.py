"""OpenDocument text and slides, made ready for anydoc, which passes over headers and runs comments into the text."""

from __future__ import annotations

import posixpath

from lxml import etree  # type: ignore[import-untyped,unused-ignore]

from .package import Element, Package, attribute
from .scripts import scripted

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_DRAWING = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_MARGINS = [f"{{*}}{kind}{side}" for kind in ("header", "footer") for side in ("", "-left", "-first")]


def prepared_text(package: Package) -> bytes:
    content = _mended(package)
    for paragraph in content.iter(f"{_TEXT}p"):
        shape = paragraph.getparent()
        if shape.tag.startswith(_DRAWING) and shape.tag != f"{_DRAWING}text-box":  # it would join the text around it
            paragraph.text = f" {paragraph.text or ''}"
            etree.SubElement(paragraph, f"{_TEXT}s")
    lines = [
        f"{etree.QName(margin).localname.partition('-')[0].capitalize()}: {text}"
        for page in package.xml("styles.xml").iter("{*}master-page")
        for margin in page.iterchildren(*_MARGINS)
        if attribute(margin, "display") != "false" and (text := _plain_text(margin))
    ]
    for line in (*dict.fromkeys(lines), *_take_comments(content)):
        etree.SubElement(content.find("{*}body/{*}text"), f"{_TEXT}p").text = line
    return package.rebuilt()


def mark_slides(package: Package, marker: str) -> list[tuple[bool, list[str]]]:
    """Put the marker first on each slide. Returns whether each is hidden, and its comments."""
    content = _mended(package)
    etree.strip_elements(content, f"{_TEXT}page-number", with_tail=False)  # which holds a placeholder
    hidden = {
        attribute(each.getparent(), "name")
        for each in content.iter("{*}drawing-page-properties")
        if attribute(each, "visibility") == "hidden"
    }
    slides = []
    for page in content.iterfind("{*}body/{*}presentation/{*}page"):
        slides.append((attribute(page, "style-name") in hidden, _take_comments(page)))
        for frame in page.iterfind("{*}frame"):  # anydoc would move a title ahead of the marker
            for name in [name for name, value in frame.items() if name.endswith("}class") and value == "title"]:
                del frame.attrib[name]
                page.insert(0, frame)
        page.insert(0, frame := etree.Element(f"{_DRAWING}frame"))
        etree.SubElement(etree.SubElement(frame, f"{_DRAWING}text-box"), f"{_TEXT}p").text = marker
    return slides


def _mended(package: Package) -> Element:
    content = package.edit("content.xml")
    _show_charts(package, content)
    _shift_scripts(package, content)
    return content


def _show_charts(package: Package, content: Element) -> None:
    """Each chart gives way to its titles and the table of its data."""
    for embedded in list(content.iter(f"{_DRAWING}object")):
        part = posixpath.normpath(f"{attribute(embedded, 'href')}/content.xml")
        if (chart := package.xml(part).find("{*}body/{*}chart/{*}chart")) is not None:
            box = etree.Element(f"{_DRAWING}text-box")
            box.extend([*chart.iterfind(".//{*}title/{*}p"), *chart.iterfind("{*}table")])
            embedded.getparent()[:] = [box]


def _shift_scripts(package: Package, content: Element) -> None:
    positions = {
        attribute(each.getparent(), "name"): attribute(each, "text-position").partition(" ")[0]
        for root in (package.xml("styles.xml"), content)
        for each in root.iter("{*}text-properties")
    }
    for span in content.iter(f"{_TEXT}span"):
        if span.text and (position := positions.get(attribute(span, "style-name"), "")).strip("0.%"):
            span.text = scripted(span.text, raised=not position.startswith(("sub", "-")))


def _take_comments(root: Element) -> list[str]:
    comments = []
    for each in root.iter("{*}annotation"):
        if "MathML" not in each.tag:  # where it is the source of an equation
            author = each.findtext("{*}creator")
            comments.append(f"Comment{f' by {author}' if author else ''}: {_plain_text(each)}")
            each.clear(keep_tail=True)
    return comments


def _plain_text(root: Element) -> str:
    for gap in root.iter(f"{_TEXT}s", f"{_TEXT}tab", f"{_TEXT}line-break"):
        gap.text = " "
    return " ".join(" ".join("".join(each.itertext()) for each in root.iter(f"{_TEXT}p", f"{_TEXT}h")).split())
