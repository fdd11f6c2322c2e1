import json
import uuid
from dataclasses import dataclass

import pytest
from agent_core import Agent, ConfigError, MemoryStore, RunEnded, RunResult, ToolContext, pause_for_approval, tool
from agent_core.testing import ScriptedProvider, call


@dataclass
class Shop:
    name: str


def where(context: ToolContext[Shop]) -> str:
    return context.deps.name


def where_later(context: "ToolContext[Shop] | None" = None) -> str:
    return context.deps.name


def echo(request):
    return request.messages[-1].text


@pytest.mark.parametrize("function", [where, where_later])
async def test_deps_reach_tools_and_instructions_and_are_never_stored(function):
    model, store = ScriptedProvider([call(function.__name__), lambda r: str(len(echo(r)))]), MemoryStore()
    agent = Agent[Shop](model, deps_type=Shop, tools=[function], store=store, instructions=lambda s: f"At {s.name}.")
    assert (await agent.run("go", deps=Shop("Acme"), id="chat")).text == "4"
    assert model.requests[0].system.startswith("At Acme.") and model.requests[0].tools[0].schema["properties"] == {}
    assert "Shop" not in repr(await store.load("local", "chat"))


async def test_deps_reach_sub_agents_handoffs_and_runners():
    class Runner:
        async def run(self, session, turn):
            return RunResult(f"{session.deps.name}: {turn.prompt.text}")

    def inner():
        return Agent(ScriptedProvider([call("where"), echo]), tools=[where], name="inner")

    for agent, expected in [
        (Agent(ScriptedProvider([call("inner", request="x"), echo]), tools=[inner()]), "Acme"),
        (Agent(ScriptedProvider([call("transfer_to_inner")]), handoffs=[inner()]), "Acme"),
        (Agent(runner=Runner()), "Acme: go"),
        (Agent(ScriptedProvider([call("transfer_to_r")]), handoffs=[Agent(runner=Runner(), name="r")]), "Acme: go"),
    ]:
        assert (await agent.run("go", deps=Shop("Acme"))).text == expected


async def test_missing_deps_are_named_before_any_request():
    with pytest.raises(ConfigError, match="pass deps="):
        await Agent(ScriptedProvider(), deps_type=Shop).run("go")


async def test_instructions_are_literal_text_or_a_path(workspace):
    (workspace / "rules.md").write_text("From the file")
    model = ScriptedProvider(["a", "b"])
    await Agent(model, instructions="rules.md", temperature=0.3).run("go")
    await Agent(model, instructions=workspace / "rules.md", temperature=0.3).run("go", temperature=0)
    assert [(each.system.split("\n")[0], each.temperature) for each in model.requests] == [
        ("rules.md", 0.3),
        ("From the file", 0),
    ]


async def test_messages_come_out_and_go_back_in():
    model = ScriptedProvider([call("where"), "one", "two"])
    agent = Agent(model, tools=[where], deps=Shop("Acme"))
    first = await agent.run("first")
    kept = json.loads(json.dumps([message.to_json() for message in first.messages]))
    second = await agent.run("second", history=kept)
    assert [each.text for each in second.messages] == ["first", "", "Acme", "one", "second", "two"]
    assert second.messages[:-1] == tuple(model.requests[-1].messages) and "messages" not in second.to_json()


async def test_a_history_that_does_not_fit_is_refused():
    agent = Agent(ScriptedProvider(["one"]))
    first = await agent.run("first", id="chat")
    with pytest.raises(ConfigError, match="its own history"):
        await agent.run("second", id="chat", history=first.messages)
    with pytest.raises(ConfigError, match=r"result\.messages"):
        await agent.run("second", history=[{"role": "user", "content": "hi"}])


async def test_a_stream_resumes():
    model = ScriptedProvider([call("where"), echo])
    agent = Agent(model, tools=[tool(where, needs_approval=True)], approver=pause_for_approval)
    paused = await agent.run("go", id="chat", user="ann")
    answers = {paused.pending[0].call_id: True}
    with pytest.raises(ConfigError, match="no such conversation"):
        await agent.resume(answers, id="chat", user="bob")
    *_, last = [event async for event in agent.stream(answers=answers, id="chat", user="ann", deps=Shop("Acme"))]
    assert isinstance(last, RunEnded) and last.result.text == "Acme"


@pytest.mark.parametrize("keyword", ["tools", "handoffs"])
@pytest.mark.parametrize(("given", "expected"), [(Shop("Tenant"), "Tenant"), (None, "Default"), (7, "Default")])
async def test_a_runs_deps_win_over_another_agents_default_of_their_kind(keyword, given, expected):
    inner = Agent(ScriptedProvider([call("where"), echo]), tools=[where], name="inner", deps=Shop("Default"))
    first = call("inner", request="x") if keyword == "tools" else call("transfer_to_inner")
    assert (await Agent(ScriptedProvider([first, echo]), **{keyword: [inner]}).run("go", deps=given)).text == expected


@pytest.mark.parametrize("plugins", [[], ["sessions"]])
@pytest.mark.parametrize("key", [0, uuid.UUID(int=7)])
async def test_a_number_or_uuid_names_a_conversation_as_its_text_does(plugins, key):
    agent = Agent(ScriptedProvider(["one", "two"]), plugins=plugins)
    await agent.run("first", id=key, user=key)
    assert len((await agent.run("second", id=str(key), user=str(key))).messages) == 4
    with pytest.raises(ConfigError, match="user= is None"):
        await agent.run("third", id=key, user=None)
    with pytest.raises(ConfigError, match="NUL"):
        await agent.run("third", id="a\0b")
