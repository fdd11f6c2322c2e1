"""The built-in metrics."""

# ruff: noqa: RUF012 - pydantic copies the defaults of fields

from __future__ import annotations

import re
import sys
from collections.abc import Callable
from typing import Annotated, Any, Literal

from agent_core import Agent, AgentError, CommandParser
from agent_core.kit import process
from pydantic import BeforeValidator, Field, NonNegativeInt

from .judge import Judging, score_judged
from .matching import DataRule, TextRule, Trajectory, brief, json_in, score_trajectory
from .rouge import rouge
from .scoring import Metric, Outcome, Score
from .sets import Data, Files, Pattern, Share, Strict, Text, Texts, listed
from .workspace import write_files


def _or_just(key: str, model: type[Strict], shape: Callable[[Any], Any] = lambda value: value) -> Any:
    """The model, or as a short form the value of its main key."""
    return Annotated[model, BeforeValidator(lambda given: given if isinstance(given, dict) else {key: shape(given)})]


def _unless(problem: str | bool) -> Score:
    return Score(0, str(problem)) if problem else Score(1)


def _exact(outcome: Outcome, expected: str) -> Score:
    return _unless(not TextRule().holds(expected, outcome.text) and f"{brief(outcome.text)} is not {brief(expected)}.")


def _contains(outcome: Outcome, parts: list[str]) -> Score:
    return _unless(" ".join(f"The answer lacks {brief(part)}." for part in parts if part not in outcome.text))


def _not_contains(outcome: Outcome, parts: list[str]) -> Score:
    return _unless(" ".join(f"The answer holds {brief(part)}." for part in parts if part in outcome.text))


def _regex(outcome: Outcome, pattern: str) -> Score:
    return _unless(not re.search(pattern, outcome.text) and f"{brief(outcome.text)} does not match {pattern}")


def _json(outcome: Outcome, expected: Any, rule: DataRule | None = None) -> Score:
    try:
        actual = json_in(outcome.text)
    except ValueError:
        return Score(0, f"The answer is not JSON: {brief(outcome.text)}")
    return _unless((found := (rule or DataRule()).difference(expected, actual)) and f"In the answer, {found}.")


class Rouge(Strict):
    reference: Text
    type: Literal["rouge1", "rouge2", "rouge3", "rouge4", "rougeL"] = "rougeL"
    precision: Share = 0
    recall: Share = 0
    f1: Share = 0.5


def _rouge(outcome: Outcome, wanted: Rouge) -> Score:
    measured = rouge(wanted.type, wanted.reference, outcome.text).items()
    low = ((name, value, least) for name, value in measured if value < (least := getattr(wanted, name)))
    return _unless(" ".join(f"{wanted.type} {name} is {value:.2f}, under {least:g}." for name, value, least in low))


class Response(Strict):
    """Several comparisons with one reference, which must all hold."""

    reference: str
    text: TextRule | None = None
    data: DataRule | None = Field(default=None, alias="json")
    rouge: Rouge | None = None


def _response(outcome: Outcome, wanted: Response) -> Score:
    scores = [_rouge(outcome, wanted.rouge)] if wanted.rouge else []
    if wanted.data:
        scores.append(_json(outcome, json_in(wanted.reference), wanted.data))
    if not (wanted.text or TextRule(match="any" if scores else "exact")).holds(wanted.reference, outcome.text):
        scores.append(Score(0, f"{brief(outcome.text)} does not match {brief(wanted.reference)}."))
    return min(scores, default=Score(1))


class Check(Strict):
    command: Text
    files: Files = {}  # written after the run, so that the agent can neither read nor change them
    timeout: float = Field(default=60, gt=0, allow_inf_nan=False)


async def _check(outcome: Outcome, check: Check) -> Score:
    session = outcome.session
    for effect in session.service(CommandParser).effects(session, check.command):
        verdict = session.rights.judge(effect)
        if verdict.action == "refuse" or verdict.sensitive:
            raise AgentError(f"The check command is refused: {effect.target}: {verdict.reason}.")
    write_files(session.cwd, check.files)
    job = await process.run(
        process.shell_argv(check.command),
        session=session,
        extra_env={"PYTHON": sys.executable, "EVAL_ANSWER": outcome.text.replace("\0", "")[:20_000]},
        timeout=check.timeout,
        merge_stderr=True,
    )
    await job.stop()  # whatever it left in the background
    result = process.tool_result(job)
    return _unless(result.is_error and f"$ {check.command}\n{result.text[-2000:]}")


def _max_cost(outcome: Outcome, most: float) -> Score:
    if (cost := outcome.usage.cost) is None:
        raise AgentError("The cost is unknown. Set input_price and output_price, or expect max_tokens instead.")
    return _unless(cost > most and f"It cost ${cost:.4f}, over ${most:g}.")


def _at_most(unit: str, spent: Callable[[Outcome], int]) -> Callable[[Outcome, int], Score]:
    return lambda outcome, most: _unless(spent(outcome) > most and f"It took {spent(outcome)} {unit}, over {most}.")


def _is(field: str) -> Callable[[Outcome, str], Score]:
    def score(outcome: Outcome, expected: str) -> Score:
        found = getattr(outcome, field)
        return _unless(found != expected and f"It is {found}, not {expected}.")

    return score


_TRAJECTORY, _JUDGING = _or_just("calls", Trajectory, listed), _or_just("rubrics", Judging)
_TRPC_JUDGES = ("final_response", "rubric_response", "rubric_critic", "rubric_knowledge_recall", "hallucinations")
BUILT_IN = (
    Metric("exact", _exact, Text),
    Metric("contains", _contains, Texts),
    Metric("not_contains", _not_contains, Texts),
    Metric("regex", _regex, Pattern),
    Metric("json", _json, Data),
    Metric("rouge", _rouge, _or_just("reference", Rouge)),
    Metric("tools", score_trajectory, _TRAJECTORY),
    Metric("status", _is("status"), Literal["done", "paused", "blocked"]),
    Metric("agent", _is("agent"), Text),
    Metric("check", _check, _or_just("command", Check)),
    Metric("judge", score_judged, _JUDGING),
    Metric("max_cost", _max_cost, Annotated[float, Field(ge=0)]),
    Metric("max_steps", _at_most("steps", lambda outcome: outcome.steps), NonNegativeInt),
    Metric("max_tokens", _at_most("tokens", lambda outcome: outcome.usage.total_tokens), NonNegativeInt),
    Metric("tool_trajectory_avg_score", score_trajectory, _TRAJECTORY),
    Metric("final_response_avg_score", _response, _or_just("reference", Response)),
    *(Metric(f"llm_{name}", score_judged, _JUDGING) for name in _TRPC_JUDGES),
)


def metrics_of(agent: Agent) -> dict[str, Metric]:
    return {metric.name: metric for metric in (*BUILT_IN, *agent.plugins.collect_now("register_metrics"))}
