import asyncio
from pathlib import Path

import pytest
from agent_core import Agent, ArtifactStore, ToolError
from agent_core.testing import call


@pytest.fixture
def agent():
    return Agent(plugins=["artifacts"])


async def test_versions_count_from_zero_even_when_saves_race(agent):
    async with agent.session() as session:
        store = session.service(ArtifactStore)
        versions = await asyncio.gather(*(store.save(session, "a.csv", b"%d" % n) for n in range(20)))
        assert sorted(versions) == list(range(20))
        assert await store.load(session, "a.csv", versions[3]) == (b"3", "text/csv")
        assert (await store.load(session, "a.csv"))[0] == b"%d" % versions.index(19)
        with pytest.raises(ToolError, match="versions 0 to 19"):
            await store.load(session, "a.csv", 10**30)
        with pytest.raises(ToolError, match=r"Did you mean a\.csv"):
            await store.load(session, "b.csv")


async def test_names_belong_to_a_conversation_or_its_user(agent):
    async with agent.session(user="ann") as first, first.child("helper") as child:
        store = first.service(ArtifactStore)
        await store.save(child, "draft", b"")
        await store.save(first, "user:profile", b"")
        assert await store.names(first) == ["draft", "user:profile"]
    async with agent.session(user="ann") as second, agent.session(first.id, user="bob") as stranger:
        assert (await store.names(second), await store.names(stranger)) == (["user:profile"], [])


async def test_tools_save_page_and_attach(agent):
    Path("plot.png").write_bytes(b"\x89PNG\r\n\x1a\n\0")
    async with agent.session() as session:
        await session.call_tool("artifact_save", {"name": "plot.png", "path": "plot.png"})
        await session.call_tool("artifact_save", {"name": "long", "content": "é" * 40_000 + "end"})
        assert (await session.call_tool("artifact_list")).text == "long\nplot.png"
        assert (await session.call_tool("artifact_load", {"name": "plot.png"})).attachments[0].media_type == "image/png"
        assert (await session.call_tool("artifact_load", {"name": "long"})).text.endswith("offset=40000]")
        assert (await session.call_tool("artifact_load", {"name": "long", "offset": 40_000})).text == "end"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "x", "path": ".env"}, "secrets file"),
        ({"name": "user:x", "content": "hi"}, "needs approval"),
        ({"name": "x"}, "either content or path"),
        ({"name": "x", "path": "."}, "not a file"),
        ({"name": "a\nb", "content": "hi"}, "printable"),
    ],
)
async def test_a_save_that_is_refused_stores_nothing(agent, arguments, message):
    Path(".env").write_text("KEY=1")
    async with agent.session() as session:
        assert message in (await session.call_tool("artifact_save", arguments)).text
        assert await session.service(ArtifactStore).names(session) == []


def test_what_a_model_saves_is_fetched_with_the_command(agent_cli, model_server):
    agent_cli.plugins = ["artifacts"]
    model_server.add(*(call("artifact_save", name="report.md", content=text) for text in ("one", "two")), "Saved.")
    assert agent_cli("-p", "Save a report").stdout == "Saved.\n"
    assert "report.md  1" in agent_cli("artifacts", "list").stdout
    assert agent_cli("artifacts", "get", "report.md", "--version", 0).stdout == "one"
    Path("mine.md").write_text("mine")
    assert agent_cli("artifacts", "get", "report.md", "--to", "mine.md").returncode == 1
    assert Path("mine.md").read_text() == "mine"
    agent_cli("artifacts", "rm", "report.md")
    assert agent_cli("artifacts", "list").stdout == "No artifacts.\n"
