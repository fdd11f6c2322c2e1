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
    """Nodes that update a shared state, and the edges between them.

    The methods that build it return the graph, so calls can be chained. `compile` makes it runnable.

    Args:
        state: A TypedDict, dataclass or pydantic model, `dict` for any keys, or any other type as one value. A field
            written `Annotated[type, reducer]` folds updates in with `reducer(old, new)`.
        name: The name in events, errors and drawings.
        description: What it does, for when it acts as an agent or a tool.

    Attributes:
        name: As given.
        description: As given.
        schema: The fields of the state, with their types and reducers.
        nodes: The nodes by name.
        edges: The plain edges, as `(source, target)`.
        branches: The conditional edges.
        joins: The edges that wait for several sources.
    """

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
        defer: bool = False,
    ) -> Self:
        """Add a node, and return the graph.

        Args:
            name: The node's name. An action given alone in its place goes by its own name.
            action: A function, an `Agent`, a `Prompt`, a tool, a tool's name, or another graph. A function, sync or
                async, takes `(state)` or `(state, context)` and returns an update, a `Command` or None.
            input: What an agent, tool or subgraph gets: a field's name, a template with `{field}` in it, or a function
                of the state. By default an agent gets the conversation, and the others the fields that they name.
            output: Where their result goes: a field's name, or a function from the result to an update.
            output_type: The type of an agent's structured answer.
            retry: How many more times to try after an error, or a `RetryPolicy`.
            timeout: The most seconds for one attempt, after which it fails with `TimeoutError`.
            cache: True or a `CachePolicy`, to reuse the result for the same input.
            idempotent: Whether the node may run again after it was cut off. By default a person is asked, if it is
                a function with no `retry` or `cache`.
            destinations: The nodes that it may go to by `Command`, for checks and drawings. By default they are read
                from a return type such as `Command[Literal["a", "b"]]`. A subgraph names those of `Command.PARENT`.
            defer: Once it is due, wait until no other node is, and then run once. A `Send` to it does not wait.

        Raises:
            ConfigError: The name is taken or not allowed, or the action and options do not fit each other or the state.
        """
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
            defer=defer,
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
        """Make `target` run after `source`, and return the graph.

        Args:
            source: A node or START. Several nodes make a join: `target` runs once all of them have finished.
            target: A node or END.
        """
        if isinstance(source, str):
            self.edges.append((source, target))
        else:
            self.joins.append(Join(tuple(dict.fromkeys(source)), target))
        return self

    def add_conditional_edges(
        self, source: str, router: Callable[[Any], Any], routes: Mapping[Any, str] | Iterable[str] | None = None
    ) -> Self:
        """Let a function choose what runs after `source`, and return the graph.

        Args:
            source: A node or START.
            router: A sync or async function of the state. It returns a label, END, a `Send`, or a list of them.
            routes: A mapping from labels to nodes, or the names of the possible nodes. By default the labels are nodes'
                names, limited to those in the router's `Literal` return type if it has one.

        Raises:
            ConfigError: `router` is not callable.
        """
        if not callable(router):
            raise ConfigError(f"The router after {source} must be a function of the state.")
        routes = _promised(router) or None if routes is None else routes
        labelled = None if routes is None else dict(routes) if isinstance(routes, Mapping) else {n: n for n in routes}
        self.branches.append(Branch(source, router, labelled, is_async(router)))
        return self

    def add_sequence(self, nodes: Iterable[Any]) -> Self:
        """Add nodes, each followed by the next, and return the graph. The first still needs an edge to it.

        Args:
            nodes: Functions or `(name, action)` pairs.

        Raises:
            ConfigError: `add_node` refuses one of them.
        """
        known = len(self.nodes)
        for node in nodes:
            self.add_node(*node) if isinstance(node, tuple) else self.add_node(node)
        names = list(self.nodes)[known:]
        self.edges += itertools.pairwise(names)
        return self

    def set_entry_point(self, name: str) -> Self:
        """Add an edge from START to the node `name`, and return the graph."""
        return self.add_edge(START, name)

    def set_finish_point(self, name: str) -> Self:
        """Add an edge from the node `name` to END, and return the graph."""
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
        """Check the graph and return it in runnable form.

        Args:
            checkpointer: Where to save each step. Without one, a run cannot be resumed.
            interrupt_before: Nodes before which a run pauses.
            interrupt_after: Nodes after which a run pauses.
            max_steps: The most steps of one call to `run` or `resume`.
            name: A name in place of the graph's.

        Raises:
            ConfigError: The graph has faults, such as an unknown or unreachable node. All are listed at once.
        """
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
    """Bring something into the form in which it runs.

    Returns:
        A `Graph` compiled; what has `as_agent`, such as a planner's engine, as an agent; a compiled graph or anything
            else as it is.

    Raises:
        ConfigError: It is a graph that does not compile.
    """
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


StateGraph = Graph
"""`Graph`, under the name that LangGraph gives it."""
