"""A state-machine engine in which a planner decides and policy bounds what may run. Its names load on first use."""

from typing import TYPE_CHECKING

from agent_core import lazy_names

if TYPE_CHECKING:
    from .decisions import *  # noqa: F403
    from .engine import Engine as Engine
    from .ledger import *  # noqa: F403
    from .planners import *  # noqa: F403
    from .rules import *  # noqa: F403
else:
    __getattr__ = lazy_names(
        __name__,
        engine=["Engine"],
        decisions=["AskHuman", "CallTool", "Decision", "Fail", "Finish", "Planner", "PlanRequest", "Transition"],
        ledger=["Evidence", "LedgerEntry", "Question", "Run"],
        planners=["ModelPlanner", "ScriptedPlanner", "ScriptStep"],
        rules=["DEFAULT_TRANSITIONS", "State"],
    )
