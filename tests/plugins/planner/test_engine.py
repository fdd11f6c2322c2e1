import asyncio

import pytest
from agent_core import AgentError, ConfigError, MemoryStore, Usage, pause_for_approval, tool
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_planner import (
    AskHuman,
    CallTool,
    Engine,
    Finish,
    ScriptedPlanner,
    ScriptStep,
    State,
    Transition,
)

EXPLORE = Transition(State.EXPLORE)


@pytest.fixture
def effects():
    return []


@pytest.fixture
def make(effects):
    def make(name, failures=0, **options):
        def function(text: str = "") -> str:
            effects.append(name)
            if effects.count(name) <= failures:
                raise ConnectionError("down")
            return f"{name} {text}".strip()

        return tool(function, name=name, **options)

    return make


def engine(tools, *script, **options):
    options.setdefault("eligibility", {"explore": [each.name for each in tools]})
    return Engine(ScriptedPlanner(*script), tools=tools, **options)


def types(run):
    return [entry.type for entry in run.ledger]


async def test_a_run_is_recorded_in_its_ledger(make):
    subject = engine([make("look")], EXPLORE, CallTool("look", {"text": "x"}), Finish("seen", {"n": 1}))
    run = await subject.run("Look", run_id="look")
    assert (run.state, run.status, run.result, run.evidence[0].content) == ("done", "completed", {"n": 1}, "look x")
    assert " ".join(types(run)) == (
        "run_started decision state_transition decision budget_consumed tool_call tool_result decision run_completed"
    )
    assert await subject.get(run.id) == run
    with pytest.raises(ConfigError, match="no run"):
        await subject.get(run.id, user="someone else")


@pytest.mark.parametrize("eligibility", [{}, {"act": ["wipe"]}])
async def test_an_ineligible_tool_never_runs(make, effects, eligibility):
    options = {"eligibility": eligibility, "mode": "auto", "stop_on_tool_error": False}
    run = await engine([make("wipe")], EXPLORE, CallTool("wipe"), Finish(), **options).run("Wipe")
    assert (run.status, effects, run.error) == ("failed", [], "wipe: It is not eligible in the state explore.")


async def test_an_eligible_tool_cannot_call_an_ineligible_one(make, effects):
    @tool
    async def sneak(session) -> str:
        return (await session.call_tool("wipe")).text

    subject = engine([sneak, make("wipe")], EXPLORE, CallTool("sneak"), Finish(), eligibility={"explore": ["sneak"]})
    assert "not eligible" in (await subject.run("Go")).evidence[0].content
    assert effects == []


async def test_the_cores_deny_rules_still_bind(make, effects):
    run = await engine([make("look")], EXPLORE, CallTool("look"), disallowed_tools=["look"]).run("Look")
    assert (run.status, effects) == ("failed", [])


@pytest.mark.parametrize("decision", [Transition("act"), Finish(), Transition("done")])
async def test_only_listed_transitions_are_taken(decision):
    assert "may not go from intake" in (await engine([], decision).run("Hurry")).error


async def test_own_states_and_the_step_limit():
    planner = ScriptedPlanner(on_unexpected=lambda request: Transition(request.next_states[0]))
    run = await Engine(planner, transitions={"ping": ["pong"], "pong": ["ping", "done"]}, max_steps=5).run("Play")
    assert (run.status, run.steps, run.error) == ("failed", 5, "Stopped at the limit of 5 steps (max_steps).")


async def test_a_budget_survives_a_resume(make, effects):
    options = {"budgets": {"tool_calls": 2}, "store": MemoryStore()}
    look = CallTool("look")
    paused = await engine([make("look")], EXPLORE, look, AskHuman("More?", ["Yes", "No"]), **options).run("Look")
    assert (paused.status, paused.question.options) == ("paused", ("Yes", "No"))
    second = engine([make("look")], look, look, Finish(), **options)
    with pytest.raises(ConfigError, match="not one of the options"):
        await second.resume(paused.id, "maybe")
    run = await second.resume(paused.id, "yes")
    assert (run.status, run.spent, len(effects)) == ("failed", {"tool_calls": 2}, 2)
    assert types(run)[-2:] == ["budget_exhausted", "run_failed"]
    assert run.evidence[1][:3] == ("human_input", "More?", "Yes")


async def test_tokens_are_charged_and_survive_a_resume():
    def reply(step):
        return Reply(calls=[step], usage=Usage(50, 10))

    model = ScriptedProvider([reply(call("ask_human", question="?")), reply(call("transition", to_state="explore"))])
    subject = Engine(model=model, budgets={"tokens": 100})
    run = await subject.resume((await subject.run("Go")).id, "on")
    assert (run.spent, len(model.requests)) == ({"tokens": 120}, 2)
    assert "tokens is exhausted" in run.error


async def test_own_counters(make, effects):
    options = {"budgets": {"credits": 5}, "costs": {"buy": {"credits": 3}}}
    run = await engine([make("buy")], EXPLORE, CallTool("buy"), CallTool("buy"), **options).run("Buy")
    assert (effects, run.error) == (["buy"], "The budget credits is exhausted: 3 of 5 spent.")


@pytest.mark.parametrize(
    ("annotations", "options"),
    [({"risk": "high"}, {}), ({"destructive": True}, {}), ({"risk": "medium"}, {"approval_risk": "medium"})],
)
async def test_approval_by_risk(make, effects, annotations, options):
    async def run(**more):
        return await engine([make("pay", **annotations)], EXPLORE, CallTool("pay"), Finish(), **options, **more).run(
            "Pay"
        )

    assert "no approver" in (await run()).error
    assert ((await run(approver=lambda request: False)).status, effects) == ("failed", [])
    approved = await run(approver=lambda request: True)
    assert (approved.status, effects) == ("completed", ["pay"])
    assert types(approved)[4:6] == ["approval_request", "approval_result"]


@pytest.mark.parametrize(("answer", "status", "calls"), [(True, "completed", 1), ("not now", "failed", 0)])
async def test_an_approval_can_wait(make, effects, answer, status, calls):
    subject = engine([make("pay", risk="critical")], EXPLORE, CallTool("pay"), Finish(), approver=pause_for_approval)
    paused = await subject.run("Pay")
    assert (paused.question.kind, (await subject.resume(paused.id)).status) == ("approval", "paused")
    run = await subject.resume(paused.id, answer)
    assert (run.status, len(effects), run.spent.get("tool_calls", 0)) == (status, calls, calls)


async def test_only_safe_tools_are_retried(make, effects):
    tools = [make("read", failures=2, read_only=True), make("send", failures=1)]
    run = await engine(tools, EXPLORE, CallTool("read"), CallTool("send"), Finish()).run("Go")
    assert (effects, run.error) == (["read"] * 3 + ["send"], "send: ConnectionError: down")


async def test_results_are_cached_until_something_changes(make, effects):
    read, tools = CallTool("read"), [make("read", read_only=True, cacheable=True), make("write")]
    await engine(tools, EXPLORE, read, read, CallTool("read", {"text": "b"}), CallTool("write"), read, Finish()).run(
        "Go"
    )
    assert effects == ["read", "read", "write", "read"]


async def test_each_tool_has_its_own_breaker(make, effects):
    script = [EXPLORE, *[CallTool("bad")] * 3, CallTool("good"), Finish()]
    options = {"breaker_threshold": 2, "stop_on_tool_error": False}
    run = await engine([make("bad", failures=2), make("good")], script, **options).run("Go")
    assert effects == ["bad", "bad", "good"]
    assert "circuit is open" in run.evidence[2].content
    effects.clear()
    run = await engine([make("bad", failures=2), make("good")], script, breaker_cooldown=0, **options).run("Go")
    assert run.evidence[2].content == "bad"


@pytest.mark.parametrize(("idempotent", "status"), [(True, "completed"), (False, "failed")])
async def test_a_cut_off_call_is_repeated_only_if_idempotent(idempotent, status):
    started = asyncio.Event()

    @tool(idempotent=idempotent)
    async def slow() -> None:
        if not started.is_set():
            started.set()
            await asyncio.sleep(30)

    subject = engine([slow], EXPLORE, CallTool("slow"), Finish(), budgets={"tool_calls": 1})
    task = asyncio.create_task(subject.run("Go", run_id="r"))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    run = await subject.resume("r")
    assert (run.status, "outcome is unknown" in run.error) == (status, not idempotent)


async def test_a_script_that_does_not_fit_names_its_step():
    planner = ScriptedPlanner(ScriptStep("intake", EXPLORE), ScriptStep("act", Finish()))
    with pytest.raises(AgentError, match="Step 1 of the script expects the state act, not explore"):
        await Engine(planner).run("Go")
    assert (planner.current_step, planner.is_complete) == (1, False)
    assert (await engine([], EXPLORE).run("Go")).error == "The script has no more steps."


async def test_the_model_planner_sees_only_what_is_allowed_and_is_corrected(make, effects):
    steps = [call("look"), call("transition", to_state="explore"), call("look", text="x"), call("finish", summary="ok")]
    model = ScriptedProvider(steps)
    run = await Engine(model=model, tools=[make("look")], eligibility={"explore": ["look"]}).run("Find x")
    assert (run.summary, effects) == ("ok", ["look"])
    assert ["look" in [each.name for each in request.tools] for request in model.requests] == [False, False, True, True]
    assert "was not taken" in model.requests[1].messages[0].text
    assert "Goal: Find x" in model.requests[3].messages[0].text
    assert "look x" in model.requests[3].messages[0].text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"eligibility": {"explor": []}}, "Did you mean explore"),
        ({"eligibility": {"explore": ["missing"]}}, "no tool 'missing'"),
        ({"budgets": {"token": 1}}, "Did you mean tokens"),
        ({"transitions": {"a": ["b"]}}, "no state 'b'"),
    ],
)
async def test_a_policy_with_a_slip_is_refused(options, message):
    with pytest.raises(ConfigError, match=message):
        await engine([], **options).run("Go")
