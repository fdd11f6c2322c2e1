"""The kinds of node: function, agent, tool and subgraph. Each becomes `action(state, context)`."""

from __future__ import annotations

import hashlib
import inspect
import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from agent_core import (
    Agent,
    AgentError,
    ConfigError,
    Executor,
    Json,
    Message,
    Refused,
    RunResult,
    Session,
    Tool,
    ToolError,
    core_settings,
    pause_for_approval,
    suggestion,
    to_json,
)

from .codec import Codec, dumps
from .context import NodeContext, Paused
from .engine import Outcome, Run
from .state import Schema
from .values import UNSET, CachePolicy, Command, RemoveMessage, RetryPolicy, ToParent

if TYPE_CHECKING:
    from .compiled import CompiledGraph

Action = Callable[[Any, NodeContext], Any]
CACHE_ENTRIES = 1024
_PLACEHOLDER = re.compile(r"\{(\w+)\}")


class Prompt:
    """An agent node that uses the model and plugins of whoever runs the workflow.

    Args:
        instructions: Text added to the system prompt.
        allow: The only tools that it may use; None adds no limit.
        **options: Those of a session, such as `model`.

    Attributes:
        instructions: As given.
        allow: As given.
        options: The other keywords.
    """

    def __init__(self, instructions: str = "", *, allow: list[str] | None = None, **options: Any) -> None:
        self.instructions, self.allow, self.options = instructions, allow, options


class Cache:
    """Results are kept encoded, so that no run can change another's. Each holds only for equal `deps`."""

    def __init__(self, policy: CachePolicy) -> None:
        self._policy = policy
        self._entries: dict[str, tuple[float, Any, Any]] = {}

    def key(self, user: str, state: Any, codec: Codec) -> str:
        return digest(dumps([user, codec.encode(self._policy.key(state) if self._policy.key else state)]))

    def get(self, key: str, deps: Any, codec: Codec) -> Outcome | None:
        saved, made_with, outcome = self._entries.get(key, (0.0, None, None))
        expired = self._policy.ttl is not None and time.monotonic() - saved >= self._policy.ttl
        return None if expired or made_with != deps else codec.decode(outcome)

    def put(self, key: str, deps: Any, outcome: Outcome, codec: Codec) -> None:
        self._entries[key] = (time.monotonic(), deps, codec.encode(outcome))
        if len(self._entries) > CACHE_ENTRIES:
            self._entries.pop(next(iter(self._entries)), None)


@dataclass(frozen=True)
class Node:
    name: str
    kind: str
    source: Any  # what the user gave
    action: Action
    is_async: bool = True
    needs_session: bool = True
    retry: RetryPolicy | None = None
    timeout: float | None = None
    cache: Cache | None = None
    idempotent: bool | None = True  # None where nobody has said
    destinations: tuple[str, ...] = ()
    defer: bool = False


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()


def is_async(function: Any) -> bool:
    return any(map(inspect.iscoroutinefunction, (function, type(function).__call__, inspect.unwrap(function))))


def as_text(value: Any) -> str:
    import json

    return value if isinstance(value, str) else json.dumps(to_json(value), ensure_ascii=False)


def fields(state: Any) -> Mapping[str, Any]:
    return state if isinstance(state, Mapping) else getattr(state, "__dict__", None) or to_json(state)


def fill(template: Any, state: Any) -> Any:
    """Put state fields in place of `{name}`. A text that is only a placeholder keeps the field's type."""
    if isinstance(template, Mapping):
        return {key: fill(item, state) for key, item in template.items()}
    if isinstance(template, list):
        return [fill(item, state) for item in template]
    if not isinstance(template, str):
        return template
    values = fields(state)

    def value_of(match: re.Match[str]) -> Any:
        if match[1] not in values:
            raise ConfigError(f"The state has no value for {match[0]}.{suggestion(match[1], values)}")
        return values[match[1]]

    whole = _PLACEHOLDER.fullmatch(template)
    return value_of(whole) if whole else _PLACEHOLDER.sub(lambda match: as_text(value_of(match)), template)


def _reader(given: Any, schema: Schema) -> Callable[[Any], Any]:
    """`input=` is a function of the state, a field's name, or a template."""
    if callable(given):
        return given  # type: ignore[no-any-return]
    template = f"{{{given}}}" if isinstance(given, str) and given in schema.types else given
    return lambda state: fill(template, state)


def _check_output(name: str, output: Any, schema: Schema) -> None:
    if isinstance(output, str):
        schema.fields_of({output: None}, f"The output of {name}")


def function_node(name: str, function: Callable[..., Any]) -> Node:
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except ValueError:  # a built-in
        return Node(name, "function", function, lambda state, _: function(state), False, False)
    required = [each for each in parameters if each.default is each.empty and each.kind < each.VAR_POSITIONAL]
    if not parameters or len(required) > 2:
        raise ConfigError(f"The function of the node {name} must take (state) or (state, context).")
    if len(required) == 2:
        return Node(name, "function", function, function, is_async(function))
    return Node(name, "function", function, lambda state, _: function(state), is_async(function), False)


def tool_node(name: str, tool: Tool | str, schema: Schema, input: Any, output: Any) -> Node:
    _check_output(name, output, schema)

    async def call(state: Any, context: NodeContext) -> Any:
        if input is None:
            known = tool if isinstance(tool, Tool) else (await context.session.toolbox.refresh()).get(tool)
            wanted = known.schema.get("properties", ()) if known else ()
            arguments = {key: value for key, value in fields(state).items() if key in wanted}
        else:
            arguments = _reader(input, schema)(state)
        result = await context.call_tool(tool, arguments)
        if result.is_error:
            raise (Refused if result.outcome == "refused" else ToolError)(result.text)
        value = result.text if result.data is None or not isinstance(tool, Tool) else result.data
        if output:
            return {output: value} if isinstance(output, str) else output(result)
        return {name: value} if schema.has(name) else responses(name, result.text, schema)

    return Node(name, "tool", tool, call)


def agent_node(name: str, agent: Agent | Prompt, schema: Schema, input: Any, output: Any, output_type: Any) -> Node:
    _check_output(name, output, schema)
    if input is None and not any(map(schema.has, ("messages", "user_input", "last_response"))):
        raise ConfigError(f"The agent node {name} needs input=: a state field, a template or a function.")
    if output is None and not responses(name, "", schema):
        raise ConfigError(f"The agent node {name} needs output=: a state field or a function of its result.")
    read = conversation if input is None else _reader(input, schema)

    async def ask(state: Any, context: NodeContext) -> Any:
        parent = context.session
        options: Json = {"agent": agent} if isinstance(agent, Agent) else dict(agent.options)
        own = agent.approver if isinstance(agent, Agent) else None
        if own and parent.approver is pause_for_approval and not parent.parent:  # only the workflow's default
            options["approver"] = own
        child_id = digest(parent.id + context.key)[:16]
        async with parent.child(name, child_id, **options) as child:
            if parent.service(Executor).confined and not child.service(Executor).confined:
                child.restrict("bash", reason=f"the workflow is sandboxed, and the agent {name} lacks sandbox=True")
            if isinstance(agent, Prompt):
                child.restrict(allow=agent.allow)
                text = f"{agent.instructions}\n"  # with a line end it is never taken for a file's name
                child.settings[core_settings.APPEND_SYSTEM_PROMPT] = [
                    *child.settings[core_settings.APPEND_SYSTEM_PROMPT],
                    text,
                ]
            if any(message.origin in ("", "summary") for message in child.messages):
                given = {call: context._answer_to(pause) for call, pause in _pause_names(child).items()}
                answers = {call: answer for call, answer in given.items() if answer is not UNSET}
                result = await child.resume(answers, output_type=output_type)
            elif context._graph_run.journal.read(context._graph_task.id, "waits") and not context._graph_task.held:
                raise AgentError(f"The conversation of {name} is gone. Resume with the session store that began it.")
            else:
                prompt = read(state)
                prompt = prompt if isinstance(prompt, Message) else as_text(prompt)
                result = await child.run(prompt, output_type=output_type)
            if result.pending:
                names = _pause_names(child)
                raise Paused(*(context._question(names[p.call_id], p.prompt, p.kind, p.data) for p in result.pending))
        return _agent_update(name, result, schema, output, output_type)

    return Node(name, "agent", agent, ask)


def _pause_names(child: Session) -> dict[str, str]:
    """A call may pause more than once, so an answer belongs to the pause and not to the call."""
    return {call_id: entry_id[:8] for call_id, entry_id in child.log.pause_ids().items()}


def _agent_update(name: str, result: RunResult, schema: Schema, output: Any, output_type: Any) -> Any:
    if output is None:
        return responses(name, result.text, schema)
    if isinstance(output, str):
        return {output: result.text if output_type is None else result.output}
    return output(result)


def responses(name: str, text: str, schema: Schema) -> Json:
    message = Message("assistant", text, origin=name)
    update = {"last_response": text, "node_responses": {name: text}, "messages": [message]}
    return {
        key: value
        for key, value in update.items()
        if key in schema.reducers or (key == "last_response" and schema.has(key))
    }


def conversation(state: Any) -> str | Message:
    """An agent node's default prompt: the request, and what has been said since."""
    if isinstance(state, str):
        return state
    values = fields(state)
    said = [
        each if isinstance(each, Message) else Message("user", as_text(each)) for each in values.get("messages") or ()
    ]
    if not any(message.role == "assistant" for message in said) and values.get("last_response"):
        said.append(Message("assistant", values["last_response"]))
    if (request := values.get("user_input")) and not any(message.text == request for message in said):
        said.insert(0, Message("user", request))
    parts = [f"[{message.origin or message.role}]\n{message.text}" for message in said]
    text = said[0].text if len(said) == 1 else "\n\n".join(parts)
    return Message("user", text, tuple(each for message in said for each in message.attachments))


def _without_removals(value: Any) -> Any:
    return [each for each in value if not isinstance(each, RemoveMessage)] if type(value) is list else value


def _as_own_command(name: str, commands: list[ToParent], parent: Run) -> Command[Any]:
    """Several nodes of one step may each have sent one."""
    goto = [target for each in commands for target in each.goto]
    if len(commands) == 1:
        return Command(commands[0].update, goto)
    schema, values = parent.graph.schema, parent.head.values
    updates = [(name, schema.fields_of(each.update, f"The update from {name}")) for each in commands]
    after = schema.apply(values, updates)
    return Command(schema.changes(values, after) if schema.is_record else schema.view(after), goto)


def subgraph_node(name: str, graph: CompiledGraph[Any], schema: Schema, input: Any, output: Any) -> Node:
    _check_output(name, output, schema)
    inner = graph.schema
    if input is None and not (schema.is_open or inner.is_open or inner.types.keys() & schema.types.keys()):
        raise ConfigError(f"The subgraph {name} shares no state field with its parent, so it needs input=.")

    async def descend(state: Any, context: NodeContext) -> Any:
        before = schema.fields_of(state, "The state") if context._graph_task.arg is UNSET else {}
        if input is not None:
            given = _reader(input, schema)(state)
        elif context._graph_task.arg is UNSET:
            shared = {key: value for key, value in before.items() if inner.has(key)}
            given = shared if inner.is_record else state
        else:
            given = state
        outer = context._graph_run
        run = Run(graph, outer.scope, context.key, outer.path_of(context._graph_task))
        if head := await graph._reopen(run):
            waiting = ((each.id, context._answer_to(each.id)) for each in run.journal.interrupts(head))
            await run.answer({id: answer for id, answer in waiting if answer is not UNSET})
        else:
            await run.start(given, None)
        result = await run.finish()
        if result.interrupts:
            prefixed = (context._question(each.id, *each[2:])._replace(node=each.node) for each in result.interrupts)
            raise Paused(*prefixed)
        if run.for_parent:
            return _as_own_command(name, run.for_parent, outer)
        if output:
            return {output: result.state} if isinstance(output, str) else output(result.state)
        if not schema.is_record:
            return result.state
        # Only what the subgraph changed: handing back its whole state would append the parent's lists to themselves.
        start = inner.initial(inner.fields_of(given, "The input"))
        update = schema.changes(start, run.head.values)
        if input is not None or context._graph_task.arg is not UNSET:  # those messages were never the parent's to lose
            update = {key: _without_removals(value) for key, value in update.items()}
        if "node_responses" in schema.reducers and "last_response" in run.head.values:
            update["node_responses"] = update.get("node_responses", {}) | {name: run.head.values["last_response"]}
        return update

    return Node(name, "subgraph", graph, descend, needs_session=graph._needs_session)
