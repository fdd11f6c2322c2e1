import pytest
from agent_core import Agent
from agent_core.testing import ScriptedProvider, call


@pytest.fixture
def folder(workspace):
    (folder := workspace / ".agent/notes").mkdir(parents=True)
    return folder


async def prompt():
    model = ScriptedProvider(["ok"])
    await Agent(model, plugins=["notes"]).run("go")
    return model.requests[0].system


def test_a_note_reaches_the_next_conversation(agent_cli, model_server):
    agent_cli.plugins = ["notes"]
    model_server.add(call("create_note", name="api auth", content="JWT with RS256"), "saved", "ok")
    agent_cli("-p", "remember")
    agent_cli("-p", "hello")
    assert "JWT with RS256" in model_server.requests[-1].body["messages"][0]["content"]
    assert "api auth" in agent_cli("-p", "/notes list").stdout
    assert agent_cli("-p", "/notes view API Auth").stdout == "JWT with RS256\n"


async def test_update_keeps_front_matter_and_create_never_overwrites(folder):
    (folder / "Style.MD").write_bytes(b"\xef\xbb\xbf---\r\nowner: docs\r\n---\r\nTabs.\r\n")
    assert "Project note Style:\nTabs." in await prompt()
    async with Agent(plugins=["notes"]).session() as session:
        assert "exists" in (await session.call_tool("create_note", {"name": "style", "content": "x"})).text
        await session.call_tool("update_note", {"name": "style", "content": "Spaces."})
        assert (folder / "Style.MD").read_text() == "---\nowner: docs\n---\n\nSpaces.\n"
        await session.call_tool("delete_note", {"name": "style.md"})
    assert not list(folder.iterdir())


async def test_names_and_links_cannot_leave_the_folder(folder, agent_home):
    (outside := agent_home / "private.md").write_text("private words")
    (folder / "link.md").symlink_to(outside)
    assert "private words" not in await prompt()
    async with Agent(plugins=["notes"], mode="auto").session() as session:
        for tool, name in (("create_note", "../../x"), ("update_note", "link")):
            assert (await session.call_tool(tool, {"name": name, "content": "x"})).is_error
        session.restrict(read_only=True)
        assert "read-only" in (await session.call_tool("create_note", {"name": "new", "content": "x"})).text
    assert outside.read_text() == "private words"


async def test_notes_past_the_budget_are_only_named(folder):
    for number in range(10):
        (folder / f"n{number}.md").write_text("x" * 10_000)
    text = await prompt()
    assert len(text) < 24_000 and all(f"n{number}" in text for number in range(10))
