"""Wherever a call waits, a yes to other arguments never runs it with the old ones, and nothing is paid twice."""

import pytest
from agent_core import Agent, Approval, ConfigError, MemoryStore, Session, pause_for_approval, tool
from agent_core.testing import ScriptedProvider, call
from agent_plugin_durable import Jobs, Worker
from agent_plugin_planner import CallTool, Engine, Finish, ScriptedPlanner, Transition
from agent_plugin_serve import RemoteAgent
from agent_plugin_workflows import START, Graph, NodeContext, SqliteCheckpointer

from tests.plugins.serve.helpers import ADA, serving

ASKED, LESS = {"order": "17", "cents": 9000}, Approval(True, arguments={"cents": 6000})


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    return tool(lambda order, cents: paid.append(cents), name="refund", needs_approval=True, risk="high")


def clerk(refund):
    return Agent(ScriptedProvider([call("refund", **ASKED), lambda request: request.messages[-1].text]), tools=[refund])


@pytest.mark.parametrize(("through", "expected"), [("node", [6000]), ("agent", [6000]), ("tool", [])])
async def test_in_a_workflow(refund, paid, through, expected):
    async def settle(session: Session):
        session.toolbox.add(refund)
        await session.call_tool("refund", ASKED)

    async def node(state, context: NodeContext):
        await (context.call_tool(settle) if through == "tool" else context.call_tool(refund, ASKED))
        return {"last_response": "Done."}

    graph = Graph().add_node("pay", clerk(refund) if through == "agent" else node).add_edge(START, "pay")
    options = {"store": MemoryStore(), "approver": pause_for_approval}
    (pending,) = (await graph.compile().as_agent(**options).run("go", id="chat")).pending
    result = await graph.compile().as_agent(**options).resume({pending.call_id: LESS}, id="chat")
    assert (result.status, paid) == ("done", expected)


async def test_in_a_job(refund, paid):
    with Jobs("jobs.db") as jobs:
        job = await jobs.submit("go", target="clerk")
        async with Worker(jobs, {"clerk": clerk(refund)}, grace=0):
            await jobs.wait(job.id)
            await jobs.approve(job.id, LESS)
            assert ((await jobs.wait(job.id)).status, paid) == ("done", [6000])


async def test_in_a_planner(refund, paid):
    planner = ScriptedPlanner(Transition("explore"), CallTool("refund", ASKED), Finish())
    async with Engine(
        planner, tools=[refund], eligibility={"explore": ["refund"]}, approver=pause_for_approval
    ) as engine:
        run = await engine.run("go")
        with pytest.raises(ConfigError, match="cannot be edited"):
            await engine.resume(run.id, LESS)
    assert paid == []


async def test_in_a_remote_agent(refund, paid):
    async with serving(clerk(refund)) as client, RemoteAgent(client.url, token=ADA).session() as session:
        (pending,) = (await session.run("go")).pending
        told = (await session.resume({pending.call_id: LESS})).text
    assert paid == [] and "Refused" in told and "6000" in told


async def test_a_nodes_tool_that_starts_again_after_each_yes_pays_each_amount_once(refund, paid):
    async def settle(session: Session):
        session.toolbox.add(refund)
        for cents in (6000, 6000, 7000):
            await session.call_tool("refund", {"order": "17", "cents": cents})

    async def node(state, context: NodeContext):
        await context.call_tool(settle)

    app = Graph().add_node(node).add_edge(START, "node").compile(SqliteCheckpointer("threads.db"))
    await app.run({}, thread_id="t")
    assert [(await app.resume("t", True)).status for _ in range(3)] == ["paused", "paused", "done"]
    assert paid == [6000, 6000, 7000]
