import asyncio
import operator
import threading
import time
from dataclasses import dataclass, field
from typing import Annotated, Literal, TypedDict

import pydantic
import pytest
from agent_core import AgentError, ConfigError, LimitExceeded
from agent_plugin_workflows import (
    END,
    START,
    CachePolicy,
    Command,
    Graph,
    NodeEnded,
    RetryPolicy,
    Send,
    add_messages,
    append,
    merge,
)

from tests.plugins.workflows.helpers import State, line, logs, single


def counter(limit):
    graph = Graph(State).add_node("count", lambda state: {"n": state["n"] + 1}).add_edge(START, "count")
    return graph.add_conditional_edges("count", lambda state: state["n"] < limit, {True: "count", False: END}).compile()


async def test_a_loop_runs_until_its_router_ends_it():
    result = await counter(5).run({"n": 0}, max_steps=5)
    assert (result.state["n"], result.steps, result.status) == (5, 5, "done")


async def test_the_step_limit_is_an_error():
    with pytest.raises(LimitExceeded, match="limit of 4 steps, before count"):
        await counter(5).run({"n": 0}, max_steps=4)


def test_a_state_may_be_one_plain_value():
    assert line(("double", lambda n: n * 2), ("add", lambda n: n + 1), state=int).run_sync(4).state == 9


async def test_dataclass_and_pydantic_states_are_typed():
    @dataclass
    class Plain:
        n: int = 1
        log: Annotated[list, append] = field(default_factory=list)

    class Checked(pydantic.BaseModel):
        n: int = 1
        log: Annotated[list, append] = []

    for kind in (Plain, Checked):
        result = await line(("step", lambda state: {"n": state.n + 1, "log": "x"}), state=kind).run({"log": ["a"]})
        assert result.state == kind(n=2, log=["a", "x"])
    with pytest.raises(ConfigError, match="The update from step does not fit Checked"):
        await line(("step", lambda state: {"n": "many"}), state=Checked).run()


async def test_built_in_and_own_reducers():
    class Reduced(TypedDict):
        best: Annotated[int, max]
        total: Annotated[int, operator.add]
        seen: Annotated[dict, merge]
        messages: Annotated[list, add_messages]

    first = {"best": -3, "total": 2, "seen": {"a": 1}, "messages": ("assistant", "hi")}
    second = {"best": -5, "total": 3, "seen": {"b": 2}, "messages": [{"role": "user", "content": "bye"}]}
    state = (await line(("a", lambda _: first), ("b", lambda _: second), state=Reduced).run({"messages": "go"})).state
    assert (state["best"], state["total"], state["seen"]) == (-3, 5, {"a": 1, "b": 2})
    assert [(each.role, each.text) for each in state["messages"]] == [
        ("user", "go"),
        ("assistant", "hi"),
        ("user", "bye"),
    ]


async def test_a_join_waits_for_branches_of_unequal_length():
    graph = Graph(State)
    for name in ("short", "long1", "long2", "after"):
        graph.add_node(name, logs(name))
    graph.add_conditional_edges(START, lambda _: ["short", "long1"]).add_edge("long1", "long2")
    app = graph.add_edge(["short", "long2"], "after").compile()
    assert (await app.run()).state["log"] == ["short", "long1", "long2", "after"]


async def test_a_join_that_never_fires_is_reported(caplog):
    graph = Graph(State).add_node("a", logs("a")).add_node("b", logs("b")).add_node("c", logs("c"))
    await graph.add_conditional_edges(START, lambda _: "a").add_edge(["a", "b"], "c").compile().run()
    assert "join a + b -> c had only a" in caplog.text


async def test_a_fan_out_keeps_its_order_and_its_bound():
    running = most = 0

    async def square(number):
        nonlocal running, most
        most = max(most, running := running + 1)
        await asyncio.sleep(0.001 * (number % 3))
        running -= 1
        return {"log": [number**2]}

    graph = Graph(State).add_node(square).add_node("sum", lambda state: {"n": sum(state["log"])})
    graph.add_conditional_edges(START, lambda _: [Send("square", n) for n in range(200)]).add_edge("square", "sum")
    state = (await graph.compile().run(max_concurrency=20)).state
    assert (state["log"], state["n"], most) == ([n**2 for n in range(200)], sum(n**2 for n in range(200)), 20)


async def test_sync_nodes_run_together_and_leave_the_loop_free():
    meeting, released = threading.Barrier(2, timeout=20), threading.Event()
    graph = Graph(State).add_node("c", lambda _: {"n": int(released.wait(20))}).add_edge(["a", "b"], "c")
    for name in "ab":
        graph.add_node(name, lambda _: {"log": [meeting.wait()]}).add_edge(START, name)
    asyncio.get_running_loop().call_later(0.1, released.set)
    state = (await graph.compile().run()).state
    assert (sorted(state["log"]), state["n"]) == ([0, 1], 1)


async def test_a_lambda_may_return_a_coroutine():
    assert (await single(lambda _: asyncio.sleep(0, {"n": 3})).run()).state["n"] == 3


async def test_a_command_updates_and_routes():
    def choose(state) -> Command[Literal["left", "right"]]:
        return Command(update={"n": 1}, goto="right")

    graph = Graph(State).add_node(choose).add_node("left", logs("left")).add_node("right", logs("right"))
    assert (await graph.add_edge(START, "choose").compile().run()).state == {"n": 1, "log": ["right"]}


async def test_two_writes_to_a_plain_field_are_an_error():
    graph = Graph(State)
    for name in "ab":
        graph.add_node(name, lambda _: {"n": 1}).add_edge(START, name)
    with pytest.raises(AgentError, match="a and b both wrote 'n'"):
        await graph.compile().run()


@pytest.mark.parametrize(
    ("update", "message"),
    [({"txet": "x"}, "Did you mean text"), ("x", "must be a dict"), (Command(goto="onyl"), "Did you mean only")],
)
async def test_a_bad_update_names_its_cause(update, message):
    with pytest.raises(ConfigError, match=message):
        await single(lambda _: update).run()


def test_compiling_reports_every_fault():
    graph = Graph(State).add_node("draft", logs("")).add_node("lost", logs(""))
    with pytest.raises(ConfigError, match="Nothing runs first"):
        graph.compile()
    with pytest.raises(ConfigError) as error:
        graph.add_edge(START, "draft").add_edge("draft", "darft").add_edge(END, "draft").compile()
    for fault in ("no node 'darft'. Did you mean draft?", "Nothing leads to lost", "No edge may leave END"):
        assert fault in str(error.value)
    with pytest.raises(ConfigError, match="already a node"):
        graph.add_node("draft", logs(""))


async def test_retries_follow_the_policy():
    def flaky(state, context):
        if context.attempt < 3:
            raise ConnectionError("down")
        return {"n": context.attempt}

    assert (await single(flaky, retry=RetryPolicy(initial_interval=0)).run()).state["n"] == 3
    for policy in (RetryPolicy(2, 0), RetryPolicy(retry_on=KeyError)):
        with pytest.raises(ConnectionError) as error:
            await single(flaky, retry=policy).run()
        assert "node only" in error.value.__notes__[0]


async def test_a_timeout_stops_sync_and_async_nodes():
    async def slow(state):
        await asyncio.sleep(30)

    for node in (slow, lambda _: time.sleep(2)):
        with pytest.raises(TimeoutError, match=r"only timed out after 0\.02 s"):
            await single(node, timeout=0.02).run()


async def test_the_cache_is_by_input_and_user():
    calls = []

    def node(state):
        calls.append(state["n"])
        return {"log": [[state["n"]]]}

    app = single(node, cache=True)
    for n, user in ((1, "a"), (1, "a"), (2, "a"), (1, "b"), (1, "a")):
        state = (await app.run({"n": n}, user=user)).state
        assert state["log"] == [[n]]
        state["log"][0].append("changed by the caller")
    expiring = single(node, cache=CachePolicy(ttl=0))
    await expiring.run({"n": 7})
    await expiring.run({"n": 7})
    assert calls == [1, 2, 1, 7, 7]


async def test_streaming_gives_nested_events_in_order():
    def talk(state, context):
        context.progress("half way")
        return {"n": 1}

    events = [event async for event in line(("outer", line(talk))).stream()]
    assert [(event.type, getattr(event, "node", "")) for event in events] == [
        ("node_start", "outer"),
        ("node_start", "talk"),
        ("node_update", "talk"),
        ("node_end", "talk"),
        ("node_end", "outer"),
        ("workflow_end", ""),
    ]
    assert events[1].parent == events[0].task
    assert events[-1].to_json()["result"]["state"]["n"] == 1


async def test_leaving_a_stream_cancels_the_running_node():
    cancelled = asyncio.Event()

    async def slow(state):
        try:
            await asyncio.sleep(30)
        finally:
            cancelled.set()

    stream = single(slow).stream()
    await anext(stream)
    await stream.aclose()
    assert cancelled.is_set()


@pytest.mark.parametrize("sync", [True, False])
async def test_an_endless_loop_can_be_cancelled(sync):
    calls = []

    async def tick(state):
        calls.append(1)

    graph = Graph(State).add_node("tick", (lambda _: calls.append(1)) if sync else tick)
    app = graph.add_edge(START, "tick").add_edge("tick", "tick").compile()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(app.run(max_steps=10**9), 0.05)
    count = len(calls)
    await asyncio.sleep(0.05)
    assert len(calls) <= count + 1


async def test_a_failure_cancels_its_siblings():
    async def slow(state):
        await asyncio.sleep(30)

    graph = Graph(State).add_node(slow).add_node("bad", lambda _: 1 / 0).add_edge(START, "slow").add_edge(START, "bad")
    events = []
    with pytest.raises(ZeroDivisionError):
        await graph.compile().run(on_event=events.append)
    assert {e.node: e.status for e in events if isinstance(e, NodeEnded)} == {"slow": "cancelled", "bad": "failed"}


async def test_subgraphs_hand_back_only_what_they_added():
    graph = Graph(State).add_node("first", logs("first")).add_edge(START, "first")
    for name in "ab":
        graph.add_node(name, line((name, logs(name)))).add_edge("first", name)
    assert (await graph.compile().run({"n": 1})).state == {"n": 1, "log": ["first", "a", "b"]}


async def test_a_subgraph_with_its_own_state_is_mapped():
    double = line(("double", lambda n: n * 2), state=int)
    assert (await single(double, input="n", output="n").run({"n": 4})).state["n"] == 8
    with pytest.raises(ConfigError, match="shares no state field"):
        single(double)


def test_drawings_keep_names_as_text():
    app = line(('a"] --> x', logs("")), ("end", logs("")))
    assert 'n1["a#34;#93; --#62; x"]' in app.draw_mermaid()
    assert counter(1).draw() == "START\n  └─▶ count\ncount\n  ├╌ True ╌▶ count\n  └╌ False ╌▶ END"
