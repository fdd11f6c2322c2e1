import asyncio
import json

import pytest
from agent_core import Agent, ChildEvent, LimitExceeded, ProviderError, Usage, pause_for_approval, tool
from agent_core.testing import Reply, ScriptedProvider, ScriptedUI, call

from tests.plugins.subagents.helpers import agent_with, in_turn, is_child, save_agent, tool_names

FILES = ["subagents", "builtin_tools"]


async def test_a_task_has_its_own_context_and_cannot_nest():
    agent, model = agent_with([call("task", prompt="count", description="Counting"), "seven", "done"])
    events = []
    await agent.run("the parent's secret plan", on_event=events.append)
    first, child, last = model.requests
    assert [message.text for message in child.messages] == ["count"]
    assert "task" in tool_names(first)
    assert "task" not in tool_names(child)
    assert last.messages[-1].text == "seven"
    live = [(event.name, event.event.type) for event in events if isinstance(event, ChildEvent)]
    assert ("Counting", "message_update") in live


async def test_the_task_tool_is_small():
    agent, model = agent_with(["hi"])
    await agent.run("hi")
    (task,) = model.requests[0].tools
    assert len(json.dumps([task.name, task.description, task.schema], separators=(",", ":"))) < 500


async def test_tasks_run_in_parallel_up_to_the_limit():
    working, most, pair = 0, 0, asyncio.Barrier(2)

    async def meet() -> str:
        nonlocal working, most
        most = max(most, working := working + 1)
        await pair.wait()
        await asyncio.sleep(0.01)
        working -= 1
        return "met"

    def script(request):
        if request.messages[-1].role == "tool":
            return request.messages[0].text
        return call("meet") if is_child(request) else [call("task", prompt=f"job {n}") for n in range(4)]

    agent, model = agent_with(script, tools=[meet], max_subagents=2)
    await asyncio.wait_for(agent.run("go"), 30)
    assert most == 2
    assert sorted(message.text for message in model.requests[-1].messages[-4:]) == [f"job {n}" for n in range(4)]


async def test_a_subagent_stops_after_50_steps_and_the_parent_learns_how_far_it_got():
    def step(number: int) -> str:
        return "ok"

    child = [Reply(f"at {n}", [call("step", number=n)]) for n in range(60)]
    agent, model = agent_with(in_turn([call("task", prompt="loop"), "carried on"], child), tools=[step])
    assert (await agent.run("go")).text == "carried on"
    assert sum(map(is_child, model.requests)) == 50
    report = model.requests[-1].messages[-1]
    assert report.is_error
    assert "50 steps" in report.text
    assert "at 49" in report.text


async def test_a_subagent_spends_the_parents_budget():
    steps = [Reply(calls=[call("task", prompt="x")], usage=Usage(10, 0)), Reply("dear", usage=Usage(500, 0)), "never"]
    agent, model = agent_with(steps, max_total_tokens=100)
    with pytest.raises(LimitExceeded) as raised:
        await agent.run("go")
    assert raised.value.result.usage.input_tokens == 510
    assert len(model.requests) == 2


async def test_a_failing_subagent_does_not_end_the_run():
    agent, model = agent_with([call("task", prompt="x"), ProviderError("no such model"), "recovered"])
    assert (await agent.run("go")).text == "recovered"
    assert "no such model" in model.requests[-1].messages[-1].text


@pytest.mark.parametrize("limit", ["read_only", "denied", "ask"])
async def test_a_subagent_never_has_more_rights_than_its_parent(workspace, limit):
    save_agent("writer.md", "---\ntools: Write, Read\n---\nYou write.")
    steps = [call("task", prompt="write", agent="writer"), call("write", path="x.txt", content="x"), "no", "done"]
    agent, model = agent_with(steps, plugins=FILES, mode="ask" if limit == "ask" else "auto")
    async with agent.session() as session:
        session.restrict(*["write"] * (limit == "denied"), read_only=limit == "read_only")
        await session.run("go")
    assert "Refused" in model.requests[2].messages[-1].text
    assert not (workspace / "x.txt").exists()


async def test_a_subagent_has_its_own_todo_list():
    def todos(text):
        return call("todo", todos=[{"content": text, "status": "pending"}])

    steps = [todos("parent's item"), call("task", prompt="x"), todos("child's item"), "ok", "done"]
    agent, _ = agent_with(steps, plugins=["subagents", "todo"], ui=(ui := ScriptedUI()))
    async with agent.session() as session:
        await session.run("go")
        await session.submit("/todo")
    assert "parent's item" in ui.text
    assert "child's item" not in ui.text


async def test_a_subagents_pause_reaches_the_caller_and_resumes(workspace):
    steps = [call("task", prompt="write"), call("write", path="x.txt", content="new"), "written", "done"]
    agent, _ = agent_with(steps, plugins=FILES, approver=pause_for_approval)
    paused = await agent.run("go")
    (pending,) = paused.pending
    assert "new" in pending.data["preview"]
    async with agent.session(paused.session_id) as session:
        assert (await session.resume({pending.call_id: True})).text == "done"
    assert (workspace / "x.txt").read_text() == "new"


async def test_an_agent_is_a_tool_and_passes_its_pause_upward():
    @tool(needs_approval=True)
    def deploy() -> str:
        return "deployed"

    inner = Agent(model=ScriptedProvider([call("deploy"), lambda r: r.messages[-1].text]), tools=[deploy], name="ops")
    script = [call("ops", request="ship"), lambda request: f"ops said {request.messages[-1].text}"]
    outer = Agent(model=ScriptedProvider(script), tools=[inner], approver=pause_for_approval)
    async with outer.session() as session:
        (pending,) = (await session.run("go")).pending
        assert (await session.resume({pending.call_id: True})).text == "ops said deployed"


def gated_work():
    released = asyncio.Event()

    async def wait() -> str:
        await released.wait()
        return "released"

    async def release() -> str:
        released.set()
        return "ok"

    return [wait, release]


async def test_a_background_task_runs_beside_the_parent_and_its_report_is_awaited():
    parent = [call("task", prompt="slow", background=True), call("release"), "waiting", "got it"]
    agent, model = agent_with(in_turn(parent, [call("wait"), Reply("the report", delay=0.2)]), tools=gated_work())
    assert (await asyncio.wait_for(agent.run("go"), 30)).text == "got it"
    assert model.requests[-1].messages[-1].text == "Background task 1 (task) reports:\nthe report"


async def test_cancelling_a_run_stops_its_background_tasks():
    parent = [call("task", prompt="slow", background=True), "waiting", "next"]
    agent, model = agent_with(in_turn(parent, [call("wait")]), tools=gated_work())
    async with agent.session() as session:
        running = asyncio.create_task(session.run("go"))
        while len(model.requests) < 3:
            await asyncio.sleep(0.01)
        running.cancel()
        await asyncio.wait([running])
        assert asyncio.all_tasks() == {asyncio.current_task()}
        await session.run("again")
    assert "was stopped" in model.requests[-1].messages[-2].text


async def test_a_background_report_survives_a_pause(workspace):
    parent = [[call("task", prompt="slow", background=True), call("write", path="a", content="a")], "done"]
    child = [call("write", path="b", content="b"), lambda request: request.messages[-1].text]

    def script(request, turn=in_turn(parent, child)):  # noqa: B008
        return step(request) if callable(step := turn(request)) else step

    agent, model = agent_with(script, plugins=FILES, approver=pause_for_approval)
    paused = await agent.run("go")
    async with agent.session(paused.session_id) as session:
        await session.resume({paused.pending[0].call_id: True})
    assert "cannot wait for an answer" in model.requests[-1].messages[-1].text
    assert not (workspace / "b").exists()


async def test_subagents_can_be_switched_off_for_good():
    agent, _ = agent_with([], ui=ScriptedUI())
    async with agent.session() as session:
        await session.submit("/subagents off")
        assert "task" not in await session.toolbox.refresh()
    async with agent_with([])[0].session() as session:
        assert "task" not in await session.toolbox.refresh()
        await session.submit("/subagents on")
        assert "task" in await session.toolbox.refresh()
