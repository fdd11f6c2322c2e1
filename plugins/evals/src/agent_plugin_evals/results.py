"""The results of a run, which are also its JSON format."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Literal, Self

from agent_core import ConfigError, Json, check_version
from pydantic import BaseModel, Field, computed_field

from .documents import read_document
from .sets import explained
from .statistics import pass_all, pass_any, wilson

FORMAT_VERSION = 1


class MetricResult(BaseModel):
    """How one metric scored a trial.

    Attributes:
        name: The metric's name.
        score: From 0 to 1, averaged over its uses in the case.
        passed: Whether the score reached the threshold.
        threshold: The score that was needed.
        reason: The metric's explanation, if it gave one.
    """

    name: str
    score: float
    passed: bool
    threshold: float = 1
    reason: str = ""


class TurnResult(BaseModel):
    """One turn of a trial.

    Attributes:
        messages: All that was said and called in it, each as `Message.to_json` gives it.
        failures: What was wrong with it. The last turn also has what was wrong with the case as a whole.
    """

    messages: list[Json] = []
    failures: list[str] = []


class Trial(BaseModel):
    """One attempt at a case.

    Attributes:
        status: "passed", "failed" or "error". An error says nothing about the agent, but never counts as a pass.
        reason: Why it did not pass.
        metrics: The result of each metric that was scored.
        answer: The agent's last answer.
        calls: The tool calls that it made, as text.
        notices: The notices of the run.
        steps: The steps that the agent took.
        tokens: The tokens that it used.
        cost: What it cost, or None if that is unknown.
        seconds: How long the attempt took.
        workspace: The folder that it ran in, only if that was kept.
        turns: Its transcript, unless it passed.
    """

    status: Literal["passed", "failed", "error"] = "error"
    reason: str = ""
    metrics: list[MetricResult] = []
    answer: str = ""
    calls: list[str] = []
    notices: list[str] = []
    steps: int = 0
    tokens: int = 0
    cost: float | None = None
    seconds: float = 0
    workspace: str = ""
    turns: list[TurnResult] = []


class CaseResult(BaseModel):
    """The attempts at one case.

    Attributes:
        id: The case's id.
        prompt: Its first prompt.
        trials: The attempts, at least one.
    """

    id: str
    prompt: str
    trials: list[Trial] = Field(min_length=1)

    @property
    def passes(self) -> int:
        """How many trials passed."""
        return sum(trial.status == "passed" for trial in self.trials)

    @property
    def rate(self) -> float:
        """The share of trials that passed, from 0 to 1."""
        return self.passes / len(self.trials)

    @property
    def reason(self) -> str:
        """The reason of the first trial that did not pass, or empty if all did."""
        return next((trial.reason for trial in self.trials if trial.status != "passed"), "")


class Summary(BaseModel):
    """The totals of a report.

    Attributes:
        score: The mean over cases of the share of their trials that passed.
        interval: The 95% interval of the score.
        passed: How many trials passed.
        failed: How many trials failed.
        errors: How many trials could not be scored.
        pass_at_k: For each k, the chance that at least one of k trials of a case passes.
        pass_hat_k: For each k, the chance that all k pass.
        metrics: For each metric, the share of the trials scored by it in which it passed.
        tokens: The tokens of all trials.
        cost: The sum of the costs that are known, or None if none is.
    """

    score: float
    interval: tuple[float, float]
    passed: int
    failed: int
    errors: int
    pass_at_k: dict[int, float]
    pass_hat_k: dict[int, float]
    metrics: dict[str, float]
    tokens: int
    cost: float | None


class Report(BaseModel):
    """The results of running a set. As JSON, it is what `agent eval run --json` writes.

    Attributes:
        version: The version of that format.
        name: The set's name.
        model: The name of the model under test, or "replay" if no case ran one.
        started: When the run began, in ISO 8601 and UTC.
        seconds: How long it took.
        stopped: Why it ended before its last case, or empty.
        judge_tokens: The tokens that the judge used, which the summary leaves out.
        cases: The cases that ran, in the order of the set.
    """

    version: int = FORMAT_VERSION
    name: str
    model: str
    started: str
    seconds: float = 0
    stopped: str = ""
    judge_tokens: int = 0
    cases: list[CaseResult] = Field(min_length=1)

    @property
    def score(self) -> float:
        """The mean over cases of the share of their trials that passed."""
        return fmean(case.rate for case in self.cases)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> Summary:
        """The totals: the score with its interval, counts of trials, pass@k, tokens and cost."""
        trials = [trial for case in self.cases for trial in case.trials]
        counts = Counter(trial.status for trial in trials)
        sizes = range(1, min(len(case.trials) for case in self.cases) + 1)
        by_metric: dict[str, list[bool]] = {}
        for result in (result for trial in trials for result in trial.metrics):
            by_metric.setdefault(result.name, []).append(result.passed)
        costs = [trial.cost for trial in trials if trial.cost is not None]
        return Summary(
            score=self.score,
            interval=wilson(self.score, len(self.cases)),
            passed=counts["passed"],
            failed=counts["failed"],
            errors=counts["error"],
            pass_at_k={k: fmean(pass_any(len(case.trials), case.passes, k) for case in self.cases) for k in sizes},
            pass_hat_k={k: fmean(pass_all(len(case.trials), case.passes, k) for case in self.cases) for k in sizes},
            metrics={name: fmean(passed) for name, passed in by_metric.items()},
            tokens=sum(trial.tokens for trial in trials),
            cost=sum(costs) if costs else None,
        )

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read the report that `agent eval run --json` wrote to `path`.

        Raises:
            ConfigError: The file cannot be read, is not a report, or has another version of the format.
        """
        data = read_document(Path(path))
        if isinstance(data, dict):
            check_version(path, data.get("version", FORMAT_VERSION), FORMAT_VERSION, ConfigError)
        with explained(f"{path} is not what `agent eval run --json` writes"):
            return cls.model_validate(data)
