"""The typed event stream, and the result that ends a run. Plugins add events by subclassing `Event`."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Literal, NamedTuple

from .messages import Json, Message, ToolCall, Usage, to_json

if TYPE_CHECKING:
    from .._contracts.tools import ToolResult

Status = Literal["done", "paused", "limit", "failed", "cancelled"]


class Pending(NamedTuple):
    """A call that waits for `session.resume({call_id: answer})`."""

    call_id: str
    tool: str
    arguments: Json
    kind: str  # "approval", "question", or a plugin's own
    prompt: str
    data: Any = None
    asked: tuple[str, ...] = ()  # the effects that a yes approves; empty when the tool itself paused
    approved: tuple[str, ...] = ()  # the effects approved before this pause


@dataclass(frozen=True)
class RunResult:
    text: str = ""
    status: Status = "done"
    output: Any = None  # the `output_type` instance, or the data of a final tool result
    usage: Usage = field(default_factory=Usage)
    steps: int = 0
    pending: tuple[Pending, ...] = ()
    error: str = ""
    session_id: str = ""


@dataclass(frozen=True)
class Event:
    type: ClassVar[str] = "event"
    session_id: str = field(default="", kw_only=True)  # `session.emit` fills it in

    def to_json(self) -> Json:
        return {"type": self.type, **to_json(self)}


@dataclass(frozen=True)
class RunStarted(Event):
    """A run begins; `prompt` is empty when it resumes."""

    type = "agent_start"
    prompt: str


@dataclass(frozen=True)
class StepStarted(Event):
    """A request to the model begins."""

    type = "turn_start"
    step: int
    model: str


@dataclass(frozen=True)
class TextDelta(Event):
    """The next piece of the reply."""

    type = "message_update"
    text: str


@dataclass(frozen=True)
class ReasoningDelta(Event):
    """The next piece of the model's reasoning."""

    type = "reasoning_update"
    text: str


@dataclass(frozen=True)
class Retrying(Event):
    """The request failed and is sent again after `delay` seconds. Discard this step's deltas."""

    type = "retry"
    attempt: int
    attempts: int
    delay: float
    reason: str


@dataclass(frozen=True)
class MessageAdded(Event):
    """A message of any role is in the log."""

    type = "message_end"
    message: Message


@dataclass(frozen=True)
class StepEnded(Event):
    """The model has replied; the calls in its message run next."""

    type = "turn_end"
    step: int
    usage: Usage


@dataclass(frozen=True)
class ToolStarted(Event):
    """A call is on its way to the gate."""

    type = "tool_execution_start"
    call: ToolCall


@dataclass(frozen=True)
class ToolProgress(Event):
    """More live output from a running call."""

    type = "tool_execution_update"
    call_id: str
    text: str


@dataclass(frozen=True)
class ToolEnded(Event):
    """A call has its result, which may be an error or a refusal."""

    type = "tool_execution_end"
    call: ToolCall
    result: ToolResult
    seconds: float


@dataclass(frozen=True)
class Notice(Event):
    """Something that the person should know; the model is not told."""

    type = "notice"
    text: str
    level: Literal["info", "warning", "error"] = "warning"


@dataclass(frozen=True)
class Printed(Event):
    """Output of `session.ui.print`, where no front end has its own UI."""

    type = "print"
    text: str
    style: str = ""


@dataclass(frozen=True)
class ChildEvent(Event):
    """An event of the child session called `name`, started by the call `call_id` if by any."""

    type = "child"
    name: str
    call_id: str
    event: Event

    def to_json(self) -> Json:
        return super().to_json() | {"event": self.event.to_json()}


@dataclass(frozen=True)
class RunEnded(Event):
    """The last event of every run, however it ended."""

    type = "agent_end"
    result: RunResult
