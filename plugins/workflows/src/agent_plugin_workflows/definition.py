"""Workflows written in YAML."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypedDict

import yaml
from agent_core import ConfigError, Json
from agent_core.kit.files import read_text
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from .compiled import MAX_STEPS, CompiledGraph
from .context import interrupt
from .graph import Graph
from .loading import find
from .nodes import Prompt, fill
from .state import AgentState, Schema, append, last, merge
from .values import END, START, Send

LARGEST_FILE = 1_000_000
DEEPEST_NESTING = 64
_TYPES = {"str": str, "int": int, "float": float, "bool": bool, "list": list, "dict": dict, "any": Any}
_REDUCERS = {"append": append, "merge": merge, "add": operator.add, "last": last}
_ENDS = {"START": START, "END": END}
_SYNONYMS = {"true": "yes", "y": "yes", "false": "no", "n": "no"}
_KINDS = ("function", "agent", "tool", "ask", "workflow")
TypeName = Literal["str", "int", "float", "bool", "list", "dict", "any"]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class FieldSpec(Strict):
    type: TypeName = "any"
    reducer: Literal["append", "merge", "add", "last"] | None = None
    default: Any = None


class AgentSpec(Strict):
    """Only settings that narrow or steer: a definition cannot grant itself rights."""

    model: str | None = None
    instructions: str | None = None
    tools: list[str] | None = None
    temp: float | None = None
    max_steps: int | None = None


class NodeSpec(Strict):
    function: str | None = None
    agent: AgentSpec | str | None = None
    tool: str | None = None
    ask: str | None = None
    workflow: str | None = None
    input: Any = None
    output: str | None = None
    retry: int | None = None
    timeout: float | None = None
    cache: bool = False
    idempotent: bool | None = None
    defer: bool = False


class EdgeSpec(Strict):
    source: str | list[str] = Field(alias="from")
    to: str | None = None
    by: str | None = None
    routes: dict[Any, str] | None = None
    otherwise: str | None = None
    each: str | None = None
    item: str = Field("item", alias="as")


class Definition(Strict):
    version: Literal[1] = 1
    name: str = ""
    description: str = ""
    max_steps: int = MAX_STEPS
    state: dict[str, FieldSpec | TypeName] = {}
    nodes: dict[str, NodeSpec]
    edges: list[list[str] | EdgeSpec] = []


def read_definition(path: Path, including: Sequence[Path] = ()) -> CompiledGraph[Any]:
    path = path.resolve()
    if path in including:
        raise ConfigError(f"{path} includes itself.")
    definition = _parse(path)
    graph = Graph(_state_type(definition), name=definition.name or path.stem, description=definition.description)
    specs = definition.state.items()
    graph.schema.defaults = {n: s.default for n, s in specs if isinstance(s, FieldSpec) and s.default is not None}
    for name, spec in definition.nodes.items():
        options = spec.model_dump(exclude={*_KINDS, "output"} if spec.ask else set(_KINDS))
        action = _action(name, spec, [*including, path])
        if spec.ask:
            options["idempotent"] = True
        graph.add_node(name, action, **options)
    for edge in definition.edges or [["START", *definition.nodes, "END"]]:
        _add_edge(graph, edge)
    return graph.compile(max_steps=definition.max_steps)


def _parse(path: Path) -> Definition:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise ConfigError(f"{path} is over 1 MB. Split it into workflows that include one another.")
        text = read_text(path)
        _check_shape(path, text)
        return Definition.model_validate(yaml.load(text, _Loader))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except (yaml.YAMLError, RecursionError) as error:
        raise ConfigError(f"{path} is not valid YAML: {error}") from None
    except ValidationError as error:
        faults = (f"\n- {'.'.join(map(str, each['loc'])) or 'the file'}: {each['msg']}" for each in error.errors()[:8])
        raise ConfigError(f"{path} is not a valid workflow:{''.join(faults)}") from None


def _check_shape(path: Path, text: str) -> None:
    depth = 0
    for event in yaml.parse(text):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > DEEPEST_NESTING:
            raise ConfigError(f"{path} is nested more than {DEEPEST_NESTING} levels deep. Flatten it.")
        if isinstance(event, yaml.AliasEvent):
            raise ConfigError(f"{path} uses a YAML alias (*name), which workflows do not support. Write it out.")


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """A node that was copied and not renamed must not silently replace the first."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"the key {key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def _state_type(definition: Definition) -> Any:
    standard = Schema(AgentState)
    hints: Json = {"user_input": str}
    hints |= {name: Annotated[standard.types[name], reducer] for name, reducer in standard.reducers.items()}
    hints |= {spec.output: Any for spec in definition.nodes.values() if spec.output and spec.output not in hints}
    for name, given in definition.state.items():
        spec = FieldSpec(type=given) if isinstance(given, str) else given
        implied = {"append": "list", "merge": "dict"}.get(spec.reducer or "", spec.type)
        hints[name] = Annotated[_TYPES[implied], _REDUCERS[spec.reducer]] if spec.reducer else _TYPES[spec.type]
    return TypedDict("State", hints, total=False)  # type: ignore[operator]


def _action(name: str, spec: NodeSpec, including: list[Path]) -> Any:
    folder = including[-1].parent
    if len(spec.model_fields_set & set(_KINDS)) != 1:
        raise ConfigError(f"The node {name} needs exactly one of {', '.join(_KINDS)}.")
    if spec.ask:
        return lambda state: {spec.output or "last_response": interrupt(fill(spec.ask, state))}
    if spec.workflow and spec.workflow.lower().endswith((".yaml", ".yml")):
        return read_definition(folder / spec.workflow, including)
    if code := spec.function or spec.workflow or (isinstance(spec.agent, str) and spec.agent):
        return find(code, folder)
    if spec.tool:
        return find(spec.tool, folder) if ":" in spec.tool else spec.tool
    agent = spec.agent or AgentSpec()
    assert isinstance(agent, AgentSpec)
    options = agent.model_dump(include={"model", "temp", "max_steps"}, exclude_none=True)
    return Prompt(agent.instructions or "", allow=agent.tools, **options)


def _add_edge(graph: Graph[Any], edge: list[str] | EdgeSpec) -> None:
    def node(name: str) -> str:
        return _ENDS.get(name, name)

    if isinstance(edge, list):
        graph.edges += itertools.pairwise(map(node, edge))
    elif edge.to and not (edge.by or edge.each or edge.routes):
        graph.add_edge(node(edge.source) if isinstance(edge.source, str) else edge.source, node(edge.to))
    elif isinstance(edge.source, str) and edge.to and edge.each:
        graph.schema.fields_of({edge.each: None}, "An edge's `each`")
        graph.add_conditional_edges(node(edge.source), _fan_out(edge.each, edge.item, edge.to), [edge.to])
    elif isinstance(edge.source, str) and edge.by and edge.routes:
        graph.schema.fields_of({edge.by: None}, "An edge's `by`")
        routes = {_label(label): node(target) for label, target in edge.routes.items()}
        routes |= {"otherwise": node(edge.otherwise)} if edge.otherwise else {}
        graph.add_conditional_edges(node(edge.source), _router(edge.by, routes), routes)
    else:
        raise ConfigError(f"The edge from {edge.source} needs `to`, or `each` and `to`, or `by` and `routes`.")


def _fan_out(field: str, item: str, target: str) -> Callable[[Json], list[Send]]:
    def send(state: Json) -> list[Send]:
        if not isinstance(items := state.get(field), list):
            raise ConfigError(f"`each: {field}` needs a list, not {items!r:.100}.")
        return [Send(target, state | {item: each}) for each in items]

    return send


def _router(field: str, routes: dict[str, str]) -> Callable[[Json], list[str]]:
    def route(state: Json) -> list[str]:
        labels = map(_label, append([], state.get(field)))
        return [label if label in routes or "otherwise" not in routes else "otherwise" for label in labels]

    return route


def _label(value: Any) -> str:
    """Labels come from people, models and YAML's own idea of `yes`, so case and a full stop do not count."""
    text = str(value).strip().rstrip(".").lower()
    return _SYNONYMS.get(text, text)
