import operator
from typing import Annotated, TypedDict

from agent_core import Agent
from agent_core.testing import ScriptedProvider
from agent_plugin_workflows import END, START, Graph


class State(TypedDict, total=False):
    n: int
    text: str
    log: Annotated[list, operator.add]


def logs(name):
    return lambda state: {"log": [name]}


def line(*nodes, state=State, **options):
    """A graph that runs functions or (name, action) pairs in order."""
    graph = Graph(state).add_sequence(nodes)
    names = list(graph.nodes)
    return graph.add_edge(START, names[0]).add_edge(names[-1], END).compile(**options)


def single(action, checkpointer=None, **options):
    return Graph(State).add_node("only", action, **options).add_edge(START, "only").compile(checkpointer)


def scripted(name, replies, **options):
    return Agent(model=ScriptedProvider(replies), name=name, **options)


def prompts(agent):
    return [request.messages[0].text for request in agent.resolve_model().requests]
