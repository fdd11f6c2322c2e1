"""Building a graph, and the checks that it must pass before it can run."""

from __future__ import annotations

import itertools
import re
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Generic, Literal, Self

from agent_core import Agent, ConfigError, Tool, suggestion

from .checkpoints import Checkpointer
from .compiled import MAX_STEPS, CompiledGraph
from .edges import Branch, Join
from .nodes import Cache, Node, Prompt, agent_node, function_node, is_async, subgraph_node, tool_node
from .state import AgentState, Schema
from .values import END, START, CachePolicy, Command, RetryPolicy, S


class Graph(Generic[S]):
    """Nodes that update a shared state, and the edges between them. Every method returns the graph."""

    def __init__(self, state: type[S] = AgentState, *, name: str = "workflow", description: str = "") -> None:  # type: ignore[assignment]
        self.schema, self.name, self.description = Schema(state), name, description
        self.nodes: dict[str, Node] = {}
        self.edges: list[tuple[str, str]] = []
        self.branches: list[Branch] = []
        self.joins: list[Join] = []

    def add_node(
        self,
        name: Any,
        action: Any = None,
        *,
        input: Any = None,
        output: str | Callable[[Any], Any] | None = None,
        output_type: Any = None,
        retry: int | RetryPolicy | None = None,
        timeout: float | None = None,
        cache: bool | CachePolicy = False,
        idempotent: bool | None = None,
        destinations: Iterable[str] = (),
    ) -> Self:
        """`action` is a function, an `Agent`, a `Prompt`, a tool, a tool's name, or another graph."""
        if action is None:
            name, action = getattr(name, "name", None) or getattr(name, "__name__", ""), name
        if not isinstance(name, str) or name in ("", "<lambda>", START, END):
            raise ConfigError(f"{name!r} cannot name a node. Write add_node('name', action).")
        if name in self.nodes:
            raise ConfigError(f"There is already a node called {name}.")
        if timeout is not None and timeout <= 0:
            raise ConfigError(f"The timeout of the node {name} must be above 0 seconds.")
        node = self._node(name, action, input, output, output_type)
        if idempotent is None and (retry or cache or node.kind != "function"):  # the other kinds record each call
            idempotent = True
        self.nodes[name] = replace(
            node,
            retry=RetryPolicy(max_attempts=retry + 1) if isinstance(retry, int) else retry,
            timeout=timeout,
            cache=Cache(CachePolicy() if cache is True else cache) if cache else None,
            idempotent=idempotent,
            destinations=tuple(destinations) or (_promised(action, inside=Command) if node.kind == "function" else ()),
        )
        return self

    def _node(self, name: str, action: Any, input: Any, output: Any, output_type: Any) -> Node:
        action = runnable(action)
        if isinstance(action, Agent | Prompt):
            return agent_node(name, action, self.schema, input, output, output_type)
        if isinstance(action, Tool | str):
            return tool_node(name, action, self.schema, input, output)
        if isinstance(action, CompiledGraph):
            return subgraph_node(name, action, self.schema, input, output)
        if not callable(action):
            raise ConfigError(f"The node {name} must be a function, agent, tool or graph, not {type(action).__name__}.")
        if input or output or output_type:
            raise ConfigError(
                f"The node {name} is a function, which reads and writes the state without input= or output=."
            )
        return function_node(name, action)

    def add_edge(self, source: str | Sequence[str], target: str) -> Self:
        """With several sources it is a join: `target` runs once all of them have finished."""
        if isinstance(source, str):
            self.edges.append((source, target))
        else:
            self.joins.append(Join(tuple(dict.fromkeys(source)), target))
        return self

    def add_conditional_edges(
        self, source: str, router: Callable[[Any], Any], routes: Mapping[Any, str] | Iterable[str] | None = None
    ) -> Self:
        """`router(state)` returns a label, a `Send`, or a list of them. `routes` maps labels to nodes."""
        if not callable(router):
            raise ConfigError(f"The router after {source} must be a function of the state.")
        routes = _promised(router) or None if routes is None else routes
        labelled = None if routes is None else dict(routes) if isinstance(routes, Mapping) else {n: n for n in routes}
        self.branches.append(Branch(source, router, labelled, is_async(router)))
        return self

    def add_sequence(self, nodes: Iterable[Any]) -> Self:
        """Add functions or (name, action) pairs, each followed by the next."""
        known = len(self.nodes)
        for node in nodes:
            self.add_node(*node) if isinstance(node, tuple) else self.add_node(node)
        names = list(self.nodes)[known:]
        self.edges += itertools.pairwise(names)
        return self

    def set_entry_point(self, name: str) -> Self:
        return self.add_edge(START, name)

    def set_finish_point(self, name: str) -> Self:
        return self.add_edge(name, END)

    def compile(
        self,
        checkpointer: Checkpointer | None = None,
        *,
        interrupt_before: Iterable[str] = (),
        interrupt_after: Iterable[str] = (),
        max_steps: int = MAX_STEPS,
        name: str = "",
    ) -> CompiledGraph[S]:
        """Check the graph and make it runnable. Every fault is reported at once."""
        graph = CompiledGraph[S](self, checkpointer, interrupt_before, interrupt_after, max_steps, name or self.name)
        if faults := list(dict.fromkeys(self._faults(graph))):
            raise ConfigError(f"The workflow {graph.name} is not valid:" + "".join(f"\n- {each}" for each in faults))
        return graph

    def _faults(self, graph: CompiledGraph[S]) -> Iterable[str]:
        arrows = graph.arrows()
        sources = [arrow.source for arrow in arrows] + [branch.source for branch in self.branches]
        targets = [arrow.target for arrow in arrows]
        for name in (*sources, *targets, *graph.interrupt_before, *graph.interrupt_after):
            if name not in self.nodes and name not in (START, END):
                yield f"There is no node {name!r}.{suggestion(str(name), self.nodes)}"
        if END in sources or START in targets:
            yield "No edge may leave END or lead to START."
        if START not in sources:
            yield "Nothing runs first. Add an edge from START."
            return
        following: dict[str, list[str]] = {}
        for arrow in arrows:
            following.setdefault(arrow.source, []).append(arrow.target)
        reached, frontier = {START}, [START]
        while frontier:
            fresh = set(following.get(frontier.pop(), ())) - reached
            reached |= fresh
            frontier += fresh
        if not any(branch.routes is None and branch.source in reached for branch in self.branches):
            for name in (name for name in self.nodes if name not in reached):
                yield f"Nothing leads to {name}. Add an edge, or destinations= on a node that goes there by Command."


def runnable(given: Any) -> Any:
    """A graph compiled; what can act as an agent, such as a planner's engine, as one; anything else as it is."""
    if isinstance(given, Graph):
        return given.compile()
    return given.as_agent() if hasattr(given, "as_agent") and not isinstance(given, CompiledGraph) else given


def _promised(function: Any, inside: type | None = None) -> tuple[str, ...]:
    """The names in a return annotation such as `Literal["a", "b"]` or `Command[Literal["a", "b"]]`."""
    hint = getattr(function, "__annotations__", {}).get("return")
    if isinstance(hint, str):
        written = re.fullmatch(r"Command\[Literal\[(.*)\]\]" if inside else r"Literal\[(.*)\]", hint)
        words = [word.strip() for word in written[1].split(",")] if written else []
        known = getattr(function, "__globals__", {})
        return tuple(word.strip("'\"") if word[0] in "'\"" else known.get(word, word) for word in words)
    if inside:
        hint = typing.get_args(hint)[0] if typing.get_origin(hint) is inside else None
    return typing.get_args(hint) if typing.get_origin(hint) is Literal else ()
