"""OpenDocument, rich text, books and binary workbooks, in the shapes that their usual programs write."""

import struct

import pytest
from agent_plugin_documents.service import Documents

from tests.plugins.documents.samples import zipped

_SPACES = " ".join(
    f'xmlns:{prefix}="urn:oasis:names:tc:opendocument:xmlns:{prefix.replace("draw", "drawing")}:1.0"'
    for prefix in ("office", "text", "style", "table", "draw", "presentation", "chart")
)
_SPACES += ' xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:xlink="http://www.w3.org/1999/xlink"'
_STYLES = (
    '<office:automatic-styles><style:style style:name="up" style:family="text">'
    '<style:text-properties style:text-position="super 58%"/></style:style>'
    '<style:style style:name="off" style:family="drawing-page">'
    '<style:drawing-page-properties presentation:visibility="hidden"/></style:style></office:automatic-styles>'
)
_MILLION = '10<text:span text:style-name="up">6</text:span>'
_COMMENT = "<office:annotation><dc:creator>Al</dc:creator><text:p>Sure?</text:p></office:annotation>"
_CHART = '<draw:frame><draw:object xlink:href="./Object 1"/></draw:frame>'


@pytest.fixture(scope="module")
def text():
    reader = Documents([], 60, 1024)
    yield lambda name, content: "\n".join(part.shown for part in reader.read(name, content))
    reader.close()


def open_document(kind, body):
    def content(kind, body):
        inside = f"{_STYLES}<office:body><office:{kind}>{body}</office:{kind}></office:body>"
        return f"<office:document-content {_SPACES}>{inside}</office:document-content>"

    cells = "".join(f"<table:table-cell><text:p>{each}</text:p></table:table-cell>" for each in ("East", "1.5"))
    chart = f"<chart:chart><table:table><table:table-row>{cells}</table:table-row></table:table></chart:chart>"
    header = "<style:master-page><style:header><text:p>Heron<text:s/>Ltd</text:p></style:header></style:master-page>"
    return zipped(
        {
            "mimetype": f"application/vnd.oasis.opendocument.{kind}",
            "content.xml": content(kind, body),
            "styles.xml": f"<office:document-styles {_SPACES}>{header}</office:document-styles>",
            "Object 1/content.xml": content("chart", chart),
        }
    )


def test_an_odt_file_keeps_its_figures_apart(text):
    shape = "<draw:custom-shape><text:p>7</text:p></draw:custom-shape>"
    found = text("a.odt", open_document("text", f"<text:p>{_MILLION} or 5{_COMMENT}0, 3{shape}4{_CHART}</text:p>"))
    for expected in ("10⁶ or 50, 3 7 4", "| East | 1.5 |", "Header: Heron Ltd", "Comment by Al: Sure?"):
        assert expected in found


def test_an_odp_file_is_read_by_slide(text):
    def frame(words, role="outline"):
        box = f"<draw:text-box><text:p>{words}</text:p></draw:text-box>"
        return f'<draw:frame presentation:class="{role}">{box}</draw:frame>'

    pages = (
        f"<draw:page>{frame(_MILLION)}{_COMMENT}</draw:page><draw:page/>"
        f'<draw:page draw:style-name="off">{_CHART}{frame("Sales", "title")}</draw:page>'
    )
    found = text("a.odp", open_document("presentation", pages))
    assert found.startswith("[slide 1]\n10⁶\nComment by Al: Sure?\n[slide 2]\n[slide 3, hidden]\nSales\n")
    assert "| East | 1.5 |" in found


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"10{\super 6} and H\sub 2\nosupersub O, 1{\super st} 2", "10⁶ and H₂O, 1st 2"),
        (r"Pay {\deleted\revauthdel1 9\'e9\u8364?{\b0 0}}40", "Pay 40"),
        (r"Pay \deleted 90\deleted0 40\super\plain 1", "Pay 401"),
    ],
)
def test_rich_text_has_its_raised_digits_and_not_its_deletions(text, source, expected):
    assert text("a.rtf", rf"{{\rtf1\ansi {source}\par}}".encode()).splitlines()[1:] == [expected]


def test_a_book_has_its_raised_digits(text):
    listed = '<manifest><item id="a" href="a.xhtml" media-type="application/xhtml+xml"/></manifest>'
    book = {
        "mimetype": "application/epub+zip",
        "META-INF/container.xml": '<container><rootfiles><rootfile full-path="b.opf"/></rootfiles></container>',
        "b.opf": f'<package>{listed}<spine><itemref idref="a"/></spine></package>',
        "a.xhtml": '<html><body><p>10<sup class="x">−6</sup> g of CO<sub>2</sub></p></body></html>',
    }
    assert "10⁻⁶ g of CO₂" in text("a.epub", zipped(book))


def test_a_binary_workbook_keeps_its_currencies(text):
    def record(kind, data=b""):
        return bytes([kind] if kind < 128 else [kind & 127 | 128, kind >> 7]) + bytes([len(data)]) + data

    def string(words):
        return struct.pack("<I", len(words)) + words.encode("utf-16-le")

    formats = record(615, struct.pack("<I", 1)) + record(44, struct.pack("<H", 164) + string('"¥"0')) + record(616)
    styles = b"".join(record(47, struct.pack("<HH12x", 0, code)) for code in (0, 164, 9))
    cells = b"".join(record(5, struct.pack("<IId", place, place, value)) for place, value in enumerate((1, 20, 0.5)))
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships/worksheet"
    link = f'<Relationship Id="r" Type="{kind}" Target="worksheets/sheet1.bin"/>'
    rows = record(145) + record(0, bytes(17)) + cells + record(146) + record(130)
    book = {
        "xl/workbook.bin": record(156, bytes(8) + string("r") + string("Q1")) + record(144) + record(132),
        "xl/_rels/workbook.bin.rels": f"<Relationships>{link}</Relationships>",
        "xl/styles.bin": formats + record(617, struct.pack("<I", 3)) + styles + record(618),
        "xl/worksheets/sheet1.bin": record(129) + record(148, struct.pack("<4I", 0, 0, 0, 2)) + rows,
    }
    book["_rels/.rels"] = (
        f'<Relationships><Relationship Id="m" Type="{kind.replace("worksheet", "officeDocument")}" '
        'Target="xl/workbook.bin"/></Relationships>'
    )
    assert text("a.xlsb", zipped(book)) == '[sheet "Q1"]\nrow 1: 1 | 20 ¥ | 50%'
