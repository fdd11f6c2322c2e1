from dataclasses import dataclass, field
from pathlib import Path

import pytest
from agent_core import (
    Agent,
    ConfigError,
    MemoryStore,
    ModelInfo,
    ToolContext,
    Usage,
    tool,
)
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_evals import evaluate
from agent_plugin_evals.recording import record
from pydantic import BaseModel


@dataclass
class Shop:
    paid: list[str] = field(default_factory=list)


class Answer(BaseModel):
    cents: int
    currency: str = "NOK"


@tool(needs_approval=True)
def refund(context: ToolContext[Shop], order: str) -> str:
    """Refund an order."""
    context.deps.paid.append(order)
    return f"{context.session.user} has had {len(context.deps.paid)}"


def refunding(request):
    last = request.messages[-1]
    return last.text if last.role == "tool" else call("refund", order="17")


def service(script=refunding, **options):
    return Agent(ScriptedProvider(script), **{"deps_type": Shop, "tools": [refund]} | options)


async def reasons(agent, expect, case=(), **options):
    report = await evaluate(agent, [{"id": "a", "prompt": "Go", "expect": expect, **dict(case)}], **options)
    return {trial.reason for trial in report.cases[0].trials}


async def test_a_user_deps_and_an_approver_reach_each_trial():
    agent, expect = service(approver=lambda request: True), {"exact": "ada has had 1"}
    assert await reasons(agent, expect, user="ada", deps=Shop, repeats=3) == {""}
    assert await reasons(agent, expect, {"user": "ada", "deps": {"paid": []}}, repeats=3) == {""}
    assert await reasons(agent, {"contains": "Refused"}, deps=Shop(), approver=lambda request: False) == {""}
    with pytest.raises(ConfigError, match="needs deps"):
        await reasons(agent, expect)
    with pytest.raises(ConfigError, match="Case a, deps, paid"):
        await reasons(agent, expect, {"deps": {"paid": 3}})


async def test_a_recording_holds_only_the_files_that_were_touched():
    Path("a.txt").write_text("see b.txt")
    Path("b.txt").write_text("private")
    agent = Agent(ScriptedProvider([call("read", path="a.txt"), "ok"]), plugins=["builtin_tools", "sessions"])
    await agent.run("Read it", id="chat")
    assert list((await record(agent, "chat")).case["files"]) == ["a.txt"]


async def test_a_replay_reaches_the_model_of_no_handoff_or_sub_agent():
    expert = Agent(ScriptedProvider(["It is fine"]), name="expert")
    billing = Agent(ScriptedProvider([call("expert", request="Well?"), "Paid"]), name="billing", tools=[expert])
    front = Agent(ScriptedProvider([call("transfer_to_billing")]), handoffs=[billing], store=MemoryStore())
    billing.handoffs.append(front)
    await front.run("Pay", id="chat")
    report = await evaluate(front, (await record(front, "chat")).file)
    assert (report.cases[0].reason, report.cases[0].trials[0].answer) == ("", "Paid")
    assert [len(each.resolve_model().requests) for each in (front, billing, expert)] == [1, 2, 1]


def costly(reply):
    info = ModelInfo(input_price=0.5e6, output_price=0)
    return ScriptedProvider(lambda request: Reply(reply, usage=Usage(1, 1)), info=info)
