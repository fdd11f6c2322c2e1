"""A graph as an `Agent`: each conversation is a thread, kept in its log, and interrupts are its pending calls."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from agent_core import (
    Agent,
    ConfigError,
    Json,
    Message,
    Pending,
    RunResult,
    Session,
    Turn,
    core_settings,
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
    folders = [each.cwd / folder for each in members for folder in (".", *each.settings[core_settings.ADD_DIRS])]
    grants = [rule for each in members for rule in each.settings[core_settings.ALLOW_PERMISSIONS]]
    return {"mode": "auto", "cwd": members[0].cwd, "add_dirs": folders, "allow_permissions": grants} | options


def thread_session(agent: Agent, checkpointer: Checkpointer, thread: str, **options: Any) -> Session:
    """The same session in every process that runs the thread."""
    store = ThreadStore(checkpointer, thread)
    return agent.session(digest(thread)[:16], store=store, approver=pause_for_approval, **options)


class WorkflowAgent(Agent):
    """A graph as an `Agent`: each conversation is a thread, and each interrupt a pending call.

    Args:
        graph: What answers each prompt.
        input: The field that gets the prompt, or a function from the prompt to the state.
        output: The field that holds the answer, or a function from the state to it.
        **options: Keywords of `Agent`. With no tools or plugins of its own, it has the rights of the graph's agents.

    Attributes:
        graph: As given.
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
        if options.get("plugins", ()) is None:
            options["plugins"] = "all"
        super().__init__(runner=GraphRunner(graph, input, output), **options)

    def as_agent(self) -> WorkflowAgent:
        """This agent itself, for callers that take either a graph or an agent."""
        return self


class GraphRunner:
    """Runs the graph in place of the model."""

    def __init__(self, graph: CompiledGraph[Any], input: Any, output: Any) -> None:
        self._graph, self._input, self._output = graph, input, output

    async def run(self, session: Session, turn: Turn) -> RunResult:
        if session.approver is None and session.parent is None:
            session.approver = pause_for_approval
        scope = Scope(LogCheckpointer(session), session.user, session, session.emit, None, MAX_CONCURRENCY)
        run = Run(self._graph, scope, session.id)
        head = await self._graph._reopen(run)
        position = run.journal.position
        if turn.prompt:
            try:
                await run.start(self._state_for(session, turn.prompt), head)
            except Exception:
                if turn.asked and run.journal.position == position:
                    await _back_to_questions(session, turn.asked)
                raise
        elif head:
            await run.answer(turn.answers)
        elif session.messages:  # cut off before its first checkpoint
            await run.start(self._state_for(session, session.messages[-1]), None)
        else:
            raise ConfigError("This conversation has no workflow to resume.")
        result = await run.finish()
        if result.interrupts:
            return RunResult(status="paused", output=result.state, pending=tuple(map(_as_pending, result.interrupts)))
        # An `output_type` speaks of the answer, which the whole state could fit by accident.
        return RunResult(self._answer_in(result.state), output=None if turn.output_schema else result.state)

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


async def _back_to_questions(session: Session, asked: tuple[Pending, ...]) -> None:
    """Take back a prompt that started nothing, and with it the abandoning of the questions that waited."""
    calls = {each.call_id for each in asked}
    results = [each for each in session.entries("message") if each.data.call_id in calls]
    await session.move_to(results[-len(calls)].parent)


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


def _as_pending(interrupt: Interrupt) -> Pending:
    kind = "approval" if interrupt.kind == "breakpoint" else interrupt.kind
    arguments = {"value": to_json(interrupt.value)}
    return Pending(interrupt.id, interrupt.node, arguments, kind, as_text(interrupt.value), interrupt.data)
