"""Measure an agent on sets of cases, and replay recorded conversations."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from agent_core import Setting, Subcommand, hookimpl

from . import hookspecs

if TYPE_CHECKING:
    from .loading import load_set
    from .optimizing import optimize
    from .results import Report
    from .runner import evaluate
    from .scoring import Metric, Outcome, Score
    from .statistics import compare

__all__ = ["Metric", "Outcome", "Report", "Score", "compare", "evaluate", "load_set", "optimize"]
_MODULES = {"load_set": "loading", "optimize": "optimizing", "Report": "results", "evaluate": "runner"}
_MODULES |= {"Metric": "scoring", "Outcome": "scoring", "Score": "scoring", "compare": "statistics"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)


@hookimpl
def register_hookspecs() -> list[Any]:
    return [hookspecs]


@hookimpl
def register_settings() -> list[Setting]:
    return [Setting("eval_judge_model", str, "", "The model that judges and plays users; by default the agent's.")]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("eval", f"{__name__}.cli:app", "Run, compare and record evaluations, and improve a prompt.")]
