"""Events as spans. A child's events reach its parent wrapped, so one listener sees the whole tree."""

from __future__ import annotations

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from agent_core import (
    ChildEvent,
    Json,
    Message,
    MessageAdded,
    ReasoningDelta,
    Request,
    Retrying,
    RunEnded,
    RunResult,
    RunStarted,
    Session,
    StepStarted,
    TextDelta,
    ToolCall,
    ToolEnded,
    ToolResult,
    ToolStarted,
)
from opentelemetry import trace

from . import TELEMETRY_CONTENT, conventions
from .exporting import Telemetry

_CAPTURE = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"
_OPERATION = "gen_ai.operation.name"
_METRIC_KEYS = (_OPERATION, "gen_ai.provider.name", "gen_ai.request.model", "gen_ai.tool.name", "gen_ai.agent.name")
_NAME = re.compile(r"[\w.:-]{1,64}", re.ASCII)
# Each session's running node. Nodes run side by side, each in its own task, and what one starts inherits this.
_node_of: ContextVar[Mapping[str, str]] = ContextVar("telemetry_node_of")


@dataclass
class _Operation:
    span: trace.Span
    labels: Json
    started: float = field(default_factory=time.perf_counter)
    has_spoken: bool = False


@dataclass
class _Run:
    """What is open in one session."""

    name: str
    whole: _Operation | None = None
    chat: _Operation | None = None
    tools: dict[str, _Operation] = field(default_factory=dict)
    nodes: dict[str, _Operation] = field(default_factory=dict)
    tasks: dict[str, str] = field(default_factory=dict)  # the agent that each call of `task` asked for


def record(session: Session) -> Callable[[], None] | None:
    """Start recording, unless there is nowhere to send it. Returns a function that stops."""
    if not (telemetry := session.shared(Telemetry)).is_on:
        return None
    recorder = session.state["telemetry"] = Recorder(session, telemetry)
    return session.events.subscribe(recorder.observe)


class Recorder:
    def __init__(self, session: Session, telemetry: Telemetry) -> None:
        self._session, self._telemetry = session, telemetry
        asked = session.settings.environ.get(_CAPTURE, "").lower() in ("true", "1", "span_only", "span_and_event")
        self._with_content = asked or session.settings[TELEMETRY_CONTENT]
        self._runs: dict[str, _Run] = {}

    def observe(self, event: Any) -> None:
        name, caller = self._session.name or self._session.agent.name, None
        if isinstance(event, ChildEvent):
            caller = event.innermost
            name, event = caller.name, caller.event
        id = event.session_id
        if not (run := self._runs.get(id)):
            if not isinstance(event, RunStarted | ToolStarted):
                return
            if caller and (above := self._runs.get(caller.session_id)):
                name = above.tasks.get(caller.call_id, name)  # a task's own name is the model's description of it
            run = self._runs[id] = _Run(name)
        if isinstance(event, TextDelta | ReasoningDelta):
            self._first_chunk(run.chat)
        elif isinstance(event, RunStarted):
            self._start_run(run, event, self._enclosing(caller.session_id, caller.call_id) if caller else None)
        elif isinstance(event, StepStarted):
            run.chat = self._start_chat(id, event.model)
        elif isinstance(event, Retrying) and run.chat:
            run.chat.span.add_event("retry", {"attempt": event.attempt, "delay": event.delay})
        elif isinstance(event, MessageAdded) and event.message.role == "assistant" and run.chat:
            self._end_chat(run.chat, event.message)
            run.chat = None
        elif isinstance(event, ToolStarted):
            self._start_tool(run, event)
        elif isinstance(event, ToolEnded) and (tool := run.tools.pop(event.call.id, None)):
            self._end_tool(tool, event.result)
        elif event.type == "node_start":
            self._start_node(run, event)
        elif event.type == "node_end" and (node := run.nodes.pop(event.task, None)):
            node.span.set_attribute("agent.status", event.status)
            self._end(node, "failed" if event.status == "failed" else "", event.error)
        elif isinstance(event, RunEnded):
            self._end_run(run, event.result)
        if not (run.whole or run.tools):
            del self._runs[id]

    async def around_request(
        self, session: Session, request: Request, proceed: Callable[[Request], Awaitable[Message]]
    ) -> Message:
        """Add what the events leave out. A request outside the history has no events, so its span is made here."""
        run = self._runs.get(session.id)
        step = run.chat if run and request.purpose == "step" else None
        calls = (id for id, tool in run.tools.items() if tool.span is trace.get_current_span()) if run else iter(())
        chat = step or self._start_chat(session.id, request.model.name, next(calls, ""))
        given = {"temperature": request.temperature, "max_tokens": request.max_tokens}
        chat.span.set_attributes({f"gen_ai.request.{key}": value for key, value in given.items() if value is not None})
        chat.span.set_attribute("agent.purpose", request.purpose)
        if self._with_content:
            self._content(chat, "gen_ai.system_instructions", [conventions.text_part(request.system)])
            self._content(chat, "gen_ai.input.messages", conventions.chat_messages(request.messages))
        try:
            with trace.use_span(chat.span, record_exception=False, set_status_on_exception=False):
                reply = await proceed(request)
        except BaseException as error:
            if not step:
                self._end(chat, type(error).__name__, str(error))
            raise
        if not step:
            self._end_chat(chat, reply)
        return reply

    async def around_call(
        self, session: Session, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
    ) -> ToolResult:
        """Make the call's span the current one, so that the spans of the tool's own code hang below it."""
        if not (tool := self._enclosing(session.id, call.id)):
            return await proceed(call)
        with trace.use_span(tool.span, record_exception=False, set_status_on_exception=False):
            return await proceed(call)

    def _enclosing(self, session_id: str, call_id: str = "") -> _Operation | None:
        if not (run := self._runs.get(session_id)):
            return None
        return run.tools.get(call_id) or run.nodes.get(_node_of.get({}).get(session_id, "")) or run.whole

    def _start(
        self, operation: str, subject: str, attributes: Json, parent: _Operation | None, session_id: str
    ) -> _Operation:
        attributes = attributes | {_OPERATION: operation, "gen_ai.conversation.id": session_id}
        attributes |= {"session.id": self._session.id, "user.id": self._session.user}
        kind = trace.SpanKind.CLIENT if operation == "chat" else trace.SpanKind.INTERNAL
        context = trace.set_span_in_context(parent.span) if parent else None
        span = self._telemetry.tracer.start_span(f"{operation} {subject}", context, kind, attributes)
        return _Operation(span, {key: attributes[key] for key in _METRIC_KEYS if key in attributes})

    def _end(self, operation: _Operation, error_type: str = "", message: str = "") -> None:
        if error_type:  # an error's text may quote the conversation, so it counts as content
            operation.labels["error.type"] = error_type
            operation.span.set_attribute("error.type", error_type)
            told = conventions.encoded(self._session.mask(message)) if self._with_content else None
            operation.span.set_status(trace.StatusCode.ERROR, told)
        self._telemetry.duration.record(time.perf_counter() - operation.started, operation.labels)
        operation.span.end()

    def _content(self, operation: _Operation, name: str, value: Any) -> None:
        if self._with_content:
            operation.span.set_attribute(name, conventions.encoded(self._session.mask(value)))

    def _start_run(self, run: _Run, event: RunStarted, parent: _Operation | None) -> None:
        run.whole = self._start("invoke_agent", run.name, {"gen_ai.agent.name": run.name}, parent, event.session_id)
        self._content(run.whole, "gen_ai.input.messages", conventions.chat_messages([Message("user", event.prompt)]))

    def _end_run(self, run: _Run, result: RunResult) -> None:
        failure = result.status if result.status in ("failed", "limit") else ""
        for operation in filter(None, (run.chat, *run.tools.values(), *run.nodes.values(), run.whole)):
            if operation is run.whole and result.text:
                answer = conventions.output_messages(Message("assistant", result.text))
                self._content(operation, "gen_ai.output.messages", answer)
            operation.span.set_attribute("agent.status", result.status)
            self._end(operation, failure, result.error)
        run.whole = None
        run.tools.clear()

    def _start_chat(self, session_id: str, model: str, call_id: str = "") -> _Operation:
        attributes = conventions.model_attributes(model)
        parent = self._enclosing(session_id, call_id)
        return self._start("chat", attributes["gen_ai.request.model"], attributes, parent, session_id)

    def _first_chunk(self, chat: _Operation | None) -> None:
        if chat and not chat.has_spoken:
            chat.has_spoken, seconds = True, time.perf_counter() - chat.started
            chat.span.set_attribute("gen_ai.response.time_to_first_chunk", seconds)
            self._telemetry.first_chunk.record(seconds, chat.labels)

    def _end_chat(self, chat: _Operation, reply: Message) -> None:
        chat.span.set_attribute("gen_ai.response.finish_reasons", [conventions.finish_reason(reply)])
        chat.span.set_attribute(
            "gen_ai.response.model", conventions.model_attributes(reply.model)["gen_ai.request.model"]
        )
        self._content(chat, "gen_ai.output.messages", conventions.output_messages(reply))
        if usage := reply.usage:
            chat.span.set_attributes(conventions.usage_attributes(usage))
            for kind, count in (("input", usage.input_tokens), ("output", usage.output_tokens)):
                self._telemetry.tokens.record(count, chat.labels | {"gen_ai.token.type": kind})
        self._end(chat)

    def _start_tool(self, run: _Run, event: ToolStarted) -> None:
        call, id = event.call, event.session_id
        name = call.name if _NAME.fullmatch(call.name) else "invalid"  # a confused model puts whole sentences there
        if name == "task":
            run.tasks[call.id] = str(call.arguments.get("agent") or name)
        attributes = {"gen_ai.tool.name": name, "gen_ai.tool.call.id": call.id, "gen_ai.tool.type": "function"}
        tool = run.tools[call.id] = self._start("execute_tool", name, attributes, self._enclosing(id), id)
        self._content(tool, "gen_ai.tool.call.arguments", call.arguments)

    def _end_tool(self, tool: _Operation, result: ToolResult) -> None:
        self._content(tool, "gen_ai.tool.call.result", result.text)
        failure = "refused" if result.outcome == "refused" else "tool_error"
        self._end(tool, failure if result.is_error else "", result.text)

    def _start_node(self, run: _Run, event: Any) -> None:
        id, whole = event.session_id, run.whole
        # Only now is it known that a child is a workflow. One that a tool runs is part of that agent's work.
        if whole and not run.tools and whole.labels[_OPERATION] == "invoke_agent":
            whole.labels[_OPERATION] = "invoke_workflow"
            whole.span.update_name(f"invoke_workflow {event.graph}")
            whole.span.set_attributes({_OPERATION: "invoke_workflow", "gen_ai.workflow.name": event.graph})
        attributes = {"gen_ai.workflow.name": event.graph, "agent.node": event.node, "agent.step": event.step}
        run.nodes[event.task] = self._start(
            "execute_node", event.node, attributes, run.nodes.get(event.parent, whole), id
        )
        _node_of.set({**_node_of.get({}), id: event.task})
