import base64
import datetime
import io
import random
import re
import zipfile

import docx
import pytest
from agent_core import Agent, AgentError, DocumentPart, DocumentReader, ToolError, hookimpl
from agent_core.testing import ScriptedProvider
from agent_plugin_documents import DocumentFormat
from agent_plugin_documents.service import Documents
from PIL import Image

from tests.core.kit.helpers import make_pdf
from tests.plugins.documents import samples


@pytest.fixture(scope="module")
def reader():
    yield (documents := Documents([], 60, 1024))
    documents.close()


@pytest.fixture
def text(reader):
    return lambda name, content: "\n".join(part.shown for part in reader.read(name, content))


def test_a_word_file_keeps_all_its_text(text):
    found = text("a.docx", samples.word())
    assert r"Pay ¼, which is $\frac{1}{4}$, on 10³ kg.[^1]" in found and "Struck" not in found
    for expected in ("# Policy", "| Tea | 3 |", "[^1]: Otters are", "Header: Heron Ltd", "Comment by Ann: Too much?"):
        assert expected in found
    assert found.count("Boxed badger") == 1


def test_the_main_part_of_a_word_file_may_have_any_name(text):
    parts = {
        name.replace("document.xml", "document2.xml"): content.replace(b"word/document.xml", b"word/document2.xml")
        for name, content in samples.unzipped(samples.word()).items()
    }
    assert text("a.docx", samples.zipped(parts)) == text("a.docx", samples.word())


def test_a_list_counts_on_as_word_does(text):
    document = docx.Document()
    numbering = document.part.numbering_part.element
    shared = numbering.num_having_numId(document.styles["List Number"].element.pPr.numPr.numId.val).abstractNumId.val
    for words in ("First", "Second"):
        numbers = document.add_paragraph(words)._p.get_or_add_pPr().get_or_add_numPr()
        numbers.get_or_add_numId().val = numbering.add_num(shared).numId
    assert text("a.docx", samples.saved(document.save)) == "1. First\n2. Second"


def test_slides_are_numbered_with_their_notes_and_charts(reader):
    first, blank, last = reader.read("a.pptx", samples.slides())
    assert first.shown == "[slide 1]\nGrouped gecko\n> Speak slowly"
    assert blank.shown == "[slide 2, hidden]"
    assert (
        (last.unit, last.number) == ("slide", 3) and last.text.startswith("## Sales") and "| East | 1.5 |" in last.text
    )


@pytest.mark.parametrize("make", [samples.xlsx, samples.xls, samples.ods])
def test_workbooks_give_each_row_its_number_and_each_number_its_unit(text, make):
    day = (datetime.date(2026, 1, 2), "yyyy-mm-dd")
    rows = [[], [None, "a|b", 3], [], [None, (1234.567, "[$USD] #,##0.00"), (0.07, "0%"), day, 0.1 + 0.2]]
    assert text(f"a.{make.__name__}", make({"Q1": rows, "Q2": [["x"]]})).split("\n") == [
        '[sheet "Q1"]',
        r"row 2:  | a\|b | 3",
        "row 4:  | 1234.567 USD | 7% | 2026-01-02 | 0.3",
        '[sheet "Q2"]',
        "row 1: x",
    ]


def test_a_formula_without_a_result_is_shown(text):
    parts = samples.unzipped(samples.xlsx({"S": [[1], ["=A1*2"]], "Old": [[(7, "00000")]]}, hidden=["Old"]))
    parts["xl/worksheets/sheet1.xml"] = parts["xl/worksheets/sheet1.xml"].replace(b"<v>0</v>", b"<v/>")
    found = text("a.xlsx", samples.zipped(parts))
    assert found.endswith('row 2: =A1*2 (not calculated)\n[sheet "Old", hidden]\nrow 1: 00007')


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        (["the reim-", "bursement is"], "the reimbursement is"),
        (["a well-", "known fact"], "a well-known fact"),
        (["state-of-", "the-art"], "state-of-the-art"),
        (["co-op, co-", "op"], "co-op, co-op"),
        (["Smith-", "Jones"], "Smith-Jones"),
    ],
)
def test_hyphenation_is_undone_and_hyphens_stay(text, lines, expected):
    assert text("a.pdf", samples.pdf(" ".join(f"({line}) Tj T*" for line in lines))) == f"[page 1]\n{expected}"


def test_an_exponent_in_a_pdf_is_not_a_digit(text):
    assert text("a.pdf", samples.pdf("(103 of 10) Tj /F1 8 Tf 4 Ts (3) Tj")).endswith("103 of 10³")


def test_a_filled_form_keeps_its_values(text):
    box = "/Subtype /Widget /FT /Btn /Rect [300 100 310 110] /AP << /N << /Yes 4 0 R >> >>"
    form = samples.pdf(
        "(Surname:) Tj",
        "/Subtype /Widget /FT /Tx /T (f1) /V (Lovelace) /Rect [110 695 200 712]",
        f"{box} /T (agree) /V /Yes /AS /Yes",
        f"{box} /T (post) /V /Off /AS /Off",
        "/Subtype /Widget /FT /Ch /Ff 131072 /T (land) /V (de) /Opt [[(de) (Germany)]] /Rect [0 0 9 9]",
        "/Subtype /FreeText /Contents (Paid in cash) /Rect [0 0 9 9]",
    )
    assert text("a.pdf", form).split("\n")[2:] == [
        '[form field] f1 (right of "Surname"): Lovelace',
        "[form field] agree: checked (Yes)",
        "[form field] post: not checked",
        "[form field] land: Germany",
        "[note] Paid in cash",
    ]


def test_a_scan_is_named_and_can_be_drawn(reader):
    (page,) = reader.read("a.pdf", samples.scan())
    assert page.is_scan and "unreadable" in page.heading
    assert Image.open(io.BytesIO(base64.b64decode(reader.picture("a.pdf", samples.scan(), page).data))).format == "JPEG"
    assert not any(page.is_scan for page in reader.read("a.pdf", make_pdf("Words", "")))


def test_the_content_decides_the_format(reader, text):
    for content in (samples.word(), samples.slides(), samples.xlsx({"S": [[1]]}), make_pdf("Words")):
        assert reader.recognizes("", content)
        assert text("", content) == text("misnamed.DOCX", content)
    assert not reader.recognizes("export.xls", b"name\tvalue\n")
    assert not reader.recognizes("a.zip", samples.word())


def _bomb():
    with zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(60 << 20))
    return out.getvalue()


def _far_corners():
    parts = samples.unzipped(samples.xlsx({"S": [[1], [2]]}))
    sheet = "xl/worksheets/sheet1.xml"
    return samples.zipped(parts | {sheet: parts[sheet].replace(b'r="2"', b'r="1048576"').replace(b"A2", b"XFD1048576")})


_LOCK = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<01> <01>]"


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.pdf", lambda: b"%PDF-1.4 and no more", "damaged"),
        ("a.pdf", lambda: samples.pdf("", trailer=_LOCK), "encrypted"),
        ("a.docx", lambda: samples.word()[:5000], "damaged"),
        ("a.docx", lambda: b"", "empty"),
        ("a.xlsx", lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage\0".encode("utf-16-le"), "encrypted"),
        ("a.pptx", lambda: samples.zipped({"a.txt": "a"}), "damaged"),
        ("a.ipynb", lambda: b'{"cells": [', "JSON is damaged"),
        ("a.docx", _bomb, "would expand to 60 MiB"),
        ("a.xlsx", _far_corners, "memory|cells"),
        ("a.pdf", lambda: bytes(Documents.largest + 1), "larger than 200 MiB"),
    ],
)
def test_a_bad_document_is_refused_with_its_cause(reader, text, name, make, cause):
    with pytest.raises(ToolError, match=f"^Cannot read {name}: .*({cause})"):
        reader.read(name, make())
    assert text("next.pdf", make_pdf(cause)) == f"[page 1]\n{cause}"


def test_random_damage_gives_text_or_a_refusal(reader):
    pick = random.Random(1)
    for name, whole in {"a.xls": samples.xls({"S": [[1, "a"]]}), "a.pdf": make_pdf("Words")}.items():
        for _ in range(6):
            content = bytearray(whole)
            for place in pick.sample(range(8, len(whole)), 12):
                content[place] = pick.randrange(256)
            try:
                assert all(isinstance(part.text, str) for part in reader.read(name, bytes(content)))
            except ToolError as error:
                assert re.match(f"Cannot read {name}: it ", str(error))


async def test_the_time_limit_is_a_setting():
    async with Agent(plugins=["documents"], documents_timeout=0.001) as agent:
        with pytest.raises(ToolError, match="raise documents_timeout"):
            agent.service(DocumentReader).read("a.pdf", make_pdf("Words"))


async def test_a_plugin_adds_a_format(agent_workspace):
    class Letters:
        @hookimpl(optionalhook=True)
        def register_document_formats(self):
            return [DocumentFormat((".ltr",), lambda content: [DocumentPart("letter", 1, content[::-1].decode())])]

    (agent_workspace / "a.LTR").write_bytes(b"olleh")
    (agent_workspace / "b.ltr").write_bytes(b"\xff")
    model = ScriptedProvider(["ok"])
    async with Agent(model, plugins=["documents", Letters()]) as agent, agent.session() as session:
        await session.submit("Read @a.LTR")
        with pytest.raises(AgentError, match="its plugin failed with UnicodeDecodeError"):
            await session.submit("Read @b.ltr")
    assert model.requests[0].messages[-1].text.endswith('<file path="a.LTR">\nhello\n</file>')
