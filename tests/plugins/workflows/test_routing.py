"""Deferred nodes, commands for the parent, messages by id, deps, and what survives a checkpoint."""

from dataclasses import replace
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest
from agent_core import Agent, ConfigError, Message, ToolContext
from agent_core.testing import call
from agent_plugin_workflows import (
    END,
    START,
    AgentState,
    Command,
    Graph,
    MemoryCheckpointer,
    NodeContext,
    RemoveMessage,
    Send,
    SqliteCheckpointer,
    add_messages,
    interrupt,
)

from tests.plugins.workflows.helpers import State, line, logs, scripted, single


def wired(edges, defer="", **actions):
    graph = Graph(State)
    for name in dict.fromkeys(target for _, target in edges if target != END):
        graph.add_node(name, actions.get(name, logs(name)), defer=name in defer.split())
    for edge in edges:
        graph.add_edge(*edge)
    return graph


UNEVEN = [(START, "a"), (START, "b"), ("b", "b2"), ("b2", "b3"), ("b3", END), ("a", "d"), ("b2", "d")]


async def test_a_deferred_node_runs_once_when_all_else_has_finished():
    assert (await wired(UNEVEN, "d").compile().run({})).state["log"] == ["a", "b", "b2", "b3", "d"]
    both = wired([*UNEVEN, ("b", "e"), ("d", "e")], "d e")
    assert (await both.compile().run({})).state["log"] == ["a", "b", "b2", "b3", "d", "e", "e"]


async def test_a_deferred_node_is_still_due_after_a_pause_and_an_edit():
    graph = wired(UNEVEN, "d", b3=lambda state: {"log": [interrupt()]})
    await graph.compile(SqliteCheckpointer("t.db")).run({}, thread_id="t")
    app = graph.compile(SqliteCheckpointer("t.db"))
    await app.update_state("t", {"n": 1})
    assert (await app.resume("t", "yes")).state["log"] == ["a", "b", "b2", "yes", "d"]


def parent_of(child, checkpointer=None, there=None):
    graph = Graph(State).add_node("child", child, destinations=["there"]).add_node("there", there or logs("there"))
    return graph.add_edge(START, "child").compile(checkpointer)


def leave(state):
    return Command({"log": ["left"]}, "there", graph=Command.PARENT)


@pytest.mark.parametrize("checkpointer", [None, MemoryCheckpointer()])
async def test_a_command_for_the_parent_ends_the_subgraph(checkpointer):
    child = line(("first", logs("first")), leave, ("never", logs("never")))
    assert (await parent_of(child, checkpointer).run({"log": ["in"]})).state["log"] == ["in", "left", "there"]


async def test_commands_for_the_parent_outlast_a_pause_beside_them():
    ran = []

    def work(word):
        ran.append(word)
        return Command({"log": [word or interrupt()]}, "there", graph=Command.PARENT)

    child = Graph(State).add_node(work).add_conditional_edges(START, lambda _: [Send("work", "x"), Send("work", "")])
    app = parent_of(child, MemoryCheckpointer())
    await app.run({}, thread_id="t")
    assert (await app.resume("t", "y")).state["log"] == ["x", "y", "there"]
    assert ran.count("x") == 1


async def test_a_command_for_the_parent_needs_one():
    with pytest.raises(ConfigError, match="no subgraph"):
        await single(leave).run({})


def texts(messages):
    return [each.text for each in messages]


def test_messages_are_replaced_and_removed_by_id():
    old = add_messages([Message("user", "old")], ["same", "same", {"role": "ai", "content": "draft", "id": "d"}])
    assert len({each.id for each in old} - {""}) == 4
    new = add_messages(old, [Message("assistant", "final", id="d"), RemoveMessage(old[1].id), "more"])
    assert texts(new) == ["old", "same", "final", "more"]
    assert add_messages(new, new) == new
    with pytest.raises(ConfigError, match="no message with the id 'x'"):
        add_messages(new, RemoveMessage("x"))


async def test_a_subgraphs_edits_to_messages_reach_the_parent_and_its_checkpoints():
    def edit(state):
        first, second = state["messages"]
        return {"messages": [RemoveMessage(first.id), replace(second, text="redacted"), "new"]}

    app = line(("inner", line(edit, state=AgentState)), state=AgentState, checkpointer=MemoryCheckpointer())
    await app.run({"messages": ["one", "secret"]}, thread_id="t")
    assert texts((await app.get_state("t")).state["messages"]) == ["redacted", "new"]


async def test_parallel_subgraphs_that_say_the_same_are_both_heard():
    child = line(("say", lambda state: {"messages": ["yes"]}), state=AgentState)
    graph = Graph().add_node("a", child).add_node("b", child).add_edge(START, "a").add_edge(START, "b")
    assert texts((await graph.compile().run({"messages": ["well?"]})).state["messages"]) == ["well?", "yes", "yes"]


async def test_deps_reach_nodes_subgraphs_agents_and_tools_and_are_not_saved():
    def whose(context: ToolContext[str]) -> str:
        """Say whose."""
        return context.deps

    def read(state, context: NodeContext[str]):
        return {"log": [context.deps]}

    helper = scripted("helper", [call("whose"), "done"], tools=[whose], deps_type=str)
    graph = Graph(State).add_sequence([read, ("ask", lambda _: {"n": interrupt()}), ("inner", line(read))])
    graph.add_node("helper", helper, input="Go", output="text").add_edge(START, "read").add_edge("inner", "helper")
    app = graph.compile(MemoryCheckpointer())
    await app.run({}, thread_id="t", deps="first")
    assert (await app.resume("t", 1, deps="second")).state["log"] == ["first", "second"]
    assert helper.resolve_model().requests[-1].messages[-1].text == "second"
    assert (await line(read).as_agent().run("{}", deps="third")).output["log"] == ["third"]
    async with Agent().session() as session:
        with pytest.raises(ConfigError, match="session's deps"):
            await app.run({}, session=session, deps="other")


async def test_a_cached_result_is_not_given_to_other_deps():
    app = single(lambda state, context: {"text": context.deps}, cache=True)
    assert [(await app.run({}, deps=shop)).state["text"] for shop in "ab"] == ["a", "b"]


async def test_a_saved_time_keeps_its_zone():
    oslo = ZoneInfo("Europe/Oslo")
    given = {
        "at": datetime(2027, 3, 25, 9, tzinfo=oslo),
        "twice": datetime(2027, 10, 31, 2, 30, tzinfo=oslo, fold=1),
        "daily": time(9, tzinfo=oslo),
        "zone": oslo,
    }
    app = line(("idle", lambda state: None), state=dict, checkpointer=MemoryCheckpointer())
    await app.run(given, thread_id="t")
    state = (await app.get_state("t")).state
    assert repr(state) == repr(given)
    assert (state["at"] + timedelta(days=7)).isoformat() == "2027-04-01T09:00:00+02:00"


@pytest.mark.parametrize("bad", ["{not json", '{"unknown": 1}'])
async def test_a_rejected_prompt_leaves_the_question_waiting(bad):
    agent = line(("ask", lambda state: {"text": interrupt("Name?")})).as_agent(output="text")
    (question,) = (await agent.run("{}", id="chat")).pending
    for _ in range(2):
        with pytest.raises(ConfigError):
            await agent.run(bad, id="chat")
    async with agent.session("chat") as session:
        assert session.pending == (question,)
        assert (await session.resume({question.call_id: "Ada"})).text == "Ada"
