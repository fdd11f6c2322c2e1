"""Chain, Parallel and Loop: agents made of other agents, built on a graph with `AgentState`."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

from agent_core import ConfigError, Json, Notice, in_thread, resolve

from .compiled import CompiledGraph
from .context import NodeContext
from .graph import Graph, runnable
from .host import WorkflowAgent
from .nodes import as_text, is_async, responses
from .state import AgentState, Schema
from .values import END, START, Command


class Team(WorkflowAgent):
    """Members are agents, teams, graphs, or functions from the latest text to the next."""

    def __init__(self, *members: Any, name: str = "", description: str = "", **options: Any) -> None:
        if len(members) == 1 and isinstance(members[0], list | tuple):
            members = tuple(members[0])
        if not members:
            raise ConfigError(f"A {type(self).__name__} needs at least one member.")
        self._has_options = bool(options)
        graph = Graph(AgentState, name=name or type(self).__name__.lower(), description=description)
        names = [self._add(graph, runnable(member)) for member in members]
        steps = self._connect(graph, names)
        super().__init__(graph.compile(max_steps=steps), **options)

    def _add(self, graph: Graph[AgentState], member: Any) -> str:
        base = getattr(member, "name", None) or getattr(member, "__name__", "step").strip("<>_")
        numbered = (f"{base}_{number}" for number in itertools.count(2))
        name: str = next(each for each in itertools.chain([base], numbered) if each not in graph.nodes)
        if isinstance(member, Team) and not member._has_options:  # as a subgraph it shares the whole exchange
            member = member.graph
        elif isinstance(member, CompiledGraph) and "last_response" not in member.schema.types:
            member = member.as_agent()
        elif callable(member):
            member = _text_step(name, member, graph.schema)
        graph.add_node(name, member)
        return name

    def _connect(self, graph: Graph[AgentState], names: list[str]) -> int:
        """Add the edges, and return the most steps that a run can take."""
        raise NotImplementedError


class Chain(Team):
    """An agent whose members run in order. Each sees the request and all said before it; the last one answers.

    Args:
        *members: Agents, teams, graphs, or functions from the latest text to the next.
        name: The agent's name; by default "chain".
        description: What it does, for when it acts as a tool.
        **options: Those of `WorkflowAgent`.

    Raises:
        ConfigError: There is no member.
    """

    def _connect(self, graph: Graph[AgentState], names: list[str]) -> int:
        graph.edges += itertools.pairwise([START, *names, END])
        return len(names)


class Parallel(Team):
    """An agent whose members run at once, unaware of each other. The answer holds each one's text under its name.

    Args:
        *members: Agents, teams, graphs, or functions from text to text.
        name: The agent's name; by default "parallel".
        description: What it does, for when it acts as a tool.
        **options: Those of `WorkflowAgent`.

    Raises:
        ConfigError: There is no member.
    """

    def _connect(self, graph: Graph[AgentState], names: list[str]) -> int:
        async def gather(state: AgentState) -> Json:
            said = state["node_responses"]
            return {"last_response": "\n\n".join(f"[{name}]\n{said.get(name, '')}" for name in names)}

        graph.add_node("__gather__", gather, idempotent=True).add_edge(names, "__gather__")
        graph.edges += [(START, name) for name in names]
        return 2


class Loop(Team):
    """An agent whose members run in order, again and again. The latest text is its answer.

    Args:
        *members: Agents, teams, graphs, or functions from the latest text to the next.
        max_iterations: The most rounds. Reaching it with `until` unmet gives a notice, not an error.
        until: A sync or async function of the latest text, called after each round. True ends the loop.
        **options: `name`, `description`, and those of `WorkflowAgent`.

    Raises:
        ConfigError: There is no member, or `max_iterations` is below 1.
    """

    def __init__(
        self, *members: Any, max_iterations: int = 10, until: Callable[[str], Any] | None = None, **options: Any
    ) -> None:
        if max_iterations < 1:
            raise ConfigError("max_iterations must be at least 1.")
        self._most, self._until = max_iterations, until
        super().__init__(*members, **options)

    def _connect(self, graph: Graph[AgentState], names: list[str]) -> int:
        async def check(state: AgentState, context: NodeContext) -> Command[Any]:
            done = context.step // (len(names) + 1)
            satisfied = bool(self._until and await resolve(self._until(state["last_response"])))
            if self._until and not satisfied and done >= self._most:
                context.session.emit(Notice(f"{graph.name} ran {done} times without meeting its condition."))
            update = {"metadata": {graph.name: {"iterations": done, "satisfied": satisfied}}}
            return Command(update, END if satisfied or done >= self._most else names[0])

        graph.add_node("__check__", check, idempotent=True, destinations=[names[0], END])
        graph.edges += itertools.pairwise([START, *names, "__check__"])
        return (len(names) + 1) * self._most


def _text_step(name: str, function: Callable[[str], Any], schema: Schema) -> Callable[[AgentState], Any]:
    async def step(state: AgentState) -> Json:
        given = state.get("last_response") or state.get("user_input", "")
        value = await resolve(function(given) if is_async(function) else await in_thread(function, given))
        return responses(name, as_text(value), schema)

    return step
