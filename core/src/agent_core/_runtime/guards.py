"""The guards that bind a session: its agent's, and those of every agent above it."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .._base.awaiting import resolve
from .._base.errors import Blocked, Refused
from .._base.messages import Message, to_json
from .._contracts.approvals import Approval
from .._contracts.tools import ToolContext

if TYPE_CHECKING:
    from .agent import Agent


async def objection(checks: Iterable[Callable[..., Any]], *arguments: Any) -> str:
    """The first reason that any check gives, or empty text. One that crashes lets nothing through."""
    for check in checks:
        if reason := await resolve(check(*arguments)):
            return reason if isinstance(reason, str) else f"{getattr(check, '__name__', 'a guard')} objects"
    return ""


async def check_answer_texts(guards: list[Any], answers: Mapping[str, Any]) -> None:
    """What a person says to a pause reaches the model as a prompt does. A bare yes or no says nothing."""
    for answer in answers.values():
        said = answer.reason if isinstance(answer, Approval) else answer
        if said is None or isinstance(said, bool):
            continue
        text = said if isinstance(said, str) else json.dumps(to_json(said), ensure_ascii=False)
        if text.strip().lower() not in ("", "y", "yes", "n", "no") and (reason := await objection(guards, text)):
            raise Blocked(reason)


class Guards:
    def __init__(self, agent: Agent, above: Guards | None) -> None:
        self.input: list[Any] = _joined(above.input if above else [], agent.input_guards)
        self.output: list[Any] = _joined(above.output if above else [], agent.output_guards)
        self.tool: list[Any] = _joined(above.tool if above else [], agent.tool_guards)
        self._passed_in: Message | None = None  # a guard may be a model, so nothing is checked twice running
        self._passed_out = ""

    async def check_input(self, message: Message | None) -> None:
        if self.input and message and not message.origin and message is not self._passed_in:
            if reason := await objection(self.input, message.text):
                raise Blocked(reason)
            self._passed_in = message

    async def check_output(self, text: str) -> None:
        if self.output and text and text != self._passed_out:
            if reason := await objection(self.output, text):
                raise Blocked(reason)
            self._passed_out = text

    async def check_call(self, context: ToolContext) -> None:
        if reason := await objection(self.tool, context):
            raise Refused(f"Refused: {reason}")


def _joined(above: list[Any], own: list[Any]) -> list[Any]:
    return above + [guard for guard in own if guard not in above]
