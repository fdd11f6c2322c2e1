"""A state-machine engine in which a planner decides and policy bounds what may run. Its names load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

_MODULES = {
    "engine": ("Engine",),
    "decisions": ("AskHuman", "CallTool", "Decision", "Fail", "Finish", "Planner", "PlanRequest", "Transition"),
    "ledger": ("Evidence", "LedgerEntry", "Question", "Run"),
    "planners": ("ModelPlanner", "ScriptedPlanner", "ScriptStep"),
    "rules": ("DEFAULT_TRANSITIONS", "State"),
}

if TYPE_CHECKING:
    from .decisions import *  # noqa: F403
    from .engine import Engine as Engine
    from .ledger import *  # noqa: F403
    from .planners import *  # noqa: F403
    from .rules import *  # noqa: F403
else:

    def __getattr__(name):
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(f".{module}", __name__), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
