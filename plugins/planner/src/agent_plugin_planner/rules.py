"""The policy of an engine: states, eligible tools, budgets, and what annotations ask for."""

from __future__ import annotations

import enum
import typing
from collections.abc import Iterable, Mapping

from agent_core import ConfigError, Tool, suggestion

RISKS = ("none", "low", "medium", "high", "critical")
COUNTERS = ("tool_calls", "tokens", "cost")
RETRIES = 2


class State(enum.StrEnum):
    """The states of `DEFAULT_TRANSITIONS`. Each equals its name in lower case; your own may be any text.

    Attributes:
        INTAKE: Understand the goal. A run starts here.
        EXPLORE: Gather evidence.
        DECIDE: Choose what to do.
        ACT: Make the change.
        VALIDATE: Check the outcome.
        DONE: The run has completed. Nothing follows.
        FAILED: The run has failed. Any state may lead here, and nothing follows.
    """

    INTAKE = "intake"
    EXPLORE = "explore"
    DECIDE = "decide"
    ACT = "act"
    VALIDATE = "validate"
    DONE = "done"
    FAILED = "failed"


DEFAULT_TRANSITIONS: Mapping[str, Iterable[str]] = {
    "intake": ("explore",),
    "explore": ("decide", "done"),
    "decide": ("act", "done"),
    "act": ("validate",),
    "validate": ("explore", "done"),
}
"""The states that each state may move to, unless an engine is given others. A run starts in the first."""


def _names(given: Mapping[str, Iterable[str]]) -> dict[str, tuple[str, ...]]:
    return {str(key): tuple(map(str, [names] if isinstance(names, str) else names)) for key, names in given.items()}


class Rules:
    def __init__(
        self,
        transitions: Mapping[str, Iterable[str]],
        eligibility: Mapping[str, Iterable[str]],
        budgets: Mapping[str, float],
        costs: Mapping[str, Mapping[str, float]],
        approval_risk: str,
    ) -> None:
        self.transitions, self.eligibility = _names(transitions), _names(eligibility)
        self.budgets, self.costs, self.approval_risk = dict(budgets), costs, approval_risk
        if not self.transitions or self.transitions.keys() & {State.DONE, State.FAILED}:
            raise ConfigError("transitions= needs a first state, and none may leave done or failed.")
        self.first = next(iter(self.transitions))
        targets = {target for targets in self.transitions.values() for target in targets}
        check_known("state", [*targets - {"done", "failed"}, *self.eligibility], self.transitions)
        check_known("budget", self.budgets, {*COUNTERS, *(name for each in costs.values() for name in each)})
        check_known("risk", [approval_risk], RISKS)
        if any(each.keys() & {"tokens", "cost"} for each in costs.values()):
            raise ConfigError("tokens and cost count what models use. Give costs= a counter of another name.")
        for name, limit in self.budgets.items():
            if not (isinstance(limit, int | float) and limit >= 0):
                raise ConfigError(f"The budget {name} must be a number, at least 0.")

    def price(self, tool: str) -> dict[str, float]:
        return {"tool_calls": 1, **self.costs.get(tool, {})}

    def governed(self, tool: Tool, timeout: float | None) -> Tool:
        """The tool with its annotations turned into options that the core enforces."""
        options: typing.Any = {}
        if tool.destructive or RISKS.index(tool.risk) >= RISKS.index(self.approval_risk):
            options["needs_approval"] = True
        if tool.idempotent and "retries" not in tool.options:
            options["retries"] = RETRIES
        if timeout and not tool.timeout:
            options["timeout"] = timeout
        return tool.replace(**options)


def check_known(what: str, names: Iterable[str], known: Iterable[str]) -> None:
    known = sorted(known)
    for name in names:
        if name not in known:
            raise ConfigError(
                f"There is no {what} {name!r}.{suggestion(name, known)} Known: {', '.join(known) or 'none'}."
            )
