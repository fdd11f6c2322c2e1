import asyncio

import pydantic
import pytest
from agent_core import (
    Agent,
    AgentError,
    Attachment,
    ConfigError,
    LimitExceeded,
    Message,
    Refused,
    Suspend,
    ToolContext,
    Usage,
    hookimpl,
    tool,
)
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_workflows import (
    START,
    AgentState,
    Chain,
    Graph,
    Loop,
    MemoryCheckpointer,
    NodeStarted,
    Parallel,
    Prompt,
    SqliteCheckpointer,
    interrupt,
)

from tests.plugins.workflows.helpers import State, line, prompts, scripted, single


def recorder(effects, name, **options):
    def function(text: str = "") -> str:
        effects.append(f"{name} {text}".strip())
        return f"{name} done"

    return tool(function, name=name, **options)


async def test_an_agent_node_maps_its_input_and_typed_output():
    class Verdict(pydantic.BaseModel):
        score: int

    judge = scripted("judge", [Reply(calls=[call("final_answer", score=4)], usage=Usage(7, 1))])
    app = single(judge, input="Rate {text}", output=lambda result: {"n": result.output.score}, output_type=Verdict)
    result = await app.run({"text": "{this}"})
    assert (result.state["n"], prompts(judge), result.usage.input_tokens) == (4, ["Rate {this}"], 7)
    with pytest.raises(ConfigError, match="needs input="):
        single(judge)


async def test_an_agent_node_resumes_without_repeating_a_finished_call():
    effects = []

    def build(replies):
        tools = [recorder(effects, "log", parallel=True), recorder(effects, "pay", needs_approval=True, parallel=True)]
        return single(scripted("clerk", replies, tools=tools), SqliteCheckpointer("t.db"), input="text", output="text")

    paused = await build([[call("pay", text="a"), call("log"), call("pay", text="b")]]).run(
        {"text": "go"}, thread_id="t"
    )
    a, b = paused.interrupts
    assert (a.kind, effects) == ("approval", ["log"])
    done = await build(["finished"]).resume("t", answers={a.id: False, b.id: True})
    assert (done.state["text"], effects) == ("finished", ["log", "pay b"])


async def test_a_tool_node_goes_through_the_gate():
    effects = []
    app = single(recorder(effects, "send", needs_approval=True), MemoryCheckpointer(), output="text")
    assert (await app.run({"text": "hello"}, thread_id="t")).interrupts[0].kind == "approval"
    with pytest.raises(Refused, match="too early"):
        await app.resume("t", "too early")
    assert ((await app.resume("t")).status, effects) == ("paused", [])
    assert ((await app.resume("t", True)).state["text"], effects) == ("send done", ["send hello"])
    async with Agent(disallowed_tools=["send"]).session() as session:
        with pytest.raises(Refused):
            await app.run({"text": "again"}, session=session)
    assert effects == ["send hello"]


async def test_a_call_made_before_an_interrupt_is_not_repeated():
    effects = []

    @tool
    def colour(context: ToolContext) -> str:
        if not context.resumed:
            raise Suspend("Which colour?")
        return context.answer

    async def node(state, context):
        first = await context.call_tool(recorder(effects, "charge"))
        return {"log": [first.text, interrupt("Sure?"), (await context.call_tool(colour)).text]}

    app = single(node, MemoryCheckpointer())
    await app.run(thread_id="t")
    assert (await app.resume("t", "sure")).interrupts[0].value == "Which colour?"
    assert ((await app.resume("t", "red")).state["log"], effects) == (["charge done", "sure", "red"], ["charge"])


@pytest.mark.parametrize("idempotent", [True, False])
async def test_a_cut_off_tool_node_is_repeated_only_if_idempotent(idempotent):
    started = asyncio.Event()

    @tool(idempotent=idempotent)
    async def slow() -> str:
        if not started.is_set():
            started.set()
            await asyncio.sleep(30)
        return "second time"

    app = single(slow, MemoryCheckpointer(), output="text", retry=1)
    task = asyncio.create_task(app.run(thread_id="t"))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    if idempotent:
        assert (await app.resume("t")).state["text"] == "second time"
    else:
        with pytest.raises(AgentError, match="outcome is unknown"):
            await app.resume("t")


async def test_a_prompt_node_uses_the_hosts_model_with_fewer_tools():
    model, effects = ScriptedProvider(["short"]), []
    app = line(("brief", Prompt("Be brief.", allow=["a"])), state=AgentState)
    agent = app.as_agent(model=model, tools=[recorder(effects, "a"), recorder(effects, "b")])
    assert (await agent.run("Explain")).text == "short"
    assert "Be brief." in model.requests[0].system
    assert [each.name for each in model.requests[0].tools] == ["a"]


async def test_a_chain_passes_on_the_request_and_what_was_said():
    writer, editor = scripted("writer", ["draft"]), scripted("editor", ["polished"])
    result = await Chain(writer, editor, str.upper).run("Write a poem")
    assert result.text == "POLISHED"
    assert prompts(writer) + prompts(editor) == ["Write a poem", "[user]\nWrite a poem\n\n[writer]\ndraft"]


async def test_teams_nest_and_share_a_budget():
    def reply(text):
        return lambda request: Reply(text, usage=Usage(10, 0))

    def team(**options):
        revise = Loop(scripted("writer", reply("text")), lambda text: text + "!", max_iterations=2, name="revise")
        return Chain(Parallel(scripted("facts", reply("a fact")), revise), lambda text: f"<{text}>", **options)

    result = await team().run("Go")
    assert (result.text, result.usage.input_tokens) == ("<[facts]\na fact\n\n[revise]\ntext!>", 30)
    with pytest.raises(LimitExceeded):
        await team(max_total_tokens=10).run("Go")


async def test_a_loop_ends_on_its_condition_or_says_that_it_did_not(caplog):
    loop = Loop(lambda text: text + "+", until=lambda text: text.count("+") == 3, max_iterations=4)
    assert (await loop.run("x")).output["metadata"] == {"loop": {"iterations": 3, "satisfied": True}}
    assert (await loop.run("++++")).text == "+" * 8
    assert "ran 4 times without meeting its condition" in caplog.text


async def test_a_team_holds_a_conversation_and_streams():
    member = scripted("member", ["one", "two"])
    async with Chain([member]).session() as session:
        await session.run("first")
        events = [event async for event in session.stream("second")]
        assert [message.text for message in session.messages] == ["first", "one", "second", "two"]
    assert prompts(member)[1] == "[user]\nfirst\n\n[member]\none\n\n[user]\nsecond"
    assert [event.node for event in events if isinstance(event, NodeStarted)] == ["member"]


async def test_a_member_keeps_its_own_rights_in_a_team(workspace):
    class Tools:
        def __init__(self, effects):
            self.register_tools = hookimpl(lambda: [recorder(effects, "act")])

    effects = []
    assert (
        await Chain(scripted("a", [call("act"), "ok"], plugins=[Tools(effects)], mode="auto")).run("go")
    ).text == "ok"
    assert (await Chain(scripted("a", [call("act")], plugins=[Tools(effects)])).run("go")).status == "paused"
    assert effects == ["act"]


async def test_a_graph_as_an_agent_pauses_and_resumes_through_its_session():
    graph = Graph(State)
    for name in "ab":
        graph.add_node(name, lambda state, name=name: {"log": [interrupt(f"{name} {state['text']}?")]}).add_edge(
            START, name
        )
    agent = graph.compile().as_agent(output="log")
    paused = await agent.run("tea")
    a, b = paused.pending
    assert (paused.status, a.prompt, b.prompt) == ("paused", "a tea?", "b tea?")
    async with agent.session(paused.session_id) as session:
        assert (await session.resume({b.call_id: 2})).pending == (a,)
    async with agent.session(paused.session_id) as session:
        assert (await session.resume({a.call_id: 1})).text == "[1, 2]"
        assert not session.pending


async def test_a_team_is_a_tool_and_its_questions_reach_the_caller():
    def confirm(text):
        return f"{text}: {interrupt('Sure?')}"

    boss = scripted(
        "boss",
        [call("team", request="job"), lambda request: request.messages[-1].text],
        tools=[Chain(confirm, name="team")],
    )
    async with boss.session() as session:
        (pending,) = (await session.run("go")).pending
        assert (await session.resume({pending.call_id: "yes"})).text == "job: yes"


async def test_a_thread_with_the_standard_state_is_a_conversation():
    member = scripted("bot", ["one", "two"])
    app = line(member, state=AgentState, checkpointer=MemoryCheckpointer())
    for text in ("first", "second"):
        await app.run({"user_input": text}, thread_id="t")
    assert prompts(member) == ["first", "[user]\nfirst\n\n[bot]\none\n\n[user]\nsecond"]


async def test_a_team_takes_attachments_an_output_type_and_follow_ups():
    member, image = scripted("member", ["[1, 2]"]), Attachment("image/png", "AAAA")
    assert (await Chain(member).run(Message("user", "Count", (image,)), output_type=list[int])).output == [1, 2]
    assert member.resolve_model().requests[0].messages[0].attachments == (image,)
    async with Chain(str.upper).session() as session:
        session.follow_up("later")
        assert (await session.run("now")).text == "LATER"


async def test_a_teams_limit_goes_on_counting_after_a_pause():
    costly = Reply("more", usage=Usage(90, 10))
    first, second = (Agent(ScriptedProvider([costly]), name=name) for name in "ab")
    graph = Graph().add_sequence([first, ("ask", lambda _: {"metadata": {"said": interrupt("On?")}}), second])
    async with graph.add_edge(START, "a").compile().as_agent(max_total_tokens=50).session() as session:
        (asked,) = (await session.run("go")).pending
        with pytest.raises(LimitExceeded):
            await session.resume({asked.call_id: "yes"})
