import base64
import os
import sys
from pathlib import Path

import pytest
from agent_core import Agent

from tests.core.kit.helpers import make_pdf

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs links and pipes")
PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)


async def test_pages(use):
    Path("f").write_text("".join(f"row {n}\n" for n in range(1, 2501)))
    first = (await use("read", path="f")).text
    assert first.startswith("1\trow 1\n") and first.endswith(
        "2000\trow 2000\n[There is more. Continue with offset=2001.]"
    )
    assert (await use("read", path="f", offset=2499, limit=2)).text == "2499\trow 2499\n2500\trow 2500"
    assert "ends at line 2500" in (await use("read", path="f", offset=2501)).text


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
async def test_files_as_people_save_them(use, codec, newline):
    Path("f").write_bytes(f"café{newline}中文{newline}".encode(codec))
    assert (await use("read", path="f")).text == "1\tcafé\n2\t中文"


async def test_another_encoding_is_pointed_out_and_can_be_named(use):
    Path("f").write_bytes("中文".encode("gbk"))
    assert "not utf-8" in (await use("read", path="f")).text
    assert (await use("read", path="f", encoding="GBK")).text == "1\t中文"
    assert "no text encoding" in (await use("read", path="f", encoding="zlib")).text


async def test_a_huge_line_is_cut_and_a_page_is_bounded(use):
    Path("f").write_text("x" * 33_000_000 + "\n" + ("y" * 1999 + "\n") * 100)
    text = (await use("read", path="f")).text
    assert text.startswith("1\t" + "x" * 2000 + " [line cut; continue with offset=1 column=2001]\n2\ty")
    assert len(text) < 91_000 and "Continue with offset=" in text


async def test_a_long_line_can_be_read_to_its_end(use):
    Path("f").write_text("a" * 2000 + "b" * 30_000 + "the end")
    part = (await use("read", path="f", column=2001)).text
    assert part == "1\t" + "b" * 30_000 + " [line cut; continue with offset=1 column=32001]"
    assert (await use("read", path="f", offset=1, column=32001)).text == "1\tthe end"


@posix
async def test_a_looping_link_does_not_fail_a_listing(use):
    Path("loop").symlink_to("loop")
    assert (await use("read", path=".")).text == "1\tloop [broken link]"


async def test_images_pdfs_and_folders(use):
    Path("shot.png").write_bytes(PNG)
    Path("doc.pdf").write_bytes(make_pdf("Opening", ""))
    Path("sub").mkdir()
    [image] = (await use("read", path="shot.png")).attachments
    assert (image.media_type, base64.b64decode(image.data)) == ("image/png", PNG)
    assert (await use("read", path="doc.pdf")).text.startswith("1\t[page 1]\n2\tOpening\n3\t[page 2]")
    assert (await use("read", path=".")).text == "1\tdoc.pdf\n2\tshot.png\n3\tsub/"


@posix
async def test_what_cannot_be_read_is_explained(use):
    Path("a.bin").write_bytes(b"\x7fELF\0\0")
    Path("empty").touch()
    os.mkfifo("pipe")
    expected = {
        "a.bin": "binary",
        "a.bim": "Did you mean a.bin?",
        "pipe": "pipe",
        "empty": "is empty",
        "empty/x": "Not a dir",
    }
    for path, words in expected.items():
        assert words in (await use("read", path=path)).text


async def test_a_lookalike_name_is_resolved_and_said(use):
    Path("Shot 9.41\u202fAM.txt").write_text("found")
    text = (await use("read", path="Shot 9.41 AM.txt")).text
    assert text.endswith("1\tfound") and "\\u202f" in text
    Path("Shot 9.41\u00a0AM.txt").write_text("another")
    assert (await use("read", path="Shot 9.41 AM.txt")).is_error


async def test_the_gate_judges_the_file_that_is_really_read(agent_workspace):
    Path("pay\u202fslip.txt").write_text("private")
    async with Agent(plugins=["builtin_tools"], disallowed_tools=["read(pay\u202fslip.txt)"]).session() as session:
        assert (await session.call_tool("read", {"path": "pay slip.txt"})).outcome == "refused"


@posix
async def test_path_aliases(use, agent_workspace):
    sibling = Path(f"{agent_workspace}-old")
    sibling.mkdir()
    (sibling / "f").write_text("outside")
    Path("link").symlink_to(sibling)
    for path in ("link/f", f"{sibling}/f", "../project-old/f"):
        for result in (
            await use("read", path=path),
            await use("write", path=path, content="x"),
            await use("grep", pattern="out", path=path),
        ):
            assert result.outcome == "refused"
    assert (await use("grep", pattern="outside")).text.startswith("No matches found.")


@pytest.mark.parametrize(("lines", "shown"), [([2, 2], "2\tb"), ([2, -1], "2\tb\n3\tc")])
async def test_a_range_of_lines(use, workspace, lines, shown):
    (workspace / "three").write_text("a\nb\nc\n")
    assert (await use("view", path="three", view_range=lines)).text.partition("\n[")[0] == shown
