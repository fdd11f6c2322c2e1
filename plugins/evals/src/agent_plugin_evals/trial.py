"""One attempt at one case."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any

from agent_core import (
    Event,
    LimitExceeded,
    Message,
    MessageAdded,
    Notice,
    RunEnded,
    RunResult,
    Session,
    ToolCall,
    ToolEnded,
    ToolResult,
    hookimpl,
    new_id,
    to_json,
)

from .matching import DataRule, brief
from .replay import FINAL_ANSWER, Divergence, Replay, TurnOver, as_text
from .results import MetricResult, Trial, TurnResult
from .scoring import Expectation, Outcome, Plan, Score
from .sets import Call, Simulation, Turn

_PLAY_THE_USER = """You play the user in a conversation with an AI assistant. Follow this plan:
{plan}

You get the conversation so far. Reply with the user's next message and nothing else.
When the plan is fulfilled, reply with only {stop}"""


class Attempt:
    """Also a plugin of the case's agent, through which it mocks and replays calls."""

    def __init__(
        self, plan: Plan, replay: Replay | None, ask_judge: Callable[[str, str], Awaitable[str]], output_type: Any
    ) -> None:
        self.trial, self._output_type = Trial(), output_type
        self._plan, self._replay, self._ask_judge = plan, replay, ask_judge
        self._mocks: Sequence[Call] = ()
        self._calls: list[Call] = []
        self._ended: dict[str, ToolEnded] = {}
        self._result = RunResult()
        self._said: list[tuple[str, str]] = []
        self._scores: dict[str, list[tuple[TurnResult, Score]]] = {}

    @hookimpl(tryfirst=True)
    async def wrap_tool(self, call: ToolCall, proceed: Callable[[], Awaitable[ToolResult]]) -> ToolResult:
        if mocks := [mock for mock in self._mocks if mock.name == call.name]:
            for mock in mocks:
                if mock.arguments is None or not DataRule().difference(mock.arguments, call.arguments):
                    return ToolResult(as_text(mock.result), mock.error, data=mock.result)
            return ToolResult(f"No mock of {call.name} has these arguments.", is_error=True)
        return await (self._replay.around_call(call, proceed) if self._replay else proceed())

    def _observe(self, event: Event) -> None:
        if isinstance(event, ToolEnded) and event.call.name != FINAL_ANSWER:
            self._ended[event.call.id] = event
        elif isinstance(event, MessageAdded) and self.trial.turns:
            self._transcribe(event.message)
        elif isinstance(event, RunEnded):
            self._result = event.result
        elif isinstance(event, Notice) and event.level != "info" and event.text not in self.trial.notices:
            self.trial.notices.append(event.text)

    def _transcribe(self, message: Message) -> None:
        text = json.dumps(self._mask(replace(message, state=None).to_json()), ensure_ascii=False)
        self.trial.turns[-1].messages.append(json.loads(text.encode(errors="replace")))  # without lone surrogates

    async def run(self, session: Session) -> None:
        """Fill in `trial`. What is no fault of the agent is raised."""
        case, trial = self._plan.case, self.trial
        self._mask = session.mask
        session.events.subscribe(self._observe)
        session.state["evals"] = case.state or {}
        if self._replay:
            self._replay.protect_origin(session)
        if case.context:
            session.inform(case.context, origin="evals")
        deadline, unfinished = asyncio.timeout(case.timeout), ""
        try:
            async with deadline:
                await self._converse(session)
        except (LimitExceeded, Divergence) as error:
            unfinished = str(error)
        except TimeoutError:
            if not deadline.expired():
                raise
            unfinished = f"It did not finish in {case.timeout:g} s."
        finally:
            trial.tokens, trial.cost = session.log.usage.total_tokens, session.log.usage.cost
        if not unfinished:
            whole = replace(self._last, calls=self._calls, usage=session.log.usage, steps=trial.steps)
            await self._score(self._plan.at_end, whole)
        trial.metrics = [self._averaged(name, scores) for name, scores in self._scores.items()]
        failures = [
            f"{each.name}: {each.reason or f'scored {each.score:g}'}" for each in trial.metrics if not each.passed
        ]
        trial.reason = "\n".join(filter(None, (unfinished, *failures)))
        trial.status = "failed" if trial.reason else "passed"
        if not trial.reason:
            trial.turns = []
        elif unfinished and trial.turns:
            trial.turns[-1].failures.append(unfinished)

    async def _converse(self, session: Session) -> None:
        case = self._plan.case
        for turn, expectations in zip(case.turns, self._plan.by_turn, strict=True):
            await self._turn(session, turn)
            checks = [*expectations, *(self._plan.at_end if turn is case.turns[-1] else ())]
            if not any(each.metric.name == "status" for each in checks):
                self._require_an_answer()
            await self._score(expectations, self._last)
        while case.simulate and (prompt := await self._next_prompt(case.simulate)):
            await self._turn(session, Turn(prompt=prompt, mocks=case.turns[-1].mocks))
            self._require_an_answer()

    def _require_an_answer(self) -> None:
        """Otherwise silence would pass every check of what must not be said."""
        if self._result.status == "blocked":
            raise LimitExceeded(f"A guard blocked it: {self._result.error}")
        if self._result.pending and not self._replay:
            raise LimitExceeded(f"It paused for an answer: {self._result.pending[0].prompt}")

    async def _turn(self, session: Session, turn: Turn) -> None:
        first, self._mocks = len(self._calls), turn.mocks
        self.trial.turns.append(TurnResult())
        if turn.trace:
            for message in _traced(turn.prompt, turn.trace.calls, turn.trace.text):
                self._transcribe(message)
            self._result = RunResult(turn.trace.text)
            self._calls += turn.trace.calls
        else:
            await self._run(session, turn)
        result = self._result
        spent = (self._calls[first:], result.usage, result.steps)
        text, ending = result.text, (result.output, result.status, result.agent)
        if result.output is not None and self._type_for(session, turn) is not None:
            text = json.dumps(to_json(result.output), ensure_ascii=False)
        self._last = Outcome(turn.prompt, text, *spent, session, self._ask_judge, tuple(self._said), *ending)
        self._said.append((turn.prompt, text))
        self.trial.answer = text

    def _type_for(self, session: Session, turn: Turn) -> Any:
        if self._output_type is not None:
            return self._output_type
        if turn.output_type is not None:
            return turn.output_type
        was_typed = any(call.name == FINAL_ANSWER for reply in turn.replay or () for call in reply.calls)
        if was_typed and session.agent.output_type is None:  # recorded from another agent, whose type is unknown
            return {"type": "object"}
        return session.agent.output_type

    async def _answer_pauses(self, session: Session, turn: Turn) -> None:
        """In a replay, a call that was refused never gets as far as asking."""
        answers = list(turn.answers)
        while pending := session.pending:
            given = {each.call_id: answers.pop(0) for each in pending if answers}
            if self._replay and not given:
                given = {each.call_id: True for each in pending if each.kind == "approval"}
            if not given:
                return
            await session.resume(given)

    async def _run(self, session: Session, turn: Turn) -> None:
        replay, asked = self._replay, list[str]()
        stop = session.events.subscribe(lambda event: asked.extend(_call_ids(event)))
        try:
            if replay:
                replay.start_turn(turn.replay or ())
            prompt = replay.localize(turn.prompt) if replay else turn.prompt
            await session.run(prompt, output_type=self._type_for(session, turn))
            await self._answer_pauses(session, turn)
        except TurnOver:
            pass
        finally:
            stop()
            # In the order that the model asked, since parallel calls end in any order.
            ended = [self._ended.pop(call_id) for call_id in asked if call_id in self._ended]
            self._calls += map(_as_call, ended)
            self.trial.calls += [f"{each.call.name} {brief(each.call.arguments)}" for each in ended]
            self.trial.steps += self._result.steps
        if replay:
            replay.end_turn(session)

    async def _next_prompt(self, simulation: Simulation) -> str:
        if len(self._said) >= simulation.max_turns:
            return ""
        said = json.dumps([{"user": prompt, "assistant": answer} for prompt, answer in self._said], ensure_ascii=False)
        reply = await self._ask_judge(_PLAY_THE_USER.format(plan=simulation.plan, stop=simulation.stop), said)
        return "" if simulation.stop in reply else reply.strip()

    async def _score(self, expectations: Sequence[Expectation], outcome: Outcome) -> None:
        for expectation in expectations:
            score = await expectation.score(outcome)
            self._scores.setdefault(expectation.metric.name, []).append((self.trial.turns[-1], score))

    def _averaged(self, name: str, scores: list[tuple[TurnResult, Score]]) -> MetricResult:
        """If the metric fails, each use of it that fell short is also noted at its turn."""
        mean = fmean(score.value for _, score in scores)
        threshold = self._plan.case.thresholds.get(name, 1)
        passed = mean >= threshold - 1e-9
        short = [] if passed else [(turn, score) for turn, score in scores if score.value < threshold]
        for turn, score in short:
            turn.failures.append(f"{name}: {score.reason or f'scored {score.value:g}'}")
        reasons = [score.reason for _, score in short] or [min(score for _, score in scores).reason]
        reason = "\n".join(dict.fromkeys(filter(None, reasons)))
        return MetricResult(name=name, score=mean, passed=passed, threshold=threshold, reason=reason)


def _traced(prompt: str, calls: Sequence[Call], answer: str) -> Iterator[Message]:
    yield Message("user", prompt)
    for call in calls:
        made = ToolCall(new_id(), call.name, call.arguments or {})
        yield Message("assistant", calls=(made,))
        yield Message("tool", as_text(call.result), call_id=made.id, tool=call.name, is_error=call.error)
    yield Message("assistant", answer)


def _call_ids(event: Event) -> list[str]:
    return [call.id for call in event.message.calls] if isinstance(event, MessageAdded) else []


def _as_call(ended: ToolEnded) -> Call:
    result = ended.result
    data = result.text if result.data is None else to_json(result.data)
    return Call(name=ended.call.name or "?", arguments=ended.call.arguments, result=data, error=result.is_error)
