"""From events to what is printed for good, and to what is shown while it lasts."""

from __future__ import annotations

import math
import re
import time
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.text import Text

from agent_core import (
    ChildEvent,
    Event,
    Message,
    MessageAdded,
    Notice,
    Printed,
    ReasoningDelta,
    Retrying,
    RunEnded,
    RunStarted,
    StepStarted,
    TextDelta,
    ToolCall,
    ToolEnded,
    ToolProgress,
    ToolResult,
    ToolStarted,
    printable,
)

from . import calls
from .calls import Running
from .diffs import diff_rows
from .markdown import MarkdownStream, render_markdown
from .paint import Painter, hanging, one_line, styled

if TYPE_CHECKING:
    from .screen import Screen

PAGED_ITEMS = 200
_STYLES = {"dim": "dim", "info": "dim", "warning": "yellow", "error": "red"}
_QUOTED = r'\n\n<(?:file|folder) path="([^"\n]+)"(?: lines="([\d-]+)")?>\n'
_ECHOED = (12, 2000)  # lines and characters of a prompt


def as_typed(text: str) -> str:
    """A prompt without the files that its `@paths` put after it."""
    attached = re.search(_QUOTED, text)
    typed = text[: attached.start()] if attached else text
    return typed if attached and re.search(f'@"?{re.escape(attached[1])}', typed.replace("\\ ", " ")) else text


class Transcript:
    def __init__(self, screen: Screen, painter: Painter) -> None:
        self._screen, self._painter = screen, painter
        self.running: dict[str, Running] = {}
        self.show_reasoning = False
        self.command_tool = ""  # its calls are shown as the bare command
        self.typed_command = ""  # while one runs; its output is shown whole
        self._paged: deque[tuple[ToolCall, ToolResult]] = deque(maxlen=PAGED_ITEMS)
        self._stream: MarkdownStream | None = None
        self._streamed = self._reasoned = False  # whether this step has sent deltas
        self._reasoning: list[str] = []
        self._retry: tuple[Retrying, float] | None = None
        self._changed: dict[str, None] = {}
        self._expect_prompt = False
        self._started = 0.0
        self._last_kind = ""

    # Printing

    def write(self, lines: list[str], kind: str) -> None:
        """A blank line parts one kind of output from the next."""
        if lines:
            if kind != self._last_kind:
                self._screen.separate()
                lines = lines if lines[0] else lines[1:]
            self._last_kind = kind
            self._screen.print(lines)

    def say(self, text: str, style: str = "") -> None:
        painter, width = self._painter, self._screen.width
        if style == "markdown":
            lines = render_markdown(painter, text, width)
        elif style == "diff":
            lines = hanging(painter, diff_rows(text), width)
        else:
            lines = painter.lines(styled(text.removesuffix("\n"), _STYLES.get(style, "")), width)
        self.write(lines, "note")

    def echo(self, text: str) -> None:
        rows = text.strip("\n").split("\n")
        shown = "\n".join(rows[: _ECHOED[0]])[: _ECHOED[1]]
        body = styled(shown, "bold")
        if left_out := len(text.strip("\n")) - len(shown):
            body.append(f"\n({left_out:,} more characters)", "dim")
        self._last_kind = ""
        self.write(hanging(self._painter, [(styled("> ", "bold cyan"), body)], self._screen.width), "prompt")

    def _attached(self, message: Message) -> None:
        quoted = re.findall(_QUOTED, message.text[len(as_typed(message.text)) :])
        files = {path + (lines and f":{lines}"): "" for path, lines in quoted}
        files |= {each.name or each.media_type: f" ({each.media_type})" for each in message.attachments}
        word = "Attached" if self._painter.plain else "  ↳ attached"
        rows = [self._painter.linked(styled(f"{word} {name}{kind}", "dim"), [name]) for name, kind in files.items()]
        self.write([self._painter.line(row, self._screen.width) for row in rows], "prompt")

    def _begun(self, call: ToolCall, by: str = "") -> Running:
        title = self.typed_command or by + calls.subject(call, self.command_tool)
        running = Running(title, is_command=call.name == self.command_tool and not by)
        running.files = [path] if isinstance(path := call.arguments.get("path"), str) else []
        return running

    def replay(self, messages: Sequence[Message]) -> None:
        asked: dict[str, ToolCall] = {}
        self._paged.clear()
        for message in messages:
            if message.role == "assistant":
                asked = {call.id: call for call in message.calls}
                self._last_kind = ""
                self.write(render_markdown(self._painter, message.text, self._screen.width), "answer")
            elif message.role == "tool":
                call = asked.get(message.call_id) or ToolCall(message.call_id, message.tool)
                self._tool_ended(
                    call, ToolResult(message.text, message.is_error, details=message.details, outcome=message.outcome)
                )
            elif not message.origin:
                self.echo(as_typed(message.text))
                self._attached(message)
            elif message.origin == "summary":
                self.say("(Earlier messages were summarised.)", "dim")
            elif message.origin == "interrupt":
                self.say("(Interrupted.)", "dim")

    # Events

    def show(self, event: Event) -> None:
        match event:
            case TextDelta():
                self._text(event.text)
            case ReasoningDelta():
                self._reasoned, self._retry = True, None
                self._reasoning.append(event.text)
            case RunStarted():
                self._started, self._changed = time.monotonic(), {}
                self._expect_prompt = bool(event.prompt)
            case StepStarted():
                self._streamed = self._reasoned = self._expect_prompt = False
            case Retrying():
                self._retrying(event)
            case MessageAdded():
                self._message(event.message)
            case ToolStarted():
                self.running[event.call.id] = self._begun(event.call)
            case ToolProgress() if event.call_id in self.running:
                self.running[event.call_id].add(event.text)
            case ToolEnded():
                self._tool_ended(event.call, event.result)
            case Notice() if event.call_id not in self.running:  # its call will say so
                self.say(event.text, event.level)
            case Printed():
                self.say(event.text, event.style)
            case ChildEvent():
                self._child(event)
            case RunEnded():
                self._run_ended(event)
        self._screen.refresh()

    def settle(self) -> None:
        """Nothing is going on any more: keep what was said, and clear the rest."""
        self._end_reply()
        self.running.clear()

    def interrupted(self) -> None:
        """A call outside a run gets no result when it is stopped."""
        for running in self.running.values():
            result = ToolResult.error("Interrupted.", "interrupted")
            self.write(calls.ended(self._painter, running, result, self._screen.width), "tool")

    def _text(self, text: str) -> None:
        if self._stream is None:
            self._end_reply()
            self._stream, self._streamed = MarkdownStream(self._painter), True
            self._last_kind = ""
        if "\n" in text:
            self.write(self._stream.feed(text, self._screen.width), "answer")
        else:
            self._stream.feed(text, 0)

    def _end_reply(self) -> None:
        self._retry = None
        if reasoning := "".join(self._reasoning).strip():
            self._paged.append((ToolCall("", "reasoning"), ToolResult(reasoning)))
            width = self._screen.width
            if self.show_reasoning:
                self.write(self._painter.lines(styled(reasoning, "dim italic"), width, 2), "reasoning")
            else:
                self.write([self._painter.line(styled(f"  think {one_line(reasoning)}", "dim"), width)], "tool")
        self._reasoning = []
        if stream := self._stream:
            self._stream = None
            self.write(stream.finish(self._screen.width), "answer")

    def _message(self, message: Message) -> None:
        if message.role == "assistant":
            if not self._reasoned and not self._streamed:
                self._reasoning.append(message.reasoning)
            if message.text and not self._streamed:
                self._text(message.text)
            self._end_reply()
        elif message.role == "user" and not message.origin:
            if not self._expect_prompt:  # the prompt was echoed as it was typed
                self.echo(as_typed(message.text))
            self._attached(message)
            self._expect_prompt = False

    def _retrying(self, event: Retrying) -> None:
        if self._stream and self._last_kind == "answer":
            self.say("The reply above broke off and is discarded.", "warning")
        self._stream, self._reasoning, self._streamed, self._reasoned = None, [], False, False
        self._retry = (event, time.monotonic() + event.delay)
        if self._painter.plain:
            self.say(_retry_text(event, event.delay), "warning")

    def _tool_ended(self, call: ToolCall, result: ToolResult, by: str = "") -> None:
        known = None if by else self.running.pop(call.id, None)
        running = known or self._begun(call, by)
        seconds = time.monotonic() - running.started if known and not known.asking else 0
        if changed := calls.changed_files(call, result):
            self._changed |= dict.fromkeys(changed)
            running.title, running.files = one_line(f"{by}{call.name} {', '.join(changed)}"), changed
        self._paged.append((call, result))
        width, whole = self._screen.width, bool(self.typed_command)
        lines = calls.ended(self._painter, running, result, width, seconds=seconds, whole=whole)
        self.write(lines, "tool")
        if lines[1:]:  # calls of one line stay together, and a longer one is followed by a gap
            self._last_kind = ""

    def _child(self, outer: ChildEvent) -> None:
        event = outer.unwrapped
        name, own = one_line(outer.innermost.name), f"child {outer.event.session_id}"
        if isinstance(outer.event, RunStarted) and outer.call_id not in self.running:
            self.running[own] = Running(name)
        elif isinstance(outer.event, RunEnded):
            self.running.pop(own, None)
        running = self.running.get(outer.call_id) or self.running.get(own)
        if isinstance(event, Notice):
            self.say(f"{name}: {event.text}", event.level)
        elif isinstance(event, ToolEnded) and (event.result.details or {}).get("diff"):
            self._tool_ended(event.call, event.result, f"{name}: ")
        elif running and isinstance(event, ToolStarted):
            running.add(f"{name}: {calls.subject(event.call, self.command_tool)}\n")
        elif running and isinstance(event, Retrying):
            running.add(f"{name}: {_retry_text(event, event.delay)}\n")

    def _run_ended(self, event: RunEnded) -> None:
        self.settle()
        took = calls.duration(time.monotonic() - self._started)
        if self._changed:
            text = self._painter.linked(styled(f"Changed {', '.join(self._changed)} ({took})", "dim"), self._changed)
            self.write(self._painter.lines(text, self._screen.width), "note")
        elif self._painter.plain and event.result.status == "done":
            self.say(f"Done in {took}.")

    # The live area and the pager

    def activity(self, width: int) -> list[str]:
        painter, lines = self._painter, []
        if self._reasoning:
            self._reasoning = ["".join(self._reasoning)]
            lines += painter.lines(styled(self._reasoning[0][-600:].strip(), "dim italic"), width, 2)[-3:]
        if self._stream:
            lines += self._stream.preview(width)
        for running in self.running.values():
            lines += running.lines(painter, width, calls.LIVE_LINES // len(self.running))
        if self._retry:
            event, due = self._retry
            lines += painter.lines(styled(_retry_text(event, due - time.monotonic()), "yellow"), width, 2)[:3]
        continues = self._last_kind == ("answer" if self._stream else "tool") or self._screen.after_blank
        return lines if continues or not lines else ["", *lines]

    def in_full(self, width: int) -> str:
        """Recent calls and reasoning with nothing left out, newest last."""
        lines = [line for call, result in self._paged for line in calls.in_full(self._painter, call, result, width)]
        for running in self.running.values():
            lines += [self._painter.line(Text(f"== {running.title} (running)"), width), printable(running.tail)]
        return "\n".join(lines)


def _retry_text(event: Retrying, left: float) -> str:
    when = f"in {math.ceil(left)}s" if left > 0 else "now"
    return f"Retry {event.attempt} of {event.attempts} {when}: {one_line(event.reason)}"
