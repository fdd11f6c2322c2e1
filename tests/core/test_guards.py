import json
from dataclasses import replace

import pytest
from agent_core import Agent, Approval, RunResult, Session, TextDelta, ToolResult, hookimpl, pause_for_approval, tool
from agent_core.testing import Reply, ScriptedProvider, call

CARD = "4111 1111"


async def no_cards(text):
    return "It holds a card number." if CARD in text else None


async def events_of(agent, **options):
    events = [event async for event in agent.stream("go", id="chat", **options)]
    return events, json.dumps([event.to_json() for event in events])


class Leaky:
    async def run(self, session, turn):
        session.emit(TextDelta(CARD))
        return RunResult(CARD)


def speaker(*replies, **options):
    return Agent(ScriptedProvider(replies), name="inner", **options)


async def test_a_blocked_prompt_reaches_neither_the_model_nor_the_log():
    model = ScriptedProvider(["ok"])
    async with Agent(model, input_guards=[no_cards]).session() as session:
        result = await session.run(f"Use {CARD}")
        assert (result.status, result.error, result.text) == ("blocked", "It holds a card number.", "")
        session.follow_up(CARD)
        session.steer(CARD)
        assert [each.text for each in (await session.run("Hello")).messages] == ["Hello", "ok"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: speaker(f"It is {CARD}."),
        lambda: speaker(Reply(f"Looking up {CARD}", calls=[call("look")])),
        lambda: speaker(call("final_answer", value=[CARD]), output_type=list[str]),
        lambda: speaker(call("transfer_to_inner"), handoffs=[speaker(CARD)]).derive(name="front"),
        lambda: Agent(runner=Leaky()),
        lambda: speaker('["4111\\u00201111"]', output_type=list[str]),
    ],
)
async def test_blocked_text_is_neither_streamed_nor_stored(make):
    agent = make().derive(output_guards=[no_cards])
    events, sent = await events_of(agent)
    assert events[-1].result.status == "blocked" and events[-1].result.output is None and CARD not in sent
    async with agent.session("chat") as session:
        assert CARD not in repr(await session.log.tree()) and session.log.usage == events[-1].result.usage


async def test_text_that_passes_is_sent_once_and_reasoning_never():
    checked = []
    events, sent = await events_of(speaker(Reply("Hello", reasoning=CARD), output_guards=[checked.append]))
    assert [event.text for event in events if isinstance(event, TextDelta)] == checked == ["Hello"]
    assert CARD not in sent


async def test_guards_bind_sub_agents():
    def echo(request):
        return request.messages[-1].text

    async def helper(session: Session):
        async with session.child("helper") as child:
            return (await child.run("x")).text

    ran = []
    inner = speaker(call("act"), echo, tools=[tool(lambda: ran.append(1), name="act")])
    for agent, told in [
        (speaker(call("inner", request="x"), echo, tools=[speaker(CARD)], output_guards=[no_cards]), "card number"),
        (speaker(call("helper"), CARD, echo, tools=[helper], output_guards=[no_cards]), "card number"),
        (speaker(call("inner", request="x"), echo, tools=[speaker()], input_guards=[lambda t: t == "x"]), "blocked"),
        (speaker(call("inner", request="x"), echo, tools=[inner], tool_guards=[lambda c: c.call.name == "act"]), "Ref"),
    ]:
        events, sent = await events_of(agent)
        assert told in events[-1].result.text and CARD not in sent and not ran


async def test_a_guard_that_crashes_lets_nothing_through():
    shown = []
    with pytest.raises(ZeroDivisionError):
        await speaker(CARD, output_guards=[lambda text: 1 / 0]).run("go", on_event=shown.append)
    assert CARD not in repr(shown)


@pytest.mark.parametrize(("declared", "stream"), [(True, True), (False, False)])
async def test_middleware_can_redact_before_anything_is_streamed(declared, stream):
    class Redactor:
        rewrites_replies = declared

        @hookimpl
        async def wrap_model(self, request, proceed):
            reply = await proceed(request)
            return replace(reply, text=reply.text.replace(CARD, "[card]"))

    events, sent = await events_of(speaker(f"It is {CARD}.", plugins=[Redactor()], stream=stream))
    assert CARD not in sent and [each.text for each in events if isinstance(each, TextDelta)] == ["It is [card]."]


@pytest.mark.parametrize("guarded", ["workflow", "node"])
async def test_a_blocked_node_blocks_its_workflow(guarded):
    workflows = pytest.importorskip("agent_plugin_workflows")
    guards = {"output_guards": [no_cards]}
    node = speaker(CARD, **(guards if guarded == "node" else {}))
    events, sent = await events_of(workflows.Chain(node, **(guards if guarded == "workflow" else {})))
    assert events[-1].result.status == "blocked" and CARD not in sent


@pytest.mark.parametrize("guarded", ["front", "inner"])
@pytest.mark.parametrize("answer", [f"Use {CARD}", Approval(False, reason=CARD), {"card": CARD}])
async def test_a_blocked_answer_leaves_its_call_waiting(answer, guarded):
    def guards(name):
        return [no_cards, lambda text: text == "yes"] if name == guarded else []

    pay = tool(lambda: "Paid.", name="pay", needs_approval=True)
    inner = speaker(call("pay"), lambda request: request.messages[-1].text, tools=[pay], input_guards=guards("inner"))
    model = ScriptedProvider([call("transfer_to_inner")])
    agent = Agent(model, handoffs=[inner], input_guards=guards("front"), approver=pause_for_approval)
    (pending,) = (await agent.run("go", id="chat")).pending
    blocked = await agent.resume({pending.call_id: answer}, id="chat")
    assert blocked.status == "blocked" and CARD not in repr(blocked.messages)
    assert (await agent.resume({pending.call_id: "yes"}, id="chat")).text == "Paid."


async def test_a_guard_that_crashes_on_an_answer_leaves_its_call_waiting():
    pay = tool(lambda: "Paid.", name="pay", needs_approval=True)
    agent = speaker(call("pay"), tools=[pay], approver=pause_for_approval)
    paused = await agent.run("go", id="chat")
    agent.input_guards.append(lambda text: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        await agent.resume({paused.pending[0].call_id: "Too much"}, id="chat")
    assert (await agent.resume(id="chat")).pending == paused.pending


async def test_the_holders_own_guard_sees_an_answer_that_a_tool_wrote():
    show = tool(lambda: ToolResult(CARD, final=True), name="show")
    inner = speaker(call("show"), tools=[show], output_guards=[no_cards])
    result = await Agent(ScriptedProvider([call("transfer_to_inner")]), handoffs=[inner]).run("go")
    assert (result.status, result.text) == ("blocked", "")


async def test_a_runner_can_block():
    class Refusing:
        async def run(self, session, turn):
            return RunResult(status="blocked", error="Off topic.")

    result = await Agent(runner=Refusing()).run("go")
    assert (result.status, result.error) == ("blocked", "Off topic.")
