import asyncio
import os
import sys
from pathlib import Path

import pytest
from agent_core import Agent, MemoryStore, pause_for_approval
from agent_core.testing import ScriptedProvider, call

F = Path("f")


@pytest.fixture
def edited(use):
    async def edit(content, old, new, **options):
        F.write_bytes(content)
        result = await use("edit", path="f", old_string=old, new_string=new, **options)
        if result.is_error:
            assert F.read_bytes() == content
            return result.text
        return F.read_bytes()

    return edit


def agent(*script, **options):
    return Agent(ScriptedProvider(script), plugins=["builtin_tools"], **options)


async def test_write_creates_folders_and_reports_a_diff(use):
    result = await use("write", path="a/b.txt", content="one\n")
    assert Path("a/b.txt").read_bytes() == b"one\n"
    assert result.details["diff"] == "--- a/a/b.txt\n+++ b/a/b.txt\n@@ -0,0 +1 @@\n+one\n"
    assert "folder" in (await use("write", path="a", content="")).text


async def test_a_match_must_be_unique_unless_all_are_replaced(edited):
    assert "lines 1, 3" in await edited(b"x\ny\nx\n", "x", "z")
    assert "more than one" in await edited(b"aaa", "aa", "b")
    assert await edited(b"x\ny\nx\n", "x", r"\1", replace_all=True) == b"\\1\ny\n\\1\n"


async def test_line_endings(edited):
    assert await edited(b"a\r\nb\r\nc\nd\r\n", "a\nb", "a\nnew\nB") == b"a\r\nnew\r\nB\r\nc\nd\r\n"


async def test_mixed_endings_inside_the_match_survive(edited):
    assert await edited(b"a\r\nb\nc\r\nd", "a\nb\nc\nd", "A\nb\nc\nD") == b"A\r\nb\nc\r\nD"


@pytest.mark.parametrize("codec", ["cp1252", "utf-8-sig", "utf-16", "utf-32"])
async def test_an_edit_keeps_the_encoding(edited, codec):
    assert await edited("café = 1\n".encode(codec), "= 1", "= 2") == "café = 2\n".encode(codec)


async def test_other_text_needs_the_encoding(edited, use):
    assert "only ASCII" in await edited("café x".encode("cp1252"), "x", "é")
    await use("read", path="f", encoding="cp1252")
    assert "has no '中'" in await edited("café x".encode("cp1252"), "x", "中")
    assert await edited("café x".encode("cp1252"), "café", "thé") == "thé x".encode("cp1252")


@pytest.mark.parametrize("codec", ["utf-8-sig", "utf-16"])
async def test_overwriting_keeps_the_bom_and_endings(use, codec):
    F.write_bytes("old\r\n".encode(codec))
    await use("write", path="f", content="né\nw\n")
    assert F.read_bytes() == "né\r\nw\r\n".encode(codec)


async def test_spaces_for_tabs(edited):
    result = await edited(b"def f():\n\tif a:\n\t\tb()\n", "    if a:\n        b()", "    if a:\n        c()\n    d()")
    assert result == b"def f():\n\tif a:\n\t\tc()\n\td()\n"


async def test_another_depth_shows_the_nearest_lines(edited):
    assert "2\t\tif a:\n3\t\t\tb()" in await edited(b"def f():\n\tif a:\n\t\tb()\n", "if a:\nb()", "if a:\nc()")
    assert "1\ttotal = price" in await edited(b"total = price\n", "totl = price", "x")


async def test_loose_matching_stays_in_its_span(use):
    F.write_bytes("a — b  \nsay “hi”  \nx = 1\nit’s\n".encode())
    result = await use("edit", path="f", old_string='say "hi"\nx = 1', new_string='say "hi"\nx = 2')
    assert F.read_bytes() == "a — b  \nsay “hi”  \nx = 2\nit’s\n".encode()
    assert result.details["diff"].endswith(" a — b  \n say “hi”  \n-x = 1\n+x = 2\n it’s\n")


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")
async def test_links_and_modes(use):
    F.write_text("echo a")
    F.chmod(0o755)
    Path("soft").symlink_to("f")
    os.link("f", "hard")
    await use("edit", path="soft", old_string="a", new_string="b")
    assert Path("soft").is_symlink() and Path("hard").read_text() == "echo b" and F.stat().st_mode & 0o777 == 0o755


CHANGES = [call("write", path="f", content="x = 2\n"), call("edit", path="f", old_string="x = 1", new_string="x = 2")]


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("reading", [[], [call("read", path="f")]])
async def test_a_save_during_approval_wins(agent_workspace, reading, change):
    F.write_text("x = 1\n")

    def approve(request):
        assert "-x = 1\n+x = 2" in request.preview
        F.write_text("x = 10\n")
        return True

    async with agent(*reading, change, "ok", approver=approve).session() as session:
        await session.run("go")
        assert "has changed since" in session.messages[-2].text and F.read_text() == "x = 10\n"


async def test_holds_across_a_pause_into_another_agent(agent_workspace):
    store = MemoryStore()
    paused = await agent(CHANGES[0], approver=pause_for_approval, store=store).run("go")
    F.write_text("mine")
    async with agent("ok", store=store).session(paused.session_id) as session:
        await session.resume({paused.pending[0].call_id: True})
    assert F.read_text() == "mine"


async def test_reading_again_clears_a_stale_file(agent_workspace):
    F.write_text("x = 1\n")

    def user_saves(request):
        F.write_text("x = 1\nmine\n")
        return CHANGES[0]

    async with agent(
        call("read", path="f"), user_saves, call("read", path="f"), CHANGES[1], "ok", mode="edits"
    ).session() as session:
        await session.run("go")
        assert [m.is_error for m in session.messages if m.role == "tool"] == [False, True, False, False]
    assert F.read_text() == "x = 2\nmine\n"


async def test_edits_to_one_file_all_land(use):
    F.write_text("a b c d")
    edits = [
        call("edit", path=path, old_string=old, new_string=old.upper()) for path, old in (("f", "a"), ("./f", "b"))
    ]
    await agent(edits, "ok", mode="edits").run("go")
    await asyncio.gather(*(use("edit", path="f", old_string=old, new_string=old.upper()) for old in "cd"))
    assert F.read_text() == "A B C D"


async def test_a_masked_secret_is_never_written_back(agent_workspace):
    F.write_text("key = sk-0123456789abcdefghij\n")
    async with agent(mode="edits", api_key="sk-0123456789abcdefghij").session() as session:
        shown = (await session.call_tool("read", {"path": "f"})).text
        assert "sk-" not in shown
        assert (await session.call_tool("write", {"path": "f", "content": shown})).is_error
    assert F.read_text() == "key = sk-0123456789abcdefghij\n"


async def test_a_binary_file_is_left_alone(edited):
    assert "binary" in await edited(b"a\0b", "a", "c")


def test_through_the_command(agent_cli, model_server):
    agent_cli.plugins = ["builtin_tools"]
    F.write_text("x = 1\n")
    model_server.add(CHANGES[1], "refused", CHANGES[1], "done")
    assert "--allow-permission" in agent_cli("-p", "go").stderr and F.read_text() == "x = 1\n"
    assert agent_cli("-p", "go", "--allow-permission", "tool.edit").stdout == "done\n" and F.read_text() == "x = 2\n"


@pytest.mark.parametrize("path", [".env", "../outside"])
async def test_a_failed_edit_quotes_nothing_before_approval(agent_workspace, path):
    Path(path).write_text("PASSWORD=hunter2\n")
    async with agent(approver=lambda request: False).session() as session:
        result = await session.call_tool("edit", {"path": path, "old_string": "PASSWORD=x", "new_string": "y"})
    assert result.outcome == "refused" and "hunter2" not in result.text


async def test_the_diff_of_a_sweeping_edit_counts_only_changed_lines(use):
    F.write_text("".join(f"v{n} = old\nk{n}\n" for n in range(5000)))
    result = await use("edit", path="f", old_string="old", new_string="new", replace_all=True)
    assert result.details["summary"] == "+5000 -5000" and " k99\n-v100 = old\n+v100 = new\n" in result.details["diff"]


@pytest.mark.parametrize(("limit", "copied"), [(None, True), (1, True), (0, False)])
async def test_overwriting_what_was_not_read_keeps_a_copy(use, limit, copied):
    F.write_bytes(b"one\ntwo\n")
    if limit is not None:
        await use("read", path="f", limit=limit)
    copy = (await use("write", path="f", content="new\n")).text.partition(" from ")[2]
    assert bool(copy) == copied
    assert not copied or (await use("read", path=copy)).text == "1\tone\n2\ttwo"


async def test_no_readable_copy_is_made_of_a_denied_file(agent_workspace, agent_home):
    F.write_text("private")
    async with agent(mode="edits", disallowed_tools=["read(f)"]).session() as session:
        assert not (await session.call_tool("write", {"path": "f", "content": "new"})).is_error
    assert not (agent_home / ".cache/agent/spill").exists()
