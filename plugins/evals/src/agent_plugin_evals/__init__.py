"""Measure an agent on sets of cases, and replay recorded conversations."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from agent_core import Setting, Subcommand, hookimpl, lazy_names

from . import hookspecs

if TYPE_CHECKING:
    from .loading import load_set
    from .optimizing import Optimized, Round, optimize
    from .results import CaseResult, MetricResult, Report, Summary, Trial
    from .runner import evaluate
    from .scoring import Metric, Outcome, Score
    from .sets import Call, EvalSet
    from .statistics import Comparison, compare
else:
    __getattr__ = lazy_names(
        __name__,
        loading=["load_set"],
        optimizing=["Optimized", "Round", "optimize"],
        results=["CaseResult", "MetricResult", "Report", "Summary", "Trial"],
        runner=["evaluate"],
        scoring=["Metric", "Outcome", "Score"],
        sets=["Call", "EvalSet"],
        statistics=["Comparison", "compare"],
    )

__all__ = [
    "Call",
    "CaseResult",
    "Comparison",
    "EvalSet",
    "Metric",
    "MetricResult",
    "Optimized",
    "Outcome",
    "Report",
    "Round",
    "Score",
    "Summary",
    "Trial",
    "compare",
    "evaluate",
    "load_set",
    "optimize",
]


EVAL_JUDGE_MODEL = Setting(
    "eval_judge_model", str, "", "The model that judges and plays users; by default the agent's."
)


@hookimpl
def register_hookspecs() -> list[Any]:
    return [hookspecs]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [EVAL_JUDGE_MODEL]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("eval", f"{__name__}.cli:app", "Run, compare and record evaluations, and improve a prompt.")]
