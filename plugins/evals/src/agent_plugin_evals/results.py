"""The results of a run, which are also its JSON format."""

from __future__ import annotations

import os
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Literal, Self

from agent_core import ConfigError
from pydantic import BaseModel, Field, computed_field

from .documents import read_document
from .sets import explained
from .statistics import pass_all, pass_any, wilson

FORMAT_VERSION = 1


class MetricResult(BaseModel):
    name: str
    score: float
    passed: bool
    threshold: float = 1
    reason: str = ""


class Trial(BaseModel):
    """One attempt at a case. An error says nothing about the agent, but never counts as a pass."""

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
    workspace: str = ""  # only if it was kept


class CaseResult(BaseModel):
    id: str
    prompt: str
    trials: list[Trial] = Field(min_length=1)

    @property
    def passes(self) -> int:
        return sum(trial.status == "passed" for trial in self.trials)

    @property
    def rate(self) -> float:
        return self.passes / len(self.trials)

    @property
    def reason(self) -> str:
        return next((trial.reason for trial in self.trials if trial.status != "passed"), "")


class Summary(BaseModel):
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
    version: int = FORMAT_VERSION
    name: str
    model: str
    started: str
    seconds: float = 0
    stopped: str = ""  # why the run ended before its last case
    judge_tokens: int = 0
    cases: list[CaseResult] = Field(min_length=1)

    @property
    def score(self) -> float:
        """The mean over cases of the share of their trials that passed."""
        return fmean(case.rate for case in self.cases)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def summary(self) -> Summary:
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
        data = read_document(Path(path))
        if isinstance(data, dict) and str(data.get("version", FORMAT_VERSION)) != str(FORMAT_VERSION):
            raise ConfigError(f"{path} was written by a newer version. Upgrade this one.")
        with explained(f"{path} is not what `agent eval run --json` writes"):
            return cls.model_validate(data)
