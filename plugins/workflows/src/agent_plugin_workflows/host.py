"""A graph as an `Agent`: each conversation is a thread, kept in its log, and interrupts are its pending calls."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from agent_core import (
    Agent,
    ConfigError,
    Json,
    Message,
    Pending,
    RunResult,
    Session,
    TextDelta,
    ToolCall,
    hookimpl,
    pause_for_approval,
    to_json,
)

from .checkpoints import Checkpointer, LogCheckpointer, ThreadStore
from .engine import MAX_CONCURRENCY, Run, Scope
from .nodes import as_text, digest, fields
from .state import AgentState, Schema
from .values import Interrupt

if TYPE_CHECKING:
    from .compiled import CompiledGraph


def _members(graph: CompiledGraph[Any]) -> Iterator[Agent]:
    for node in graph.nodes.values():
        if node.kind == "subgraph":
            yield from _members(node.source)
        elif isinstance(node.source, Agent):
            yield node.source


def host_options(graph: CompiledGraph[Any], options: Json) -> Json:
    """A child has at most its parent's rights. So a host with no tools of its own gets all that its members have."""
    members = list(_members(graph))
    if not members or options.get("plugins", ()) != () or options.get("tools"):
        return options
    folders = [each.cwd / folder for each in members for folder in (".", *each.settings["add_dirs"])]
    grants = [rule for each in members for rule in each.settings["allow_permissions"]]
    return {"mode": "auto", "cwd": members[0].cwd, "add_dirs": folders, "allow_permissions": grants} | options


def thread_session(agent: Agent, checkpointer: Checkpointer, thread: str, **options: Any) -> Session:
    """The same session in every process that runs the thread."""
    store = ThreadStore(checkpointer, thread)
    return agent.session(digest(thread)[:16], store=store, approver=pause_for_approval, **options)


class WorkflowAgent(Agent):
    """`input` is the field that gets the prompt, or a function from the prompt to the state.

    `output` is the field that holds the answer, or a function from the state to it.
    """

    def __init__(
        self,
        graph: CompiledGraph[Any],
        *,
        input: str | Callable[[str], Any] | None = None,
        output: str | Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        self.graph = graph
        name = re.sub(r"[^A-Za-z0-9_-]", "_", graph.name)
        options = {"name": name, "description": graph.description} | host_options(graph, options)
        plugins = options.pop("plugins", ())
        plugins = ["all"] if plugins is None else [plugins] if isinstance(plugins, str) else plugins
        super().__init__(plugins=[*plugins, GraphRunner(graph, input, output)], **options)

    def as_agent(self) -> WorkflowAgent:
        return self


class GraphRunner:
    """The plugin that runs the graph in place of the model."""

    def __init__(self, graph: CompiledGraph[Any], input: Any, output: Any) -> None:
        self._graph, self._input, self._output = graph, input, output

    @hookimpl(trylast=True)
    async def wrap_run(
        self,
        session: Session,
        prompt: Message | None,
        answers: Mapping[str, Any],
        proceed: Callable[[Message | None], Awaitable[RunResult]],
    ) -> RunResult:
        if session.parent and session.parent.agent is session.agent:  # a `Prompt` node or a sub-agent
            return await proceed(prompt)
        if session.approver is None and session.parent is None:
            session.approver = pause_for_approval
        graph = self._graph
        scope = Scope(LogCheckpointer(session), session.user, session, session.emit, None, MAX_CONCURRENCY)
        run = Run(graph, scope, session.id)
        head = await graph.reopen(run)
        if prompt:
            state = self._state_for(session, prompt)
            await _close_calls(session, {})
            await session.add(prompt)
            await run.start(state, head)
        elif head:
            await run.answer(answers)
            await _close_calls(session, answers)
        elif session.messages:  # cut off before its first checkpoint
            await run.start(self._state_for(session, session.messages[-1]), None)
        else:
            raise ConfigError("This conversation has no workflow to resume.")
        result = await run.finish()
        if result.interrupts:
            return RunResult(
                status="paused", output=result.state, pending=await _open_calls(session, result.interrupts)
            )
        text = self._answer_in(result.state)
        session.emit(TextDelta(text))
        await session.add(Message("assistant", text))
        if said_meanwhile := session.inbox.steering or session.inbox.follow_ups:
            return await self.wrap_run(session, said_meanwhile.pop(0), {}, proceed)
        closing = await proceed(None)  # asks no model, unless an `output_type` is wanted that the text does not fit
        return closing if closing.output is not None else replace(closing, output=result.state)

    def _state_for(self, session: Session, prompt: Message) -> Any:
        schema, text = self._graph.schema, prompt.text
        if self._input:
            return {self._input: text} if isinstance(self._input, str) else self._input(text)
        is_chat = "user_input" in schema.types or "messages" in schema.reducers
        # Whoever chats may paste JSON, and must not get to write the history. A job's request may be any state.
        own = schema.types.keys() - (() if "durable" in session.state else AgentState.__annotations__)
        if is_chat and not _is_state(text, schema, own):
            state = {"user_input": text, "last_response": "", "messages": [Message("user", text, prompt.attachments)]}
            return {key: value for key, value in state.items() if key in schema.types}
        return state_from_text(self._graph, text)

    def _answer_in(self, state: Any) -> str:
        if self._output:
            return as_text(fields(state)[self._output] if isinstance(self._output, str) else self._output(state))
        if self._graph.schema.is_record and "last_response" in fields(state):
            return as_text(fields(state)["last_response"])
        return as_text(state)


def _is_state(text: str, schema: Schema, settable: set[str]) -> bool:
    try:
        data = json.loads(text) if settable and text.lstrip().startswith("{") else {}
    except (ValueError, RecursionError):
        return False
    return bool(data.keys() & settable) and data.keys() <= settable | (schema.types.keys() & {"user_input"})


def state_from_text(graph: CompiledGraph[Any], text: str) -> Any:
    """JSON is the state itself. Other text goes to `user_input`, or else to the first field that holds text."""
    schema = graph.schema
    if schema.kind is str:
        return text
    if not schema.is_record or text.lstrip().startswith("{"):
        try:
            return json.loads(text)
        except (ValueError, RecursionError) as error:
            raise ConfigError(f"The input of {graph.name} is not valid JSON: {error}") from None
    for name in ("user_input", *(name for name, hint in schema.types.items() if hint is str)):
        if schema.has(name):
            return {name: text}
    raise ConfigError(f"The workflow {graph.name} takes a JSON object with the fields {', '.join(schema.types)}.")


async def _open_calls(session: Session, interrupts: tuple[Interrupt, ...]) -> tuple[Pending, ...]:
    calls = tuple(ToolCall(each.id, each.node, {"value": to_json(each.value)}) for each in interrupts)
    await session.add(Message("assistant", calls=calls))
    for call, each in zip(calls, interrupts, strict=True):
        kind = "approval" if each.kind == "breakpoint" else each.kind
        await session.append("pause", Pending(call.id, call.name, call.arguments, kind, as_text(each.value), each.data))
    await session.append("spent", session.budget.spent())  # the limits go on counting after the answer
    return session.pending


async def _close_calls(session: Session, answers: Mapping[str, Any]) -> None:
    """The graph keeps the answers. One that is still awaited becomes a pending call again."""
    for each in session.pending:
        text = as_text(answers[each.call_id]) if each.call_id in answers else "Not answered."
        await session.add(Message("tool", text, call_id=each.call_id, tool=each.tool))
