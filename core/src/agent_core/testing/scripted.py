"""Scripts of replies, a model that plays one, and a person who does."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from agent_core import (
    UI,
    AgentError,
    Message,
    Model,
    ModelInfo,
    ReasoningDelta,
    Request,
    Session,
    TextDelta,
    ToolCall,
    Usage,
)


def call(name: str, /, **arguments: Any) -> ToolCall:
    """A scripted tool call. The loop gives it an id."""
    return ToolCall("", name, arguments)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    usage: Usage | None = None
    delay: float = 0.0  # seconds before it begins
    # The rest is for ScriptedServer alone.
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None  # bytes or JSON, sent in place of the reply
    chunks: Sequence[Any] | None = None  # events, sent in place of the reply: JSON, raw bytes, or seconds to wait
    pace: float = 0.0  # seconds between the words of a streamed reply


class Script:
    """Each step is text, a call, a list of calls, a `Reply`, an exception, or a function from the request to one.

    One function in place of the list answers every request.
    """

    def __init__(self, steps: Iterable[Any] | Callable[[Any], Any] = ()) -> None:
        self._always = steps if callable(steps) else None
        self._steps = [] if callable(steps) else list(steps)
        self._lock = threading.Lock()

    def add(self, *steps: Any) -> None:
        self._steps += steps

    def next_reply(self, request: Any) -> Reply:
        with self._lock:
            if not (self._steps or self._always):
                raise AgentError("The script has no more replies.")
            step: Any = self._steps.pop(0) if self._steps else self._always
        step = step(request) if callable(step) else step
        if isinstance(step, BaseException):
            raise step
        if isinstance(step, Reply):
            return step
        return Reply(step) if isinstance(step, str) else Reply(calls=[step] if isinstance(step, ToolCall) else step)


class ScriptedProvider(Script, Model):
    """Pass it as `Agent(model=...)`. `requests` holds what it was asked."""

    def __init__(
        self, steps: Iterable[Any] | Callable[[Any], Any] = (), *, name: str = "scripted", info: ModelInfo | None = None
    ) -> None:
        super().__init__(steps)
        self.name, self.info = name, info or ModelInfo()
        self.requests: list[Request] = []

    async def complete(self, request: Request, session: Session) -> Message:
        self.requests.append(request)
        reply = self.next_reply(request)
        await asyncio.sleep(reply.delay)
        if reply.reasoning:
            request.emit(ReasoningDelta(reply.reasoning))
        if reply.text:
            request.emit(TextDelta(reply.text))
        return Message("assistant", reply.text, calls=tuple(reply.calls), reasoning=reply.reasoning, usage=reply.usage)


class ScriptedUI(UI):
    """Gives these answers in turn, and keeps what it was shown."""

    interactive = True

    def __init__(self, *answers: Any) -> None:
        super().__init__()
        self.answers = list(answers)
        self.lines: list[str] = []
        self.questions: list[str] = []

    @property
    def text(self) -> str:
        return "\n".join(self.lines)

    def print(self, text: str, style: str = "") -> None:
        self.lines.append(text)

    def _answer(self, question: str) -> Any:
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None

    async def confirm(self, question: str) -> bool:
        return bool(self._answer(question))

    async def ask(self, question: str, *, secret: bool = False) -> Any:
        return self._answer(question)

    async def select(self, question: str, options: Mapping[str, str]) -> Any:
        return self._answer(question)
