"""Keeping the conversation for a `Runner`: its prompt, its questions and their answers, and its reply."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._base.errors import AgentError, Blocked, Suspend
from ..._base.events import TextDelta
from ..._base.messages import Message, ToolCall, to_json
from ..._base.results import Pending, RunResult
from ..._contracts.log import new_id
from ..._contracts.runner import Runner, Turn
from ..calls.pauses import innermost
from ..log import PAUSE, Log

if TYPE_CHECKING:
    from ..session import Session


async def take_turn(session: Session, runner: Runner, turn: Turn) -> RunResult:
    log, asked = session.log, session.pending
    if asked and not (turn.prompt or turn.answers):
        return RunResult(status="paused", pending=asked)
    for call in log.unanswered:
        said = _as_text(turn.answers[call.id]) if call.id in turn.answers else "Not answered."
        await log.add(Message("tool", said, call_id=call.id, tool=call.name))
    if turn.prompt:
        await log.add(turn.prompt)
    session.events._showed_text = False
    result = await _run(session, runner, turn._replace(asked=asked))
    if result.status == "paused":
        await _record_questions(log, tuple(map(innermost, result.pending)))
        return replace(result, pending=session.pending)
    if result.status == "blocked":
        raise Blocked(result.error)
    if result.status != "done":
        raise AgentError(result.error or f"The runner ended as {result.status}.")
    await session._guards.check_output(result.text)
    if not session.events._showed_text:  # a runner may stream its own
        session.events._pass_on(TextDelta(result.text))
    await log.add(Message("assistant", result.text))
    return result


async def _run(session: Session, runner: Runner, turn: Turn) -> RunResult:
    try:
        result = await runner.run(session, turn)
    except Suspend as pause:
        question = Pending(f"call_{new_id()}", session.agent.name, {}, pause.kind, pause.prompt, to_json(pause.data))
        result = RunResult(status="paused", pending=(question,))
    if not _is_well_formed(result):
        raise AgentError(
            f"{type(runner).__name__}.run must return RunResult(text), or RunResult(status='paused', pending=(...,))."
        )
    return result


def _is_well_formed(result: object) -> bool:
    """What it holds is stored, so a wrong shape would spoil the conversation for good."""
    if not isinstance(result, RunResult) or not isinstance(result.text, str):
        return False
    if not all(isinstance(each, Pending) for each in result.pending):
        return False
    return (result.status == "paused") == bool(result.pending)


async def _record_questions(log: Log, questions: tuple[Pending, ...]) -> None:
    """As calls that wait, which is how every front end and store knows a pause."""
    calls = tuple(ToolCall(each.call_id, each.via or each.tool, to_json(each.arguments)) for each in questions)
    await log.add(Message("assistant", calls=calls))
    for each in questions:
        await log._record(PAUSE, each)


def _as_text(answer: Any) -> str:
    return answer if isinstance(answer, str) else json.dumps(to_json(answer), ensure_ascii=False)
