"""Ways of writing a graph that people bring from other libraries."""

import operator
import threading
import time
from dataclasses import dataclass, field
from typing import Annotated, Any

import pydantic
import pytest
from agent_core import ConfigError
from agent_plugin_workflows import START, AgentState, Command, Graph, MemoryCheckpointer, RetryPolicy, interrupt

from tests.plugins.workflows.helpers import State, line, single


class Model(pydantic.BaseModel):
    n: int = 0
    log: Annotated[list[str], operator.add] = []


@dataclass
class Record:
    n: int = 0
    log: Annotated[list[str], operator.add] = field(default_factory=list)


@dataclass
class Tally:
    seen: list[Any] = field(init=False, default_factory=list)


def side_by_side(*nodes):
    graph = Graph(State)
    for index, node in enumerate(nodes):
        graph.add_node(f"n{index}", node).add_edge(START, f"n{index}")
    return graph.compile(MemoryCheckpointer())


@pytest.mark.parametrize("kind", [Model, Record])
async def test_a_node_that_returns_the_state_adds_only_what_is_new(kind):
    def count(state):
        state.n += 1
        return state

    async def note(state):
        state.log.append("new")
        return state

    app = line(count, note, ("ask", lambda _: interrupt()), state=kind, checkpointer=MemoryCheckpointer())
    paused = await app.run({"log": ["old"]}, thread_id="t")
    assert paused.state == (await app.resume("t", None)).state == kind(n=1, log=["old", "new"])


async def test_a_sync_node_whose_sibling_fails_is_not_run_twice():
    effects, began = [], threading.Event()

    def slow(state):
        began.set()
        time.sleep(0.1)
        effects.append("slow")

    def flaky(state):
        if began.wait(30) and "failed" not in effects:
            effects.append("failed")
            raise ValueError

    app = side_by_side(slow, flaky)
    with pytest.raises(ValueError, match="n1"):
        await app.run(thread_id="t")
    await app.resume("t")
    assert sorted(effects) == ["failed", "slow"]


async def test_a_command_answers_by_id_and_drops_no_update():
    app = side_by_side(lambda _: {"log": [interrupt("a")]}, lambda _: {"log": [interrupt("b")]})
    answers = {each.id: each.value.upper() for each in (await app.run(thread_id="t")).interrupts}
    with pytest.raises(ConfigError, match="update_state"):
        await app.run(Command({"n": 1}, resume=answers), thread_id="t")
    assert (await app.run(Command(resume=answers), thread_id="t")).state["log"] == ["A", "B"]


@pytest.mark.parametrize(("retry_on", "attempts"), [(lambda _: True, 2), (lambda _: False, 1), ([KeyError], 2)])
async def test_retry_on_takes_a_function_or_a_list(retry_on, attempts):
    tried = []
    with pytest.raises(KeyError):
        await single(lambda _: {}[tried.append(1)], retry=RetryPolicy(2, 0, retry_on=retry_on)).run()
    assert len(tried) == attempts


async def test_roles_one_breakpoint_and_fields_outside_init_survive():
    (tally := Tally()).seen.append(1)
    options = {"state": AgentState, "checkpointer": MemoryCheckpointer(), "interrupt_before": "say"}
    app = line(("say", lambda _: {"messages": [{"role": "ai", "content": "Hello"}]}), **options)
    await app.run({"messages": [("human", "Hi")], "metadata": {"tally": tally}}, thread_id="t")
    state = (await app.resume("t")).state
    assert ([each.role for each in state["messages"]], state["metadata"]["tally"].seen) == (["user", "assistant"], [1])
