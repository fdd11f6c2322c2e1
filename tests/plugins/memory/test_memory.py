import pytest
from agent_core import Agent, ConfigError, ToolError, data_dir
from agent_core.testing import ScriptedProvider, ScriptedUI, call

pytestmark = pytest.mark.usefixtures("agent_workspace")


async def use(tool, arguments=None, *, user="local", **settings):
    async with Agent(plugins=["memory"], **{"mode": "auto"} | settings) as agent, agent.session(user=user) as session:
        return await session.call_tool(tool, arguments)


def test_a_memory_survives_a_restart(agent_cli, model_server):
    agent_cli.plugins = ["memory"]
    model_server.add(call("memory_add", memory="Releases are deployed on Fridays."), "Noted.")
    assert agent_cli("-p", "Remember our release day", "--allow-permission", "tool.memory_*").returncode == 0
    model_server.add(call("memory_search", query="when do we deploy?"), "Friday.")
    assert agent_cli("-p", "When do we deploy?").returncode == 0
    messages = model_server.requests[-1].body["messages"]
    assert "deployed on Fridays" in messages[0]["content"]
    assert "deployed on Fridays" in messages[-1]["content"]
    assert "deployed on Fridays" in agent_cli("-p", "/memory").stdout


async def test_memories_are_kept_apart_by_user_and_project(agent_home):
    (other := agent_home / "other").mkdir()
    await use("memory_add", {"memory": "Tea for this project"})
    await use("memory_add", {"memory": "Tea everywhere", "scope": "user"}, mode="auto")
    assert (await use("memory_search", {"query": "tea"}, cwd=other)).text == "[2] (user, fact) Tea everywhere"
    assert (await use("memory_search", {"query": "tea"}, user="guest")).text == "No memory matches."
    for options in ({"user": "guest"}, {"cwd": other}):
        assert (await use("memory_delete", {"memory_id": 1}, mode="auto", **options)).is_error
    assert (await use("memory_search", {"scope": "project"})).text == "[1] (project, fact) Tea for this project"


@pytest.mark.parametrize("scope", ["project", "user"])
async def test_changing_a_memory_follows_the_mode(scope):
    assert "Refused" in (await use("memory_add", {"memory": "Likes tea", "scope": scope}, mode="ask")).text
    await use("memory_add", {"memory": "Likes tea", "scope": scope})
    assert "Refused" in (await use("memory_update", {"memory_id": 1, "memory": "Likes mud"}, mode="ask")).text
    assert "Refused" in (await use("memory_delete", {"memory_id": 1}, mode="ask")).text
    assert "Likes tea" in (await use("memory_search", mode="ask")).text


async def test_a_session_keeps_its_memories_in_its_own_state_folder(agent_home):
    async with Agent(plugins=["memory"]) as agent, agent.session(state_dir=str(agent_home / "scratch")) as session:
        await session.submit("/memory add Likes tea")
    assert [path.parent.name for path in agent_home.rglob("memory.db")] == ["scratch"]


async def test_update_delete_duplicates_and_types():
    await use("memory_add", {"memory": "Use tabs", "type": "Preference"})
    assert "[1]" in (await use("memory_add", {"memory": "use  TABS"})).text
    assert "Use tabs" in (await use("memory_update", {"memory_id": 1, "memory": "数据库每天备份"})).text
    assert (await use("memory_search", {"query": "tabs"})).text == "No memory matches."
    assert "[1]" in (await use("memory_search", {"query": "备份", "type": "preference"})).text
    assert (await use("memory_search", {"query": "备份", "type": "fact"})).text == "No memory matches."
    await use("memory_delete", {"memory_id": 1})
    assert "[2]" in (await use("memory_add", {"memory": "Ids are not reused"})).text


async def test_bad_input_is_explained_and_secrets_are_not_stored():
    assert "1 to 4,000" in (await use("memory_add", {"memory": " "})).text
    assert "no memory" in (await use("memory_delete", {"memory_id": 10**30})).text
    await use("memory_add", {"memory": "The key is sk-0123456789abcdefghij"}, api_key="sk-0123456789abcdefghij")
    assert "0123456789" not in (await use("memory_search")).text


async def test_the_prompt_holds_the_newest_within_a_budget_and_an_unused_store_is_not_created():
    model = ScriptedProvider(lambda request: "ok")
    async with Agent(model, plugins=["memory"], memory_prompt_bytes=200) as agent:
        await agent.run("hello")
        assert not (data_dir() / "memory.db").exists()
        async with agent.session() as session:
            for number in range(30):
                await session.submit(f"/memory add Fact number {number}.")
        await agent.run("hello")
        await agent.run("hello", disallowed_tools=["memory_search"])
    system = model.requests[1].system
    assert "number 29." in system and "number 3." not in system and "There are more" in system
    assert "number 29." not in model.requests[2].system


async def test_the_command():
    ui = ScriptedUI(False, True)
    async with Agent(plugins=["memory"], ui=ui) as agent, agent.session() as session:
        for line in ("add --user I prefer tea", "add Builds use make", "edit 2 Builds use just", "search build"):
            await session.submit(f"/memory {line}")
        assert "Builds use just" in ui.lines[-1] and "tea" not in ui.lines[-1]
        for line in ("clear", "clear", "list"):
            await session.submit(f"/memory {line}")
        assert "Nothing was forgotten" in ui.text
        assert "tea" in ui.lines[-1] and "Builds" not in ui.lines[-1]
        with pytest.raises(ToolError, match="no memory 2"):
            await session.submit("/memory delete 2")
        with pytest.raises(ConfigError, match="Usage"):
            await session.submit("/memory delete tea")
