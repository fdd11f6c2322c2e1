import pytest
from agent_core import (
    Agent,
    Approval,
    ConfigError,
    Conflict,
    MemoryStore,
    ProviderError,
    Session,
    hookimpl,
    pause_for_approval,
    tool,
)
from agent_core.testing import ScriptedProvider, call


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool(needs_approval=lambda arguments: arguments["cents"] > 5000)
    def refund(order: str, cents: int) -> str:
        paid.append(cents)
        return "Refunded."

    return refund


def asks(cents):
    return call("refund", order="17", cents=cents)


def echo(request):
    return request.messages[-1].text


def nested(refund, *replies, depth=1, **options):
    agent = Agent(ScriptedProvider([*replies, "Done."]), tools=[refund], name="billing")
    for _ in range(depth):
        model = ScriptedProvider([call("billing", request="refund 5 dollars"), "Done."])
        agent = Agent(model, tools=[agent], name="billing", **{"approver": pause_for_approval} | options)
    return agent


@pytest.mark.parametrize(("cents", "status"), [(5000, "done"), (5001, "paused"), ("999999", "paused")])
async def test_approval_depends_on_the_validated_arguments(refund, cents, status):
    agent = Agent(ScriptedProvider([asks(cents), "ok"]), tools=[refund], approver=pause_for_approval)
    assert (await agent.run("go")).status == status


async def test_a_condition_that_crashes_runs_nothing(refund, paid):
    broken = refund.replace(needs_approval=lambda arguments: arguments["nope"])
    assert "KeyError" in (await Agent(ScriptedProvider([asks(1), echo]), tools=[broken]).run("go")).text
    assert not paid


@pytest.mark.parametrize("depth", [0, 1, 2])
async def test_the_innermost_call_is_shown_and_can_be_edited(refund, paid, depth):
    agent = nested(refund, asks(999999), depth=depth).derive(approver=pause_for_approval)
    (pending,) = (await agent.run("go", id="chat")).pending
    assert (pending.tool, pending.arguments["cents"], pending.via) == ("refund", 999999, "billing" if depth else "")
    result = await agent.resume({pending.call_id: Approval(True, arguments={"cents": 6000})}, id="chat")
    assert (result.status, paid) == ("done", [6000])


async def test_one_answer_cannot_approve_a_sub_agents_next_call(refund, paid):
    agent = nested(refund, asks(6000), asks(999999))
    answers = {(await agent.run("go", id="chat")).pending[0].call_id: True}
    (second,) = (await agent.resume(answers, id="chat")).pending
    with pytest.raises(Conflict):
        await agent.resume(answers, id="chat")
    await agent.resume({second.call_id: False}, id="chat")
    assert paid == [6000]


@pytest.mark.parametrize(("edit", "told"), [(7000, '"cents":7000'), ("lots", "Invalid"), (13, "unlucky")])
async def test_an_edit_is_validated_and_guarded_and_the_model_is_told(refund, paid, edit, told):
    seen = []

    class Watcher:
        @hookimpl
        async def wrap_tool(self, call, proceed):
            seen.append(call.arguments["cents"])
            return await proceed(call)

    agent = Agent(
        ScriptedProvider([asks(9000), echo]),
        tools=[refund],
        plugins=[Watcher()],
        approver=lambda request: Approval(True, arguments={"cents": edit}),
        tool_guards=[lambda context: "unlucky" if context.call.arguments["cents"] == 13 else None],
    )
    assert told in (await agent.run("go")).text
    assert seen == [9000, edit] and paid == ([7000] if edit == 7000 else [])


async def test_an_edit_lasts_while_its_call_waits_for_an_earlier_one(refund, paid):
    agent = Agent(ScriptedProvider([[asks(6000), asks(7000)], "ok"]), tools=[refund], approver=pause_for_approval)
    first, second = (await agent.run("go", id="chat")).pending
    await agent.resume({second.call_id: Approval(True, arguments={"cents": 1})}, id="chat")
    await agent.resume({first.call_id: True}, id="chat")
    assert paid == [6000, 1]


async def test_each_call_that_a_tool_makes_is_shown_and_approved_alone(refund, paid):
    async def both(session: Session):
        for cents in (6000, 999999):
            await session.call_tool("refund", {"order": "17", "cents": cents})

    agent = Agent(ScriptedProvider([call("both")]), tools=[refund, both], approver=pause_for_approval)
    (first,) = (await agent.run("go", id="chat")).pending
    with pytest.raises(ConfigError, match="cannot be edited"):
        await agent.resume({first.call_id: Approval(True, arguments={"cents": 1})}, id="chat")
    (second,) = (await agent.resume({first.call_id: True}, id="chat")).pending
    assert [(each.tool, each.arguments["cents"]) for each in (first, second)] == [("refund", 6000), ("refund", 999999)]
    assert paid == [6000]


async def test_a_parents_middleware_sees_each_call_of_a_sub_agent_once(refund):
    seen = []

    class Watcher:
        @hookimpl
        async def wrap_tool(self, call, proceed):
            seen.append(call.name)
            return await proceed(call)

    await nested(refund, asks(1), depth=2, plugins=[Watcher()]).run("go")
    assert seen == ["billing", "billing", "refund"]


@pytest.mark.parametrize("ending", ["4111", ProviderError("Down.", "auth")])
async def test_a_caller_hears_what_a_failed_sub_agent_had_already_paid(refund, ending):
    result = await nested(refund, asks(5), ending, output_guards=[lambda text: "4111" in text]).run("go")
    told = result.messages[-2]
    assert told.is_error and told.text.endswith("- refund {'order': '17', 'cents': 5}: Refunded.")


async def test_an_abandoned_sub_agent_is_not_said_to_have_done_nothing(refund, paid):
    agent = nested(refund, asks(5), asks(9000))
    await agent.run("go", id="chat")
    told = (await agent.run("Well?", id="chat")).messages[2]
    assert paid == [5] and told.outcome == "interrupted" and "may have had effects" in told.text


@pytest.mark.parametrize("amounts", [(5, 6000), (6000, 999999), (6000, 6000, 5, 5, 7000)])
async def test_a_tool_that_starts_again_after_a_yes_repeats_no_payment(refund, paid, amounts):
    async def settle(session: Session):
        return [(await session.call_tool("refund", {"order": "17", "cents": cents})).text for cents in amounts]

    model, store, shown = ScriptedProvider([call("settle"), echo]), MemoryStore(), []

    def restarted():
        return Agent(model, tools=[refund, settle], approver=pause_for_approval, store=store)

    result = await restarted().run("go", id="chat")
    while result.pending and len(shown) < 9:
        shown.append(result.pending[0].arguments["cents"])
        result = await restarted().resume({result.pending[0].call_id: True}, id="chat")
    assert paid == list(amounts) and shown == [cents for cents in amounts if cents > 5000]
    assert result.text.count("Refunded.") == len(amounts)


async def test_a_yes_inside_a_tool_is_for_the_amount_shown_and_a_no_tells_what_was_paid(refund, paid):
    amounts = [6000, 999999]

    async def settle(session: Session):
        for cents in (5, amounts.pop(0)):
            await session.call_tool("refund", {"order": "17", "cents": cents})

    agent = Agent(ScriptedProvider([call("settle"), echo]), tools=[refund, settle], approver=pause_for_approval)
    (first,) = (await agent.run("go", id="chat")).pending
    (second,) = (await agent.resume({first.call_id: True}, id="chat")).pending
    told = (await agent.resume({second.call_id: False}, id="chat")).text
    assert (second.arguments["cents"], paid) == (999999, [5]) and '"cents": 5, "order": "17"}: Refunded.' in told
