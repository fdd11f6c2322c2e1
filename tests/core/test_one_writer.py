import asyncio
from types import SimpleNamespace

import pytest
from agent_core import Agent, Conflict, MemoryStore, RunEnded, Suspend, ToolContext, pause_for_approval, tool
from agent_core.testing import Reply, ScriptedProvider, StoreConformance, call


class TwoMethods:
    def __init__(self):
        self.logs = {}

    async def load(self, user, session_id):
        return list(self.logs.get((user, session_id), ()))

    async def append(self, session, entry):
        self.logs.setdefault((session.user, session.id), []).append(entry)


class TestMemoryStore(StoreConformance):
    @pytest.fixture
    def store(self):
        return MemoryStore()


class TestAStoreWithTwoMethods(StoreConformance):
    @pytest.fixture
    def store(self):
        return TwoMethods()


@pytest.mark.parametrize("store", [MemoryStore, TwoMethods])
@pytest.mark.parametrize("wait", [False, 0.02])
async def test_a_second_turn_is_refused_and_leaves_no_trace(store, wait):
    started, finish = asyncio.Event(), asyncio.Event()

    async def work():
        started.set()
        await finish.wait()

    model = ScriptedProvider([call("work"), "one", "three"])
    agent = Agent(model, tools=[work], store=store())
    first = asyncio.create_task(agent.run("first", id="chat"))
    await started.wait()
    async with agent.session("chat") as session:
        with pytest.raises(Conflict, match="busy"):
            await session.run("second", wait=wait)
        finish.set()
        await first
        await session.run("third")
    assert [each.text for each in model.requests[-1].messages] == ["first", "", "Done.", "one", "third"]


async def test_simultaneous_approvals_pay_once():
    paid = []
    pay = tool(lambda: paid.append(1), name="pay", needs_approval=True)
    agent = Agent(ScriptedProvider([call("pay"), "Paid."]), tools=[pay], approver=pause_for_approval)
    paused = await agent.run("Pay")

    async def approve(wait):
        async with agent.session(paused.session_id) as session:
            return await session.resume({paused.pending[0].call_id: True}, wait=wait)

    outcomes = await asyncio.gather(*map(approve, [False, True] * 5), return_exceptions=True)
    assert sum(isinstance(each, Conflict) for each in outcomes) == 9 and paid == [1]
    with pytest.raises(Conflict):
        await approve(False)


async def test_an_answer_to_an_old_question_does_not_answer_the_next():
    def ask(context: ToolContext):
        raise Suspend("Really?" if context.resumed else "Sure?")

    agent = Agent(ScriptedProvider([call("ask")]), tools=[ask])
    paused = await agent.run("go")
    answers = {paused.pending[0].call_id: "yes"}
    async with agent.session(paused.session_id) as first, agent.session(paused.session_id) as second:
        await first.resume(answers)
        with pytest.raises(Conflict):
            await second.resume(answers)
        assert second.pending[0].prompt == "Really?"


async def test_a_cancelled_or_failed_run_frees_its_conversation():
    agent = Agent(ScriptedProvider([Reply("slow", delay=60), RuntimeError("down"), "ok"]))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(agent.run("one", id="chat"), 0.2)
    with pytest.raises(Exception, match="down"):
        await agent.run("two", id="chat")
    assert (await agent.run("three", id="chat")).text == "ok"


@pytest.mark.parametrize("nested", [False, True])
async def test_a_tool_that_asks_to_finish_does_so_despite_cancels(nested):
    started, finish, paid = asyncio.Event(), asyncio.Event(), []

    @tool(finish_on_cancel=True)
    async def pay():
        started.set()
        await finish.wait()
        paid.append(1)
        return "Paid."

    agent = Agent(ScriptedProvider([call("pay")]), tools=[pay], name="billing")
    if nested:
        agent = Agent(ScriptedProvider([call("billing", request="Pay")]), tools=[agent], mode="auto")
    async with agent.session() as session:
        run = asyncio.create_task(session.run("Pay"))
        await started.wait()
        for _ in range(2):
            run.cancel()
            await asyncio.sleep(0.01)
        finish.set()
        await asyncio.wait([run])
        assert run.cancelled() and paid == [1]
        assert nested or session.messages[-1].text == "Paid."


async def test_a_turn_can_follow_a_stream_that_was_left_but_not_one_that_is_read():
    agent = Agent(ScriptedProvider(lambda request: Reply("ok", delay=0 if request.messages[-1].text == "two" else 60)))
    async for _ in agent.stream("one", id="chat"):
        with pytest.raises(Conflict):
            await agent.run("two", id="chat")
        break
    assert (await agent.run("two", id="chat")).text == "ok"


async def test_the_conversation_is_free_when_its_stream_says_that_the_run_has_ended():
    class SlowToRelease(MemoryStore):
        async def open_writer(self, session):
            writer = await super().open_writer(session)

            async def close():
                await asyncio.sleep(0.02)
                await writer.close()

            return SimpleNamespace(last=writer.last, append=writer.append, close=close)

    agent = Agent(ScriptedProvider(["one", "two"]), store=SlowToRelease())
    stream = agent.stream("first", id="chat")
    results = [await agent.run("second", id="chat") async for event in stream if isinstance(event, RunEnded)]
    assert [each.text for each in results] == ["two"]
