"""What a metric is, and how a case's expectations are checked before and scored after a run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

from agent_core import AgentError, ConfigError, Json, Session, Usage, describe_error, resolve, suggestion
from pydantic import TypeAdapter

from .documents import as_data
from .sets import Call, Case, explained

if TYPE_CHECKING:
    from pathlib import Path


class Score(NamedTuple):
    """What a metric makes of an outcome.

    Attributes:
        value: From 0 to 1. A case needs 1 unless its `thresholds` say otherwise.
        reason: Why, for the report.
    """

    value: float
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    """What the agent did in one turn or, for a case's own `expect`, in all of them.

    Attributes:
        prompt: What the agent was asked.
        text: Its answer.
        calls: Its tool calls, each with `name`, `arguments`, `result` and `error`.
        usage: The tokens and cost.
        steps: The steps that it took.
        session: Its session, still open.
        ask_judge: An async function from a system prompt and a prompt to the judge model's reply.
        earlier: The prompts and answers before this one.
        output: Its structured answer, if it has an `output_type`. `text` is then the same as JSON.
        status: "done", "paused" or "blocked".
        agent: The name of the agent that held the conversation at the end.
    """

    prompt: str
    text: str
    calls: Sequence[Call]
    usage: Usage
    steps: int
    session: Session
    ask_judge: Callable[[str, str], Awaitable[str]]
    earlier: Sequence[tuple[str, str]] = ()
    output: Any = None
    status: str = "done"
    agent: str = ""

    @property
    def workspace(self) -> Path:
        """The folder that the agent worked in, with its files as it left them."""
        return self.session.cwd


@dataclass(frozen=True)
class Metric:
    """A way to score an outcome. A plugin offers it through the hook `register_metrics`.

    Attributes:
        name: What sets call it under `expect`.
        score: A sync or async function `(outcome, expected)` that returns a `Score`, a bool or a number from 0 to 1.
            `expected` is what the set gives after the metric's name.
        takes: The type that `expected` is validated as, before anything runs.
    """

    name: str
    score: Callable[[Outcome, Any], Any]
    takes: Any = Any

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.takes)

    def read(self, given: Any) -> Any:
        """Return the value `given` in a set as the `expected` that `score` gets.

        Raises:
            pydantic.ValidationError: It does not fit `takes`.
        """
        return as_data(given) if self.takes is Any else self._adapter.validate_python(given)


class Expectation(NamedTuple):
    metric: Metric
    expected: Any

    async def score(self, outcome: Outcome) -> Score:
        try:
            given = await resolve(self.metric.score(outcome, self.expected))
        except AgentError:
            raise
        except Exception as error:
            raise AgentError(f"The metric {self.metric.name} failed: {describe_error(error)}") from error
        value, reason = given if isinstance(given, Score) else Score(given)
        if not isinstance(value, int | float) or not 0 <= value <= 1:
            raise AgentError(f"The metric {self.metric.name} must give a score from 0 to 1, not {value!r:.60}.")
        return Score(float(value), reason)


class Plan(NamedTuple):
    """A case with its expectations checked."""

    case: Case
    by_turn: list[list[Expectation]]
    at_end: list[Expectation]


def plan(case: Case, metrics: Mapping[str, Metric]) -> Plan:
    def read(expect: Iterable[Json]) -> list[Expectation]:
        found = []
        for name, given in (pair for mapping in expect for pair in mapping.items()):
            if name not in metrics:
                hint = suggestion(name.lower(), metrics) or f" The metrics are {', '.join(metrics)}."
                raise ConfigError(f"Case {case.id}: there is no metric called {name}.{hint}")
            if given is None or given == "":
                raise ConfigError(
                    f"Case {case.id}, {name}: it is empty. Give it a value, in quotes if it starts with #."
                )
            with explained(f"Case {case.id}, {name}"):
                found.append(Expectation(metrics[name], metrics[name].read(given)))
        return found

    made = Plan(case, [read(turn.expect) for turn in case.turns], read(case.expect))
    if not (case.is_replay or made.at_end or any(made.by_turn)):
        raise ConfigError(f"Case {case.id} expects nothing, so it could never fail. Give it `expect:` and a metric.")
    used = {each.metric.name for expectations in (made.at_end, *made.by_turn) for each in expectations}
    for name in case.thresholds.keys() - used:
        raise ConfigError(
            f"Case {case.id} has a threshold for {name}, which it does not expect.{suggestion(name, used)}"
        )
    return made
