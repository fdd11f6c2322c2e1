import pytest
from agent_core._base.errors import ToolError
from agent_core.kit.pdf import pdf_pages

from tests.core.kit.helpers import make_pdf


def test_pages_from_bytes_and_from_a_file(tmp_path):
    data = make_pdf("First page", "", "Third page")
    (tmp_path / "a.pdf").write_bytes(data)
    assert list(pdf_pages(data)) == list(pdf_pages(tmp_path / "a.pdf")) == ["First page", "", "Third page"]


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "broken.pdf").write_bytes(b"%PDF-1.4 and no more")
    with pytest.raises(ToolError, match=r"broken\.pdf"):
        list(pdf_pages(tmp_path / "broken.pdf"))
