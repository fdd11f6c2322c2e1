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
    """A scripted tool call. The loop gives it an id.

    Args:
        name: The tool's name.
        **arguments: Its arguments.
    """
    return ToolCall("", name, arguments)


@dataclass(frozen=True)
class Reply:
    """One scripted reply in full. The fields from `status` on are for `ScriptedServer` alone.

    Attributes:
        text: What the model says, or the error's message if `status` is not 200.
        calls: The tools that it calls.
        reasoning: Its reasoning.
        usage: The tokens that it reports.
        delay: Seconds before it begins.
        status: The HTTP status.
        headers: More HTTP headers.
        body: Bytes or JSON, sent in place of the reply.
        chunks: Events sent in place of the reply: JSON, raw bytes, or seconds to wait.
        pace: Seconds between the words of a streamed reply.
    """

    text: str = ""
    calls: Sequence[ToolCall] = ()
    reasoning: str = ""
    usage: Usage | None = None
    delay: float = 0.0
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None
    chunks: Sequence[Any] | None = None
    pace: float = 0.0


class Script:
    """Each step is text, a call, a list of calls, a `Reply`, an exception, or a function from the request to one.

    One function in place of the list answers every request.
    """

    def __init__(self, steps: Iterable[Any] | Callable[[Any], Any] = ()) -> None:
        self._always = steps if callable(steps) else None
        self._steps = [] if callable(steps) else list(steps)
        self._lock = threading.Lock()

    def add(self, *steps: Any) -> None:
        """Append to the script.

        Args:
            *steps: More replies, in any of the forms that the constructor takes.
        """
        self._steps += steps

    def next_reply(self, request: Any) -> Reply:
        """Use up the next step.

        Args:
            request: What a step that is a function gets.

        Raises:
            AgentError: The script has no more replies.
        """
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
    """A model that plays a script. Pass it as `Agent(model=...)`.

    Args:
        steps: The replies in turn. Each is text, a `call`, a list of calls, a `Reply`, an exception to raise, or a
            function from the `Request` to one of these. One function in place of the list answers every request.
        name: The model's name.
        info: Its limits and prices.

    Attributes:
        requests: What it was asked, in order.
    """

    def __init__(
        self, steps: Iterable[Any] | Callable[[Any], Any] = (), *, name: str = "scripted", info: ModelInfo | None = None
    ) -> None:
        super().__init__(steps)
        self.name, self.info = name, info or ModelInfo()
        self.requests: list[Request] = []

    async def complete(self, request: Request, session: Session) -> Message:
        """Record the request, and give the next reply.

        Args:
            request: What the model is asked.
            session: Not used here.

        Raises:
            AgentError: The script has no more replies.
        """
        self.requests.append(request)
        reply = self.next_reply(request)
        await asyncio.sleep(reply.delay)
        if reply.reasoning:
            request.emit(ReasoningDelta(reply.reasoning))
        if reply.text:
            request.emit(TextDelta(reply.text))
        return Message("assistant", reply.text, calls=tuple(reply.calls), reasoning=reply.reasoning, usage=reply.usage)


class ScriptedUI(UI):
    """A person who gives prepared answers. Pass it as `Agent(ui=...)`.

    Args:
        *answers: One for each question, in turn. Later questions go unanswered.

    Attributes:
        answers: Those not yet given.
        lines: What was printed.
        questions: What was asked.
    """

    interactive = True

    def __init__(self, *answers: Any) -> None:
        super().__init__()
        self.answers = list(answers)
        self.lines: list[str] = []
        self.questions: list[str] = []

    @property
    def text(self) -> str:
        """All that was printed, as one text."""
        return "\n".join(self.lines)

    def print(self, text: str, style: str = "") -> None:
        """Keep `text` in `lines`. The style is ignored."""
        self.lines.append(text)

    def _answer(self, question: str) -> Any:
        self.questions.append(question)
        return self.answers.pop(0) if self.answers else None

    async def confirm(self, question: str) -> bool:
        """Keep the question, and say whether the next answer is true."""
        return bool(self._answer(question))

    async def ask(self, question: str, *, secret: bool = False) -> Any:
        """Keep the question, and give the next answer, or None."""
        return self._answer(question)

    async def select(self, question: str, options: Mapping[str, str]) -> Any:
        """Keep the question, and give the next answer as the chosen key, or None."""
        return self._answer(question)
