"""PDFs, through PDFium."""

from __future__ import annotations

import base64
import ctypes
import io
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Any

import pypdfium2  # type: ignore[import-untyped,unused-ignore]
from agent_core import DocumentPart
from pypdfium2 import raw

from .errors import DAMAGED, ENCRYPTED, Unreadable
from .hyphens import rejoin
from .scripts import scripted

PICTURE_PIXELS = 1568  # along the longer side; models scale down what is larger
_STAMP = 200  # characters that a scanner or a court adds to a picture of a page
_LIGATURES = {"ﬀ": "ff", "ﬁ": "fi", "ﬂ": "fl", "ﬃ": "ffi", "ﬄ": "ffl", "ﬅ": "st", "ﬆ": "st"}
_UNMAPPED = re.compile("[\x00\x01\x03-\x08\x0b\x0e-\x1f\ufffd]")
_NUMBER = re.compile(r"\d[\d.,−-]{0,30}\d")
_DYNAMIC_FORM = "[This form keeps its content as XFA, which is not read. Print it to a PDF from Adobe Reader.]"


def parts(content: bytes) -> Iterator[DocumentPart]:
    document = _open(content)
    with closing(document):
        pages = [_page(document, index) for index in range(len(document))]
        texts = rejoin([text for text, _ in pages])
        if document.get_formtype() == raw.FORMTYPE_XFA_FULL:
            texts[0] += f"\n{_DYNAMIC_FORM}"
    for number, (text, (_, is_scan)) in enumerate(zip(texts, pages, strict=True), 1):
        heading = f"[page {number} is a scan: unreadable, except as an image]" if is_scan else f"[page {number}]"
        yield DocumentPart("page", number, text, heading, is_scan)


def picture(content: bytes, number: int) -> str:
    with closing(_open(content)) as document:
        page, out = document[number - 1], io.BytesIO()
        page.render(scale=PICTURE_PIXELS / max(page.get_size())).to_pil().convert("RGB").save(out, "JPEG", quality=80)
    return base64.b64encode(out.getvalue()).decode()


def _open(content: bytes) -> Any:
    try:
        document = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY)
        raise Unreadable(ENCRYPTED if is_locked else DAMAGED) from None
    document.init_forms()
    return document


def _page(document: Any, index: int) -> tuple[str, bool]:
    """Its text, and whether it is a scan."""
    try:
        page = document[index]
    except pypdfium2.PdfiumError:
        return "[This page is damaged and cannot be read.]", False
    with closing(page), closing(page.get_textpage()) as layer:
        text = _with_exponents(layer, layer.get_text_range()).replace("\r\n", "\n").replace("\r", " ").strip()
        text = re.sub("[ﬀ-ﬆ]", lambda found: _LIGATURES[found[0]], text)
        text, unmapped = _UNMAPPED.subn("\ufffd", text)
        is_garbled = unmapped > len(text) / 5  # its fonts do not say which letters they draw
        is_scan = is_garbled or (len(text) < _STAMP and _is_picture(page, has_text=bool(text)))
        lines = ["" if is_garbled else text, *_annotations(document, page, layer)]
    return "\n".join(filter(None, lines)), is_scan


def _is_picture(page: Any, *, has_text: bool) -> bool:
    if not has_text:
        return bool(raw.FPDFPage_CountObjects(page))
    width, height = page.get_size()
    boxes = (image.get_bounds() for image in page.get_objects([raw.FPDF_PAGEOBJ_IMAGE]))
    return bool(sum((right - left) * (top - bottom) for left, bottom, right, top in boxes) > width * height / 2)


def _with_exponents(layer: Any, text: str) -> str:
    """A number that ends in smaller, shifted digits has an exponent or the mark of a footnote."""
    has_pairs = any(character > "\uffff" for character in text) if not text.isascii() else False

    def measure(position: int) -> tuple[float, float]:
        if has_pairs:  # PDFium counts in UTF-16
            position = len(text[:position].encode("utf-16-le", "surrogatepass")) // 2
        box = raw.FS_RECTF()
        raw.FPDFText_GetLooseCharBox(layer, raw.FPDFText_GetCharIndexFromTextIndex(layer, position), box)
        return box.top - box.bottom, box.bottom

    def mend(number: re.Match[str]) -> str:
        (size, base), (last_size, last_base) = measure(number.start()), measure(number.end() - 1)
        if not (0 < last_size < 0.85 * size and size > last_base - base > size / 5):
            return number[0]
        cut = next(place for place in range(number.start(), number.end()) if measure(place)[0] < 0.85 * size)
        return text[number.start() : cut] + scripted(text[cut : number.end()], raised=True)

    return _NUMBER.sub(mend, text)


def _annotations(document: Any, page: Any, layer: Any) -> Iterator[str]:
    """What was filled in or written on the page, none of which is in its text."""
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        try:
            kind = raw.FPDFAnnot_GetSubtype(annotation)
            if kind == raw.FPDF_ANNOT_WIDGET:
                if field := _field(document.formenv, annotation, layer):
                    yield f"[form field] {field}"
            elif kind not in (raw.FPDF_ANNOT_LINK, raw.FPDF_ANNOT_POPUP) and (note := _entry(annotation, b"Contents")):
                yield f"[note] {note}"
        finally:
            raw.FPDFPage_CloseAnnot(annotation)


def _field(form: Any, annotation: Any, layer: Any) -> str:
    name, value, label = _entry(annotation, b"T"), _entry(annotation, b"V"), _entry(annotation, b"TU")
    kind = raw.FPDFAnnot_GetFormFieldType(form, annotation) if form else -1
    if kind >= 0:  # else the document does not list it among its fields
        name = _string(raw.FPDFAnnot_GetFormFieldName, form, annotation)
        value = _string(raw.FPDFAnnot_GetFormFieldValue, form, annotation)
        label = _string(raw.FPDFAnnot_GetFormFieldAlternateName, form, annotation)
    is_box = kind in (raw.FPDF_FORMFIELD_CHECKBOX, raw.FPDF_FORMFIELD_RADIOBUTTON)
    if is_box:
        if raw.FPDFAnnot_IsChecked(form, annotation):
            choice = _string(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation)
            value = f"checked ({choice})" if choice else "checked"
        else:
            value = "not checked" if kind == raw.FPDF_FORMFIELD_CHECKBOX else ""
    elif kind in (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX):
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = [each for each in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, each)]
        value = ", ".join(_string(raw.FPDFAnnot_GetOptionLabel, form, annotation, each) for each in chosen) or value
    if not value:
        return ""
    label = label or _text_beside(annotation, layer, is_box=is_box)
    return f"{name} ({label}): {value}" if label and label.lower() != name.lower() else f"{name}: {value}"


def _text_beside(annotation: Any, layer: Any, *, is_box: bool) -> str:
    """A field's name is often like f1_07, and what it means is printed next to it."""
    box = raw.FS_RECTF()
    raw.FPDFAnnot_GetRect(annotation, box)
    (left, right), (bottom, top) = sorted((box.left, box.right)), sorted((box.bottom, box.top))
    sides = {
        "right of": (left - 150, bottom + 2, left, top - 2),
        "below": (left, top, right, top + 10),
    }
    if is_box:
        sides = {"left of": (right, bottom + 2, right + 100, top - 2)} | sides
    for side, bounds in sides.items():
        if words := " ".join(layer.get_text_bounded(*bounds).split()).strip(" .:_"):
            return f'{side} "{words[:80]}"'
    return ""


def _entry(annotation: Any, key: bytes) -> str:
    return _string(raw.FPDFAnnot_GetStringValue, annotation, key)


def _string(getter: Callable[..., int], *arguments: Any) -> str:
    size = getter(*arguments, None, 0)
    buffer = ctypes.create_string_buffer(max(size, 2))
    getter(*arguments, ctypes.cast(buffer, ctypes.POINTER(raw.FPDF_WCHAR)), size)
    return re.sub(r"\r\n?", "\n", buffer.raw[:-2].decode("utf-16-le", "replace")).strip()
