"""Documents made by the libraries that people make them with."""

import datetime
import io
import json
import zipfile

import docx
import pptx
import xlsxwriter
import xlwt
from docx.oxml import parse_xml
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE

_WORD = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
_FRACTION = (
    '<m:oMath xmlns:m="http://schemas.openxmlformats.org/officeDocument/2006/math"><m:f>'
    "<m:num><m:r><m:t>1</m:t></m:r></m:num><m:den><m:r><m:t>4</m:t></m:r></m:den></m:f></m:oMath>"
)
_TEXT_BOX = (
    f'<w:r {_WORD} xmlns:v="urn:schemas-microsoft-com:vml"><w:pict><v:shape><v:textbox><w:txbxContent>'
    "<w:p><w:r><w:t>Boxed badger</w:t></w:r></w:p></w:txbxContent></v:textbox></v:shape></w:pict></w:r>"
)
_LINK = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def saved(save):
    save(out := io.BytesIO())
    return out.getvalue()


def unzipped(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(parts):
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return out.getvalue()


def word():
    document = docx.Document()
    document.sections[0].header.paragraphs[0].text = "Heron Ltd"
    document.add_heading("Policy")
    paragraph = document.add_paragraph("Pay ¼, which is ")
    paragraph._p.append(parse_xml(_FRACTION))
    paragraph.add_run(", on 10")
    paragraph.add_run("3").font.superscript = True
    document.add_comment(paragraph.add_run(" kg."), "Too much?", author="Ann")
    paragraph._p.append(parse_xml(f'<w:r {_WORD}><w:footnoteReference w:id="2"/></w:r>'))
    paragraph._p.append(parse_xml(f"<w:del {_WORD}><w:r><w:delText>Struck out</w:delText></w:r></w:del>"))
    document.add_paragraph()._p.append(parse_xml(_TEXT_BOX))
    table = document.add_table(2, 2)
    for cell, text in zip(table._cells, ("Item", "Cost", "Tea", "3"), strict=True):
        cell.text = text
    parts = unzipped(saved(document.save))
    note = '<w:footnote w:id="2"><w:p><w:r><w:t>Otters are exempt.</w:t></w:r></w:p></w:footnote>'
    link = f'<Relationship Id="rId99" Type="{_LINK}/footnotes" Target="footnotes.xml"/></Relationships>'
    links = "word/_rels/document.xml.rels"
    parts[links] = parts[links].replace(b"</Relationships>", link.encode())
    return zipped(parts | {"word/footnotes.xml": f"<w:footnotes {_WORD}>{note}</w:footnotes>"})


def slides():
    deck = pptx.Presentation()
    first, blank, last = (deck.slides.add_slide(deck.slide_layouts[layout]) for layout in (6, 6, 5))
    first.shapes.add_group_shape().shapes.add_textbox(0, 0, 9, 9).text_frame.text = "Grouped gecko"
    first.notes_slide.notes_text_frame.text = "Speak slowly"
    blank._element.set("show", "0")
    last.shapes.title.text = "Sales"
    data = CategoryChartData()
    data.categories = ["East", "West"]
    data.add_series("Q1", (1.5, 2))
    last.shapes.add_chart(XL_CHART_TYPE.PIE, 0, 0, 9, 9, data)
    return saved(deck.save)


def xlsx(sheets, hidden=()):
    """Rows by sheet. A cell may be a value with its number format."""
    with xlsxwriter.Workbook(out := io.BytesIO(), {"in_memory": True}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            if name in hidden:
                sheet.hide()
            for row, column, value, code in _cells(rows):
                sheet.write(row, column, value, book.add_format({"num_format": code}) if code else None)
    return out.getvalue()


def xls(sheets):
    book = xlwt.Workbook()
    for name, rows in sheets.items():
        sheet = book.add_sheet(name)
        for row, column, value, code in _cells(rows):
            sheet.write(row, column, value, xlwt.easyxf(num_format_str=code) if code else xlwt.Style.default_style)
    return saved(book.save)


def ods(sheets):
    def cell(value):
        value, code = value if isinstance(value, tuple) else (value, "")
        if value is None:
            return "<table:table-cell/>"
        if isinstance(value, str):
            about = 'office:value-type="string"'
        elif isinstance(value, datetime.date):
            about = f'office:value-type="date" office:date-value="{value}"'
        else:
            kind = "percentage" if "%" in code else f'currency" office:currency="{code[2:5]}' if code else "float"
            about = f'office:value-type="{kind}" office:value="{value}"'
        return f"<table:table-cell {about}><text:p>{value}</text:p></table:table-cell>"

    tables = "".join(
        f'<table:table table:name="{name}">'
        + "".join(f"<table:table-row>{''.join(map(cell, row or [None]))}</table:table-row>" for row in rows)
        + "</table:table>"
        for name, rows in sheets.items()
    )
    spaces = " ".join(f'xmlns:{n}="urn:oasis:names:tc:opendocument:xmlns:{n}:1.0"' for n in ("office", "table", "text"))
    body = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "content.xml": f"<office:document-content {spaces}>{body}</office:document-content>",
            "META-INF/manifest.xml": "<manifest/>",
        }
    )


def _cells(rows):
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if cell is not None:
                yield row, column, *(cell if isinstance(cell, tuple) else (cell, ""))


def pdf(drawing, *annotations, trailer=""):
    """One page. `drawing` follows the choice of a font, and the widgets among `annotations` are the form's fields."""
    listed = " ".join(f"{6 + number} 0 R" for number in range(len(annotations)))
    stream = f"BT /F1 12 Tf 14 TL 50 700 Td {drawing} ET"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [{listed}] >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Annots [{listed}]"
        " /Resources << /Font << /F1 5 0 R >> >> >>",
        f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
        *(f"<< /Type /Annot {each} >>" for each in annotations),
    ]
    body = "".join(f"{number} 0 obj\n{each}\nendobj\n" for number, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {trailer} >>\n%%EOF\n".encode()


def scan(pages=1):
    first, *rest = (Image.new("L", (85, 110), 20 * number) for number in range(pages))
    return saved(lambda out: first.save(out, "PDF", save_all=True, append_images=rest))


def notebook(*sources, **dumping):
    printed = [{"name": "stdout", "output_type": "stream", "text": ["printed\n"]}]
    cells = [
        {"cell_type": "code", "execution_count": 1, "id": f"c{number}", "metadata": {"tags": ["kept"]}}
        | {"outputs": printed, "source": source.splitlines(keepends=True)}
        for number, source in enumerate(sources)
    ]
    whole = {"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 5}
    return json.dumps(whole, ensure_ascii=False, **dumping).encode()
