"""A state-machine engine in which a planner decides and policy bounds what may run. Its names load on first use."""

from typing import TYPE_CHECKING

from agent_core import EntryKind, hookimpl, lazy_names

if TYPE_CHECKING:
    from .decisions import AskHuman, CallTool, Decision, Fail, Finish, Planner, PlanRequest, Transition
    from .engine import Engine
    from .ledger import Evidence, LedgerEntry, Question, Run
    from .planners import ModelPlanner, ScriptedPlanner, ScriptStep
    from .rules import DEFAULT_TRANSITIONS, State
else:
    __getattr__ = lazy_names(
        __name__,
        engine=["Engine"],
        decisions=["AskHuman", "CallTool", "Decision", "Fail", "Finish", "Planner", "PlanRequest", "Transition"],
        ledger=["Evidence", "LedgerEntry", "Question", "Run"],
        planners=["ModelPlanner", "ScriptedPlanner", "ScriptStep"],
        rules=["DEFAULT_TRANSITIONS", "State"],
    )

__all__ = [
    "DEFAULT_TRANSITIONS",
    "AskHuman",
    "CallTool",
    "Decision",
    "Engine",
    "Evidence",
    "Fail",
    "Finish",
    "LedgerEntry",
    "ModelPlanner",
    "PlanRequest",
    "Planner",
    "Question",
    "Run",
    "ScriptStep",
    "ScriptedPlanner",
    "State",
    "Transition",
]

LEDGER_ENTRY = EntryKind("ledger")


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [LEDGER_ENTRY]
