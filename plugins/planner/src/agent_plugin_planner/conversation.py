"""An engine in place of an agent's model: each prompt is a run's goal, and what it waits for is a pending call."""

from __future__ import annotations

from agent_core import AgentError, ConfigError, Notice, Pending, RunResult, Turn

from .driver import Driver
from .ledger import Run


async def take_turn(driver: Driver, turn: Turn) -> RunResult:
    if turn.prompt:
        await driver.start(turn.prompt.text, {})
    elif not driver.run.ledger:
        raise ConfigError("This conversation has no run to resume.")
    elif driver.run.question and (pause := _pause_id(driver.run)) in turn.answers:
        try:
            await driver.answer(turn.answers[pause])
        except ConfigError as error:  # it is none of the options, so the question stands
            driver.session.emit(Notice(str(error)))
    run = await driver.drive()
    if run.status == "failed":
        raise AgentError(run.error)
    if not (question := run.question):
        return RunResult(run.summary, output=run.result)
    asked = f"{question.prompt} ({', '.join(question.options)})" if question.options else question.prompt
    data = run.ledger[-1].details.get("data")
    pending = Pending(_pause_id(run), "planner", {"options": list(question.options)}, question.kind, asked, data)
    return RunResult(status="paused", pending=(pending,))


def _pause_id(run: Run) -> str:
    return next(entry.id for entry in reversed(run.ledger) if entry.type == "run_paused")
