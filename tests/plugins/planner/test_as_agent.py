from pathlib import Path

import pytest
from agent_core import Agent, AgentError, MemoryStore, Usage, pause_for_approval, tool
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_planner import AskHuman, CallTool, Engine, Finish, ScriptedPlanner, Transition
from agent_plugin_workflows import Chain, MemoryCheckpointer, load

from tests.plugins.workflows.helpers import single

EXPLORE = Transition("explore")


class Stepwise:
    def __init__(self, *decisions):
        self._decisions = decisions

    def plan(self, request):
        return self._decisions[request.step]


async def test_an_engine_is_a_team_member_a_tool_and_a_definition():
    engine = Engine(Stepwise(EXPLORE, Finish("planned")), name="plan")
    assert (await Chain(engine, str.upper).run("go")).text == "PLANNED"
    model = ScriptedProvider([call("plan", request="go"), lambda request: request.messages[-1].text])
    assert (await Agent(model, tools=[engine]).run("go")).text == "planned"
    Path("mine.py").write_text("from agent_plugin_planner import Engine\nmine = Engine(name='mine')")
    assert load("mine.py").name == "mine"


async def test_an_engine_in_a_node_pauses_its_workflow_for_approval():
    paid = []

    @tool(risk="high")
    def pay() -> None:
        paid.append(1)

    engine = Engine(Stepwise(EXPLORE, CallTool("pay"), Finish("paid")), tools=[pay], eligibility={"explore": ["pay"]})
    app = single(engine, MemoryCheckpointer(), input="Pay", output="text")
    assert ((await app.run(thread_id="t")).interrupts[0].kind, paid) == ("approval", [])
    assert ((await app.resume("t", True)).state["text"], paid) == ("paid", [1])


async def test_a_question_is_a_pending_call_and_stands_until_it_has_an_option():
    def agent():
        planner = Stepwise(EXPLORE, AskHuman("Which?", ["a", "b"]), Finish("chosen", {"n": 1}))
        return Engine(planner, store=store, approver=pause_for_approval).as_agent()

    store = MemoryStore()
    (asked,) = (await agent().run("go", id="chat")).pending
    async with agent().session("chat") as session:
        assert (await session.resume({asked.call_id: "c"})).pending == (asked,)
        result = await session.resume({asked.call_id: "B"})
    assert (asked.prompt, result.text, result.output) == ("Which? (a, b)", "chosen", {"n": 1})


async def test_each_prompt_is_a_run_with_its_own_budgets():
    class Thinker(Stepwise):
        async def plan(self, request):
            await request.session.complete("think")
            return super().plan(request)

    model = ScriptedProvider(lambda request: Reply("hm", usage=Usage(90, 10)))
    engine = Engine(Thinker(EXPLORE, Finish("done")), model=model, budgets={"tokens": 250})
    async with engine.as_agent().session() as session:
        assert [(await session.run(goal)).text for goal in "abc"] == ["done"] * 3
    limited = await Engine(Thinker(EXPLORE, Finish()), model=model, max_total_tokens=100).run("go")
    assert "max_total_tokens" in limited.error


async def test_a_breach_fails_the_agents_run():
    with pytest.raises(AgentError, match="not eligible"):
        async with Engine(ScriptedPlanner(CallTool("wipe"))) as engine:
            await engine.as_agent().run("go")
