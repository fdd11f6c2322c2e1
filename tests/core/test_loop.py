import asyncio
import threading
from dataclasses import replace

import pytest
from agent_core import (
    Agent,
    AgentError,
    ConfigError,
    LimitExceeded,
    MemoryStore,
    Message,
    ModelInfo,
    RunEnded,
    StoreError,
    TextDelta,
    ToolCall,
    ToolStarted,
    Usage,
    hookimpl,
    tool,
    valid_history,
)
from agent_core.testing import Reply, ScriptedProvider, call
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel


@tool(read_only=True)
def shout(text: str) -> str:
    """Return the text in capitals."""
    return text.upper()


def results(model):
    return [message.text for message in model.requests[-1].messages if message.role == "tool"]


def endless():
    return ScriptedProvider(
        lambda request: Reply(calls=[call("shout", text=str(len(request.messages)))], usage=Usage(600, 400)),
        info=ModelInfo(input_price=1000, output_price=1000),
    )


async def test_a_tool_cycle_gives_text_usage_and_ordered_events():
    model = ScriptedProvider([Reply(calls=[call("shout", text="a")], usage=Usage(5, 1)), Reply("A", usage=Usage(7, 2))])
    async with Agent(model, tools=[shout]).session() as session:
        events = [event async for event in session.stream("go")]
    assert " ".join(event.type for event in events) == (
        "agent_start message_end turn_start message_end turn_end tool_execution_start tool_execution_end "
        "message_end turn_start message_update message_end turn_end agent_end"
    )
    assert {event.session_id for event in events} == {session.id}
    assert (events[-1].result.text, events[-1].result.usage, events[-1].result.steps) == ("A", Usage(12, 3), 2)


def test_run_sync_works_repeatedly_and_from_several_threads(model_server):
    model_server.add(*["hello"] * 5)
    agent, texts = Agent("m", api_url=model_server.url), []
    texts.append(agent.run_sync("hi").text)
    threads = [threading.Thread(target=lambda: texts.append(agent.run_sync("hi").text)) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert texts == ["hello"] * 5


@pytest.mark.parametrize(
    ("limit", "requests"),
    [({"max_steps": 3}, 3), ({"max_tool_calls": 2}, 3), ({"max_total_tokens": 2500}, 3), ({"max_cost": 1.5}, 2)],
)
async def test_each_limit_stops_the_run_with_a_valid_history(limit, requests):
    model = endless()
    async with Agent(model, tools=[shout], **limit).session() as session:
        with pytest.raises(LimitExceeded, match=next(iter(limit))) as stopped:
            await session.run("go")
    assert (len(model.requests), stopped.value.result.status) == (requests, "limit")
    assert valid_history(session.messages) == session.messages


async def test_the_time_limit_stops_a_slow_model():
    with pytest.raises(LimitExceeded, match="max_seconds"):
        await Agent(ScriptedProvider([Reply("late", delay=60)]), max_seconds=0.05).run("go")


async def test_a_cost_cap_without_a_price_is_refused_before_any_request():
    model = ScriptedProvider(["x"])
    with pytest.raises(ConfigError, match="input_price"):
        await Agent(model, max_cost=1).run("go")
    assert not model.requests


async def test_identical_calls_get_a_warning_and_then_a_stop():
    model = ScriptedProvider(lambda _: call("shout", text="same"))
    with pytest.raises(LimitExceeded, match="5 times in a row"):
        await Agent(model, tools=[shout]).run("go")
    assert "same call" in model.requests[3].messages[-1].text


async def test_polling_is_not_repetition():
    model = ScriptedProvider([call("shout", text="same")] * 7 + ["done"])
    assert (await Agent(model, tools=[shout.replace(polls=True)]).run("go")).text == "done"


async def test_read_only_calls_run_together_and_others_in_order():
    barrier, order = asyncio.Barrier(3), []

    @tool(read_only=True)
    async def look(n: int) -> str:
        await barrier.wait()
        order.append("look")
        return str(n)

    async def change(n: int) -> str:
        await asyncio.sleep(0.02 / n)
        order.append(n)
        return "changed"

    model = ScriptedProvider([[call("change", n=1), call("change", n=2), *(call("look", n=n) for n in range(3))], "."])
    await Agent(model, tools=[look, change]).run("go")
    assert order == [1, 2, "look", "look", "look"]
    assert results(model) == ["changed", "changed", "0", "1", "2"]


async def test_an_interrupted_batch_has_one_result_per_call():
    running = asyncio.Event()

    async def work(n: int) -> str:
        if n == 2:
            running.set()
            await asyncio.sleep(60)
        return "finished"

    model = ScriptedProvider([[call("work", n=n) for n in (1, 2, 3)], "carried on"])
    async with Agent(model, tools=[work]).session() as session:
        task = asyncio.create_task(session.run("go"))
        await running.wait()
        task.cancel()
        await asyncio.wait([task])
        assert [message.role for message in session.messages] == ["user", "assistant", "tool", "tool", "tool"]
        assert (await session.run("again")).text == "carried on"
    assert [text.split()[0] for text in results(model)] == ["finished", "Interrupted", "Not"]


async def test_leaving_a_stream_stops_the_tool_and_the_session_goes_on():
    stopped = asyncio.Event()

    async def forever() -> None:
        try:
            await asyncio.sleep(60)
        finally:
            stopped.set()

    async with Agent(ScriptedProvider([call("forever"), "next"]), tools=[forever]).session() as session:
        async for event in session.stream("go"):
            if isinstance(event, ToolStarted):
                break
        events = [event async for event in session.stream("again")]
    assert stopped.is_set()
    assert [event.result.text for event in events if isinstance(event, RunEnded)] == ["next"]


async def test_steering_skips_unstarted_calls_and_a_follow_up_waits_for_the_end():
    def first(session) -> str:
        session.steer("do it differently")
        session.follow_up("then this")
        return "ran"

    model = ScriptedProvider([[call("first"), call("first")], "steered", "followed"])
    assert (await Agent(model, tools=[first]).run("go")).text == "followed"
    assert [message.text for message in model.requests[-1].messages][2:] == [
        "ran",
        "Not run: the user sent a new message.",
        "do it differently",
        "steered",
        "then this",
    ]


class City(BaseModel):
    name: str
    people: int


@pytest.mark.parametrize(
    "replies",
    [
        [call("final_answer", name="Oslo", people=7)],
        [call("final_answer", name="Oslo"), call("final_answer", name="Oslo", people=7)],
        ['```json\n{"name": "Oslo", "people": 7}\n```'],
        ["Oslo, I think.", call("final_answer", name="Oslo", people=7)],
    ],
)
async def test_structured_output(replies):
    result = await Agent(ScriptedProvider(replies)).run("go", output_type=City)
    assert result.output == City(name="Oslo", people=7)


async def test_structured_output_of_a_list_and_giving_up():
    model = ScriptedProvider([call("final_answer", value=[{"name": "Oslo", "people": 7}])])
    assert (await Agent(model).run("go", output_type=list[City])).output == [City(name="Oslo", people=7)]
    with pytest.raises(AgentError, match="no answer of the requested type"):
        await Agent(ScriptedProvider(lambda _: "prose")).run("go", output_type=City)


async def test_a_failed_append_stops_the_run_before_the_call():
    ran = []

    class FullDisk(MemoryStore):
        async def append(self, session, entry):
            if entry.kind == "intent":
                raise OSError("No space left on device")
            await super().append(session, entry)

    def change() -> None:
        ran.append(1)

    with pytest.raises(StoreError, match="No space left"):
        await Agent(ScriptedProvider([call("change"), "x"]), tools=[change], store=FullDisk()).run("go")
    assert not ran


async def test_the_log_branches_summarises_and_is_kept_apart_by_user():
    store, model = MemoryStore(), ScriptedProvider(["one", "two", "three"])
    async with Agent(model, store=store).session("s", user="ann") as session:
        await session.run("1")
        fork = await session.append("mark", {"n": 1})
        await session.run("2")
        await session.move_to(fork.id)
        await session.run("3")
        await session.log.summarise("so far", session.entries("message")[2].id)
    async with Agent(model, store=store).session("s", user="ann") as session:
        assert [message.text.split("\n")[-1] for message in session.messages] == ["so far", "3", "three"]
        assert [entry.data for entry in session.entries("mark")] == [{"n": 1}]
        assert [e.data.text for e in await session.log.branch() if e.kind == "message"] == ["1", "one", "3", "three"]
        assert "two" in [entry.data.text for entry in await session.log.tree() if entry.kind == "message"]
    async with Agent(model, store=store).session("s", user="bob") as session:
        assert not session.messages


async def test_children_and_side_requests_spend_the_parents_budget():
    async def delegate(session) -> str:
        await session.complete("aside")
        async with session.child("helper") as child:
            return (await child.run("work")).text

    spend = Usage(100, 0)
    model = ScriptedProvider([Reply(calls=[call("delegate")], usage=spend), *[Reply("ok", usage=spend)] * 3])
    async with Agent(model, tools=[delegate], max_total_tokens=300).session() as session:
        with pytest.raises(LimitExceeded):
            await session.run("go")
    assert (session.log.usage.input_tokens, len(model.requests)) == (300, 3)
    assert "aside" not in [message.text for message in session.messages]


async def test_an_agent_is_a_tool_of_another():
    inner = Agent(ScriptedProvider([call("shout", text="a"), "inner answer"]), tools=[shout], name="expert")
    outer = ScriptedProvider([call("expert", request="help"), "done"])
    await Agent(outer, tools=[inner]).run("go")
    assert results(outer) == ["inner answer"]


async def test_requests_only_grow_when_tools_and_sections_change():
    class Changing:
        on = False

        @hookimpl
        def register_tools(self):
            return [shout.replace(name="rare", deferred=True), *([shout] if self.on else [])]

        @hookimpl
        def register_prompt_sections(self):
            from agent_core import PromptSection

            return [PromptSection("state", f"on={self.on}")]

    plugin, model = Changing(), ScriptedProvider(["one", call("tool_call", name="shout", arguments={"text": "a"}), "."])
    async with Agent(model, plugins=[plugin]).session() as session:
        await session.run("1")
        plugin.on = True
        await session.run("2")
    first, last = model.requests[0], model.requests[-1]
    assert (first.system, first.tools, first.messages[0]) == (last.system, last.tools, last.messages[0])
    assert "shout" in last.messages[2].text and "on=True" in last.messages[2].text
    assert results(model) == ["A"]


async def test_concurrent_runs_do_not_mix():
    agent = Agent(ScriptedProvider(lambda request: Reply(request.messages[0].text, delay=0.01)))

    async def deltas(n):
        return [event.text async for event in agent.stream(str(n)) if isinstance(event, TextDelta)]

    assert await asyncio.gather(*map(deltas, range(50))) == [[str(n)] for n in range(50)]


ids = st.sampled_from(["", "a", "b", "call00001"])
messages = st.one_of(
    st.builds(Message, st.sampled_from(["user", "assistant"]), st.sampled_from(["", "text"])),
    st.lists(ids, min_size=1, max_size=3).map(lambda c: Message("assistant", calls=tuple(ToolCall(i, "t") for i in c))),
    ids.map(lambda call_id: Message("tool", "result", call_id=call_id)),
)


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(messages, max_size=12))
def test_any_history_is_made_valid(history):
    valid, expected, seen = valid_history(history), [], []
    for message in valid:
        if expected:
            assert (message.role, message.call_id) == ("tool", expected.pop(0))
        else:
            assert message.role != "tool" and (message.text or message.calls)
            expected = [each.id for each in message.calls]
            seen += expected
    assert not expected and all(seen) and len(seen) == len(set(seen))
    assert valid_history(valid) == valid
    assert [Message.from_json(message.to_json()) for message in valid] == [replace(message) for message in valid]


async def test_results_follow_the_order_of_the_calls_whichever_finishes_first():
    @tool(read_only=True)
    async def wait(seconds: float) -> str:
        await asyncio.sleep(seconds)
        return str(seconds)

    model = ScriptedProvider([[call("wait", seconds=seconds) for seconds in (0.04, 0.0, 0.02)], "done"])
    async with Agent(model, tools=[wait]).session() as session:
        await session.run("go")
    assert [message.text for message in session.messages[2:5]] == results(model) == ["0.04", "0.0", "0.02"]
