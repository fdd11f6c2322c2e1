"""The core's events as AG-UI's."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from ag_ui import core as ui
from agent_core import (
    ChildEvent,
    Message,
    MessageAdded,
    Pending,
    ReasoningDelta,
    Retrying,
    RunEnded,
    RunResult,
    RunStarted,
    TextDelta,
    ToolProgress,
    new_id,
    unwrap_call,
)

from .agui_input import FRONT_END
from .content import encoded, preview_of

_APPROVAL_SCHEMA = {
    "type": "object",
    "properties": {"approved": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["approved"],
}


class Translator:
    def __init__(self, answered_by_client: Iterable[str]) -> None:
        self._answered_by_client = set(answered_by_client)
        self._text = self._reasoning = ""  # the ids of the messages that are open
        self._steps: Counter[str] = Counter()
        self.sent_discarded_text = False

    def translate(self, events: Sequence[Any]) -> Iterator[ui.BaseEvent]:
        """Deltas that arrived together leave as one."""
        for kind, group in groupby(events, type):
            if kind is TextDelta:
                yield from self._say("".join(each.text for each in group))
            elif kind is ReasoningDelta:
                yield from self._think("".join(each.text for each in group))
            else:
                for event in group:
                    yield from self._other(event)

    def close(self) -> Iterator[ui.BaseEvent]:
        yield from self._end_reasoning()
        if self._text:
            yield ui.TextMessageEndEvent(message_id=self._text)
            self._text = ""

    def _say(self, text: str) -> Iterator[ui.BaseEvent]:
        if text:
            yield from self._end_reasoning()
            if not self._text:
                self._text = new_id()
                yield ui.TextMessageStartEvent(message_id=self._text, role="assistant")
            yield ui.TextMessageContentEvent(message_id=self._text, delta=text)

    def _think(self, text: str) -> Iterator[ui.BaseEvent]:
        if text:
            if not self._reasoning:
                self._reasoning = new_id()
                yield ui.ReasoningStartEvent(message_id=self._reasoning)
                yield ui.ReasoningMessageStartEvent(message_id=self._reasoning)
            yield ui.ReasoningMessageContentEvent(message_id=self._reasoning, delta=text)

    def _end_reasoning(self) -> Iterator[ui.BaseEvent]:
        if self._reasoning:
            yield ui.ReasoningMessageEndEvent(message_id=self._reasoning)
            yield ui.ReasoningEndEvent(message_id=self._reasoning)
            self._reasoning = ""

    def _other(self, event: Any) -> Iterator[ui.BaseEvent]:
        if isinstance(event, MessageAdded):
            yield from self._message(event.message)
        elif isinstance(event, Retrying):
            self.sent_discarded_text |= bool(self._text)
            yield from self.close()
        elif isinstance(event, ToolProgress):
            yield ui.CustomEvent(name="tool_progress", value={"toolCallId": event.call_id, "text": event.text})
        elif isinstance(event, ChildEvent) and isinstance(event.event, RunStarted | RunEnded):
            if event.call_id:
                yield from self._step(event.name, isinstance(event.event, RunStarted))
        elif event.type == "sources":
            yield ui.CustomEvent(name="sources", value={"sources": list(event.sources)})
        elif event.type in ("node_start", "node_end"):
            yield from self._step(event.node, event.type == "node_start")

    def _step(self, name: str, starts: bool) -> Iterator[ui.BaseEvent]:
        """Steps are known by name alone, so those of one name that overlap count as one."""
        self._steps[name] += 1 if starts else -1
        if self._steps[name] == int(starts):
            yield ui.StepStartedEvent(step_name=name) if starts else ui.StepFinishedEvent(step_name=name)

    def _message(self, message: Message) -> Iterator[ui.BaseEvent]:
        if message.role == "assistant":
            if not self._text:
                yield from self._say(message.text)
            parent = self._text or new_id()
            yield from self.close()
            for call in map(unwrap_call, message.calls):
                yield ui.ToolCallStartEvent(tool_call_id=call.id, tool_call_name=call.name, parent_message_id=parent)
                yield ui.ToolCallArgsEvent(tool_call_id=call.id, delta=encoded(call.arguments))
                yield ui.ToolCallEndEvent(tool_call_id=call.id)
        elif message.role == "tool" and message.call_id not in self._answered_by_client:
            yield ui.ToolCallResultEvent(
                message_id=new_id(),
                tool_call_id=message.call_id,
                content=message.text,
                role="tool",
                metadata={"isError": True} if message.is_error else None,
            )

    def finish(self, thread: str, run: str, result: RunResult) -> Iterator[ui.BaseEvent]:
        yield from (ui.StepFinishedEvent(step_name=name) for name in +self._steps)
        if result.status in ("failed", "blocked"):
            yield ui.RunErrorEvent(message=result.error, code="blocked" if result.status == "blocked" else None)
            return
        used = result.usage
        usage = ui.TokenUsage(
            input_tokens=used.input_tokens,
            output_tokens=used.output_tokens,
            total_tokens=used.total_tokens,
            cached_input_tokens=used.cache_read_tokens,
        )
        ending = ui.RunFinishedCancelledOutcome() if result.status == "cancelled" else outcome(result.pending)
        yield ui.RunFinishedEvent(thread_id=thread, run_id=run, outcome=ending, usage=[usage])


def outcome(pending: Sequence[Pending]) -> ui.RunFinishedSuccessOutcome | ui.RunFinishedInterruptOutcome:
    if interrupts := [_interrupt(each) for each in pending if each.kind != FRONT_END]:
        return ui.RunFinishedInterruptOutcome(interrupts=interrupts)
    return ui.RunFinishedSuccessOutcome(pending_tool_call_ids=[each.call_id for each in pending] or None)


def _interrupt(pending: Pending) -> ui.Interrupt:
    is_approval = pending.kind == "approval"
    shown = {"preview": preview_of(pending), "options": pending.options}
    return ui.Interrupt(
        id=pending.call_id,
        reason="tool_call" if is_approval else "input_required",
        message=pending.prompt,
        tool_call_id=pending.call_id,
        response_schema=_APPROVAL_SCHEMA if is_approval else None,
        metadata={name: value for name, value in shown.items() if value} or None,
    )
