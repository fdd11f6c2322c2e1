import pytest
from agent_core import Agent, ConfigError
from agent_core.testing import ScriptedProvider, ScriptedUI, call


async def test_ids_last_and_the_list_outlives_the_conversation():
    async with Agent(plugins=["todo"]).session() as session:
        await session.call_tool("todo", {"todos": [{"content": "a"}, {"content": "b", "status": "In-Progress"}]})
        result = await session.call_tool("todo", {"todos": [{"content": "b", "status": "completed"}, {"content": "c"}]})
        assert result.details["summary"] == "1 of 2 done"
        assert "not one of" in (await session.call_tool("todo", {"todos": [{"content": "x", "status": "meh"}]})).text
    model = ScriptedProvider([call("todo"), "ok"])
    await Agent(model, plugins=["todo"]).run("carry on")
    assert "unfinished todo list" in model.requests[0].system
    assert model.requests[1].messages[-1].text == "[x] 2. b\n[ ] 3. c"


async def test_each_user_project_and_sub_agent_has_its_own_list(agent_home):
    (agent_home / "other").mkdir()
    agent = Agent(plugins=["todo"])
    async with agent.session() as session, session.child("helper") as child:
        await session.call_tool("todo", {"todos": [{"content": "main"}]})
        await child.call_tool("todo", {"todos": [{"content": "side"}]})
        assert [(await each.call_tool("todo")).text for each in (session, child)] == ["[ ] 1. main", "[ ] 1. side"]
    for other in (agent.session(user="bob"), Agent(plugins=["todo"], cwd=agent_home / "other").session()):
        async with other:
            assert "empty" in (await other.call_tool("todo")).text


async def test_the_command_edits_the_list():
    async with Agent(plugins=["todo"], ui=(ui := ScriptedUI())).session() as session:
        for line in ("add one", "add two", "add three", "done 1", "start 3", "rm 2"):
            await session.submit(f"/todo {line}")
        assert ui.lines[-1] == "[x] 1. one\n[>] 3. three"
        with pytest.raises(ConfigError, match="No todo has the id"):
            await session.submit("/todo done 2")


def test_through_the_command(agent_cli, model_server):
    agent_cli.plugins = ["todo"]
    model_server.add(call("todo", todos=[{"content": "ship", "status": "in-progress"}]), "ok")
    agent_cli("-p", "plan")
    assert agent_cli("-p", "/todo").stdout == "[>] 1. ship\n"


async def test_each_named_agent_has_its_own_list(workspace):
    (workspace / ".agent/agents").mkdir(parents=True)
    (workspace / ".agent/agents/poet.md").write_text("Write verse.")
    agent = Agent(plugins=["todo", "subagents"])
    for name in ("", "poet"):
        async with agent.session(active_agent=name) as session:
            assert "empty" in (await session.call_tool("todo")).text
            await session.call_tool("todo", {"todos": [{"content": f"work of {name}"}]})
    async with agent.session() as session:
        assert (await session.call_tool("todo")).text == "[ ] 1. work of"
        await session.submit("/agent use poet")
        assert (await session.call_tool("todo")).text == "[ ] 1. work of poet"


async def test_the_model_can_finish_a_persons_item_but_not_erase_it():
    async with Agent(plugins=["todo"]).session() as session:
        await session.submit("/todo add Renew the certificate")
    async with Agent(plugins=["todo"]).session() as session:
        for todos in ([{"id": 1, "content": "plan"}], [], [{"content": "other"}]):
            assert "[ ] 1. Renew the certificate" in (await session.call_tool("todo", {"todos": todos})).text
        await session.call_tool("todo", {"todos": [{"content": "Renew the certificate", "status": "completed"}]})
        assert "empty" in (await session.call_tool("todo", {"todos": []})).text
