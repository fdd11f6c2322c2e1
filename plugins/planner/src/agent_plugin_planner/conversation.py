"""An engine in place of an agent's model: each prompt is a run's goal, and what it waits for is a pending call."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_core import AgentError, ConfigError, Message, Notice, Pending, RunResult, Session, TextDelta, ToolCall

from .driver import Driver
from .ledger import Run


async def converse(session: Session, driver: Driver, prompt: Message | None, answers: Mapping[str, Any]) -> RunResult:
    waiting = session.pending
    if prompt:
        await driver.start(prompt.text, {})
    elif not driver.run.ledger:
        raise ConfigError("This conversation has no run to resume.")
    elif driver.run.question and (pause := _pause_id(driver.run)) in answers:
        try:
            await driver.answer(answers[pause])
        except ConfigError as error:  # it is none of the options, so the question stands
            session.emit(Notice(str(error)))
    if waiting and driver.run.question and waiting[0].call_id == _pause_id(driver.run):
        return RunResult(status="paused", pending=waiting)
    for each in waiting:
        text = str(answers.get(each.call_id, "Not answered."))
        await session.add(Message("tool", text, call_id=each.call_id, tool=each.tool))
    if prompt:
        await session.add(prompt)
    run = await driver.drive()
    if run.status == "failed":
        raise AgentError(run.error)
    if run.question:
        call = ToolCall(_pause_id(run), "planner", {"options": list(run.question.options)})
        asked = run.question.prompt + (f" ({', '.join(run.question.options)})" if run.question.options else "")
        await session.add(Message("assistant", calls=(call,)))
        data = run.ledger[-1].details.get("data")
        await session.append("pause", Pending(call.id, call.name, call.arguments, run.question.kind, asked, data))
        await session.append("spent", session.budget.spent())  # the limits go on counting after the answer
        return RunResult(status="paused", pending=session.pending)
    session.emit(TextDelta(run.summary))
    await session.add(Message("assistant", run.summary))
    return RunResult(run.summary, output=run.result)


def _pause_id(run: Run) -> str:
    return next(entry.id for entry in reversed(run.ledger) if entry.type == "run_paused")
