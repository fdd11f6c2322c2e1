import asyncio
import datetime
import enum
import math
import operator
import os
from dataclasses import dataclass
from decimal import Decimal
from typing import Annotated, TypedDict

import pydantic
import pytest
from agent_core import AgentError, ConfigError, LimitExceeded, Message, StoreError
from agent_plugin_workflows import START, Command, Graph, MemoryCheckpointer, Send, SqliteCheckpointer, interrupt
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.plugins.workflows.helpers import State, line, logs, single


@pytest.fixture(params=["memory", "sqlite"])
def saver(request):
    return MemoryCheckpointer() if request.param == "memory" else SqliteCheckpointer("threads.db")


def ask(state):
    return {"text": interrupt("Your name?")}


async def test_an_interrupt_pauses_and_resumes(saver):
    app = line(("before", logs("before")), ask, ("after", logs("after")), checkpointer=saver)
    paused = await app.run()
    assert (paused.status, [(each.node, each.value) for each in paused.interrupts]) == (
        "paused",
        [("ask", "Your name?")],
    )
    assert (await app.get_state(paused.thread_id)).interrupts == paused.interrupts
    assert (await app.resume(paused.thread_id)).interrupts == paused.interrupts
    with pytest.raises(ConfigError, match="has not finished"):
        await app.run({}, thread_id=paused.thread_id)
    done = await app.run(Command(resume="Ada"), thread_id=paused.thread_id)
    assert done.state == {"text": "Ada", "log": ["before", "after"]}
    with pytest.raises(ConfigError, match=r"Waiting in .*: none"):
        await app.resume(paused.thread_id, "again")


async def test_finished_siblings_never_rerun_and_each_answer_reaches_its_own_task(saver):
    effects = []

    def work(name):
        answer = "free" if name == "pay" else interrupt(name)
        effects.append(name)
        return {"log": [f"{name}={answer}"]}

    graph = Graph(State).add_node(work)
    app = graph.add_conditional_edges(START, lambda _: [Send("work", n) for n in ("a", "pay", "b")]).compile(saver)
    a, b = (await app.run(thread_id="t")).interrupts
    with pytest.raises(ConfigError, match="One answer needs one interrupt"):
        await app.resume("t", "ambiguous")
    assert (await app.resume("t", answers={b.id: 2})).interrupts == (a,)
    await app.update_state("t", {"n": 1})
    assert (await app.resume("t", None)).state["log"] == ["a=None", "pay=free", "b=2"]
    assert effects == ["pay", "b", "a"]


async def test_interrupts_pass_up_from_subgraphs_one_after_another(saver):
    effects = []
    inner = line(("effect", effects.append), ("twice", lambda _: {"log": [interrupt(1), interrupt(2)]}))
    app = line(("middle", line(("inner", inner))), checkpointer=saver)
    assert (await app.run(thread_id="t")).interrupts[0].value == 1
    assert (await app.resume("t", "x")).interrupts[0].value == 2
    assert (await app.resume("t", "y")).state["log"] == ["x", "y"]
    assert len(effects) == 1


async def test_breakpoints(saver):
    nodes = [(name, logs(name)) for name in "abc"]
    app = line(*nodes, checkpointer=saver, interrupt_after=["a"], interrupt_before=["c"])
    assert (await app.run(thread_id="t")).state["log"] == ["a"]
    assert (await app.resume("t")).state["log"] == ["a", "b"]
    assert (await app.resume("t", "no")).status == "paused"
    assert (await app.resume("t")).state["log"] == ["a", "b", "c"]


async def test_a_failed_or_limited_run_goes_on_where_it_stopped(saver):
    calls, broken = [], [True]

    def route(state):
        return 1 / 0 if broken else "b"

    graph = Graph(State).add_node("a", lambda _: calls.append("a")).add_node("b", logs("b")).add_node("c", logs("c"))
    app = graph.add_edge(START, "a").add_conditional_edges("a", route).add_edge("b", "c").compile(saver)
    with pytest.raises(ZeroDivisionError):
        await app.run(thread_id="t")
    broken.clear()
    with pytest.raises(LimitExceeded):
        await app.resume("t", max_steps=2)
    assert ((await app.resume("t")).state["log"], calls) == (["b", "c"], ["a"])


async def test_history_and_editing_a_past_state(saver):
    app = line(
        ("a", lambda s: {"n": s["n"] + 1, "log": ["a"]}),
        ("b", lambda s: {"n": s["n"] * 2, "log": ["b"]}),
        checkpointer=saver,
    )
    await app.run({"n": 1}, thread_id="t")
    before = await app.history("t")
    assert [(each.state["n"], each.state["log"], each.next) for each in before] == [
        (1, [], ("a",)),
        (2, ["a"], ("b",)),
        (4, ["a", "b"], ()),
    ]
    edited = await app.update_state("t", {"n": 10}, checkpoint_id=before[1].checkpoint_id)
    assert edited.parent_id == before[1].checkpoint_id
    assert (await app.resume("t")).state == {"n": 20, "log": ["a", "b"]}
    assert (await app.history("t"))[:3] == before
    assert (await app.resume("t", checkpoint_id=before[0].checkpoint_id)).state["n"] == 4


async def test_a_thread_remembers_and_belongs_to_its_user(saver):
    app = single(logs("x"), saver)
    await app.run(thread_id="t", user="ann")
    await app.run(thread_id="t2", user="ann")
    assert (await app.run({"log": ["in"]}, thread_id="t", user="ann")).state["log"] == ["x", "in", "x"]
    with pytest.raises(AgentError, match="no thread t for the user bob"):
        await app.get_state("t", user="bob")
    saver.delete("t", user="ann")
    assert (await app.run(thread_id="t", user="ann")).state["log"] == ["x"]
    assert (await app.get_state("t2", user="ann")).state["log"] == ["x"]


async def test_of_two_resumes_that_race_only_one_acts(saver):
    effects = []

    class Slow:
        append = saver.append

        async def load(self, user, thread):
            return await asyncio.sleep(0.01, saver.load(user, thread))

    app = line(("act", lambda _: effects.append(interrupt())), checkpointer=Slow())
    await app.run(thread_id="t")
    outcomes = await asyncio.gather(app.resume("t", 1), app.resume("t", 2), return_exceptions=True)
    assert (len(effects), sum(isinstance(each, StoreError) for each in outcomes)) == (1, 1)


async def test_a_node_that_is_not_idempotent_is_not_repeated_after_a_cut(saver):
    started = asyncio.Event()

    async def pay(state):
        if not started.is_set():
            started.set()
            await asyncio.sleep(30)

    app = single(pay, saver, idempotent=False)
    task = asyncio.create_task(app.run(thread_id="t"))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    with pytest.raises(AgentError, match="outcome is unknown"):
        await app.resume("t")
    assert (await app.resume("t", restart=True)).status == "done"


class Colour(enum.Enum):
    RED = "red"


class Note(pydantic.BaseModel):
    colour: Colour
    due: datetime.date


@dataclass
class Box:
    notes: list


async def round_trip(value):
    saver = MemoryCheckpointer()
    await single(lambda _: {"text": value}, saver).run(thread_id="t")
    return (await single(logs(""), saver).get_state("t")).state["text"]


async def test_values_come_back_as_they_were():
    note = Note(colour=Colour.RED, due=datetime.date(2027, 1, 2))
    value = [Box([note]), Message("user", "hi"), {1: (2,), "$": {3}}, Decimal("1.10"), 10**30, math.inf, "\ud800"]
    assert await round_trip(value) == value
    with pytest.raises(StoreError, match="type object cannot be saved"):
        await round_trip(object())


leaves = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text() | st.binary() | st.just("$")


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.recursive(
        leaves, lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(leaves, inner), max_leaves=8
    )
)
def test_any_plain_value_survives_a_checkpoint(value):
    assert asyncio.run(round_trip(value)) == value


async def test_a_growing_list_is_stored_once():
    saver = SqliteCheckpointer("threads.db")
    graph = Graph(State).add_node("add", logs("x" * 200)).add_edge(START, "add")
    app = graph.add_conditional_edges("add", lambda state: "add" if len(state["log"]) < 500 else []).compile(saver)
    await app.run(thread_id="t")
    assert len((await app.get_state("t")).state["log"]) == 500
    saver.close()
    assert os.path.getsize("threads.db") < 500_000


async def test_a_reducer_that_works_in_place_loses_nothing(saver):
    class InPlace(TypedDict):
        log: Annotated[list, operator.iadd]

    app = line(("a", logs("a")), ("b", logs("b")), state=InPlace, checkpointer=saver)
    await app.run(thread_id="t")
    assert (await app.get_state("t")).state == {"log": ["a", "b"]}
