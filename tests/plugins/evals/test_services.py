import shlex
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from agent_core import (
    Agent,
    AgentError,
    ConfigError,
    MemoryStore,
    ModelInfo,
    ToolContext,
    Usage,
    pause_for_approval,
    tool,
)
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_evals import CaseResult, Report, Trial, evaluate, optimize
from agent_plugin_evals.recording import record
from pydantic import BaseModel

from tests.plugins.evals.helpers import documented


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


async def test_pauses_are_answered_or_expected_and_silence_never_passes():
    agent = service(approver=pause_for_approval, deps=Shop())
    assert await reasons(agent, {"contains": "had", "tools": ["refund"]}, {"answers": [True]}) == {""}
    assert await reasons(agent, {"status": "paused"}) == {""}
    assert "It paused" in (await reasons(agent, {"not_contains": "x"})).pop()
    guarded = agent.derive(input_guards=[lambda text: "off topic"])
    assert await reasons(guarded, {"status": "blocked"}) == {""}
    assert await reasons(guarded, {"not_contains": "x"}) == {"A guard blocked it: off topic"}


async def test_a_structured_answer_is_scored_as_json():
    agent = Agent(ScriptedProvider(lambda request: call("final_answer", cents=5)))
    assert await reasons(agent, {"json": {"cents": 5, "currency": "NOK"}, "tools": []}, output_type=Answer) == {""}


@pytest.mark.parametrize("of_agent", [True, False])
async def test_a_typed_and_approved_conversation_replays_from_any_store(of_agent):
    Path("private.txt").write_text("never touched")
    script = [call("refund", order="17"), call("final_answer", cents=5)]
    agent = service(script, store=MemoryStore(), approver=pause_for_approval, output_type=Answer if of_agent else None)
    who = {"id": "chat", "user": "ada", "deps": Shop()}
    paused = await agent.run("Refund private.txt", output_type=None if of_agent else Answer, **who)
    await agent.resume({paused.pending[0].call_id: True}, **who)
    with pytest.raises(ConfigError, match="--user"):
        await record(agent, "chat")
    recorded = await record(agent, "chat", user="ada")
    assert recorded.case["files"] == {}
    for tested in (agent, agent.derive(output_type=None)):
        assert (await evaluate(tested, recorded.file, deps=Shop)).cases[0].reason == ""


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


async def test_max_cost_binds_handoffs_and_all_rounds_of_optimising():
    cases = [{"id": str(number), "prompt": "Go", "expect": {"agent": "billing"}} for number in range(30)]
    model = costly("no")
    free = ScriptedProvider(lambda _: call("transfer_to_billing"), info=ModelInfo(input_price=0, output_price=0))
    front = Agent(free, handoffs=[Agent(model, name="billing")])
    with pytest.raises(AgentError, match="whole set"):
        await evaluate(front, cases, concurrency=1, max_cost=2)
    assert len(model.requests) == 4
    model = costly("no")
    with pytest.raises(AgentError, match="whole set"):
        await optimize(Agent(model, max_cost=2), cases[:3], rounds=9, concurrency=1)
    assert len(model.requests) == 4


def test_the_documented_service(agent_cli, model_server):
    agent_cli.plugins = ["evals"]
    Path("shop.py").write_text(documented("evals.md", "python")[2])
    Path("shop.yaml").write_text(documented("evals.md", "yaml")[1])
    model_server.add(*[call("refund", order="A17"), call("final_answer", value=900)] * 2)
    done = agent_cli(*shlex.split(documented("evals.md", "sh")[3])[1:], "-j", "1")
    assert (done.returncode, "2 passed" in done.stdout) == (0, True), done.stdout + done.stderr
    wrong = agent_cli("eval", "run", "shop.yaml", "-t", "shop.py:Shop")
    assert (wrong.returncode, "not an Agent" in wrong.stderr) == (2, True)


def test_compare_fails_on_broken_cases_and_if_asked_on_any_regression(agent_cli):
    agent_cli.plugins = ["evals"]
    for name, passes in {"before": [5] * 10, "broken": [0] * 3 + [5] * 7, "slip": [4] + [5] * 9}.items():
        trials = [[Trial(status="passed" if n < count else "failed") for n in range(5)] for count in passes]
        cases = [CaseResult(id=f"case{n}", prompt="Go", trials=each) for n, each in enumerate(trials)]
        Path(f"{name}.json").write_text(Report(name="s", model="m", started="", cases=cases).model_dump_json())
    broken = agent_cli("eval", "compare", "before.json", "broken.json")
    assert (broken.returncode, "case0, case1, case2" in broken.stderr) == (1, True)
    assert agent_cli("eval", "compare", "before.json", "slip.json").returncode == 0
    assert agent_cli("eval", "compare", "before.json", "slip.json", "--fail-on-regression").returncode == 1
