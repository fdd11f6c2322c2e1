import pytest
from agent_core import Agent, ConfigError, LimitExceeded, MemoryStore, TextDelta, pause_for_approval, tool
from agent_core.testing import ScriptedProvider, call

TRANSFER = call("transfer_to_billing")


class Team:
    def __init__(self, front, billing):
        self.front, self.billing, self.store, self.paid = (
            ScriptedProvider(front),
            ScriptedProvider(billing),
            MemoryStore(),
            [],
        )
        self.pay = tool(lambda: self.paid.append(1), name="pay", needs_approval=True)

    def build(self, **options):
        """Anew each time, as after a restart."""
        billing = Agent(self.billing, name="billing", description="Refunds.", instructions="Bill.", tools=[self.pay])
        front = Agent(
            self.front, name="front", handoffs=[billing], store=self.store, approver=pause_for_approval, **options
        )
        billing.handoffs.append(front)
        return front


async def test_the_other_agent_holds_the_conversation_until_it_hands_back():
    team = Team([TRANSFER, "four"], ["one", "two", "three", call("transfer_to_front")])
    events = [event async for event in team.build().stream("Refund", id="chat")]
    assert [each.text for each in events if isinstance(each, TextDelta)] == ["one"]
    assert (events[-1].result.agent, events[-1].result.steps) == ("billing", 2)
    assert "Refunds." in team.front.requests[0].tools[0].description
    request = team.billing.requests[0]
    assert request.system.startswith("Bill.") and request.messages[0].text == "Refund"
    async with team.build().session("chat") as session:
        assert (await session.run("More")).text == "two"
        await session.log.summarise("All so far")
    results = [await team.build().run("More", id="chat") for _ in range(2)]
    assert [(each.text, each.agent) for each in results] == [("three", "billing"), ("four", "front")]


async def test_a_handoff_travels_in_a_history():
    team = Team([TRANSFER], ["one", "two"])
    first = await team.build().run("Refund")
    assert (await team.build().run("More", history=first.messages)).text == "two"


@pytest.mark.parametrize(
    ("front", "billing"),
    [([TRANSFER], [call("pay")]), ([[TRANSFER, call("pay")]], []), ([[call("pay"), TRANSFER]], [])],
)
async def test_a_pause_and_a_typed_answer_outlast_a_handoff(front, billing):
    team = Team(front, [*billing, call("final_answer", value=7)])
    options = {"output_type": int, "tools": [team.pay]}
    (pending,) = (await team.build(**options).run("Refund", id="chat")).pending
    result = await team.build(**options).resume({pending.call_id: True}, id="chat")
    assert (result.output, result.agent, team.paid) == (7, "billing", [1])


async def test_the_first_agents_refusals_and_limits_still_bind():
    team = Team([TRANSFER], [call("pay"), lambda request: request.messages[-1].text])
    assert "Refused" in (await team.build(disallowed_tools=["pay"]).run("Refund")).text
    team = Team(lambda request: TRANSFER, lambda request: call("transfer_to_front"))
    with pytest.raises(LimitExceeded):
        await team.build(max_steps=6).run("Refund")
    assert len(team.front.requests + team.billing.requests) == 6


async def test_the_other_agents_own_guard_sees_the_prompt_that_it_is_handed():
    billing = Agent(ScriptedProvider(), name="billing", input_guards=[lambda text: "No."])
    front = Agent(ScriptedProvider([TRANSFER, "one", "two"]), name="front", handoffs=[billing])
    blocked = await front.run("Refund", id="chat")
    assert (blocked.status, blocked.agent) == ("blocked", "front")
    assert (await front.resume(id="chat")).text == "one"
    assert (await front.run("Hello", history=blocked.messages)).text == "two"


async def test_names_must_differ():
    with pytest.raises(ConfigError, match="name="):
        await Agent(ScriptedProvider(), handoffs=[Agent()]).run("go")
