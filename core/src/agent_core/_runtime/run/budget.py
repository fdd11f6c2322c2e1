"""The bounds of one run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..._base.errors import ConfigError, LimitExceeded
from ..._base.messages import Json, ToolCall, Usage, to_json
from ..._config import core_settings
from ..._config.setting import Setting
from ..._config.settings import Settings


class Budget:
    """What the current run has spent, as `session.budget`.

    Steps count for one session. Tool calls, tokens and cost also count for every session above it.

    Attributes:
        steps: Requests that this session has made.
        tool_calls: Calls that have passed the gate.
        usage: Tokens and cost.
    """

    def __init__(self, settings: Settings, parent: Budget | None = None, spent: Json | None = None) -> None:
        self._settings, self._parent = settings, parent
        spent = spent or {}
        self.steps: int = spent.get("steps", 0)
        self.tool_calls: int = spent.get("tool_calls", 0)
        self.usage = Usage(**spent.get("usage", {}))
        self._last_calls: object = None
        self._repeats = 0

    def spent(self) -> Json:
        """The counts as JSON, which `session.resume(spent=...)` takes."""
        return {"steps": self.steps, "tool_calls": self.tool_calls, "usage": to_json(self.usage)}

    def start_step(self) -> None:
        """Count a step, as a runner may for its own. Raises `LimitExceeded` at `max_steps`."""
        self._check(core_settings.MAX_STEPS, self.steps, "steps")
        self.steps += 1

    def _start_call(self) -> None:
        for budget in self._chain():
            budget._check(core_settings.MAX_TOOL_CALLS, budget.tool_calls, "tool calls")
        for budget in self._chain():
            budget.tool_calls += 1

    def _check_spending(self, *, priced: bool, model: str) -> None:
        for budget in self._chain():
            if budget._settings[core_settings.MAX_COST] is not None and not priced:
                raise ConfigError(
                    f"max_cost is set, but the price of {model} is unknown. Set input_price and output_price "
                    "(dollars per million tokens), or use max_total_tokens."
                )
            budget._check(core_settings.MAX_TOTAL_TOKENS, budget.usage.total_tokens, "tokens")
            budget._check(core_settings.MAX_COST, budget.usage.cost or 0, "dollars")

    def _charge(self, usage: Usage) -> None:
        for budget in self._chain():
            budget.usage += usage

    def _count_repeats(self, calls: Sequence[ToolCall]) -> int:
        """How many replies in a row have asked for just these calls. All malformed calls to a tool are alike."""
        signature = [(call.name, call.arguments) for call in calls]
        self._repeats = self._repeats + 1 if signature and signature == self._last_calls else 1
        self._last_calls = signature
        if self._repeats >= self._settings[core_settings.MAX_REPEATS]:
            what = "unreadable arguments" if calls[0].malformed else "the same call"
            raise LimitExceeded(
                f"Stopped: the model sent {what} to {calls[0].name} {self._repeats} times in a row (max_repeats). "
                "Rephrase the request or try another model."
            )
        return self._repeats

    def _chain(self) -> Iterator[Budget]:
        budget: Budget | None = self
        while budget:
            yield budget
            budget = budget._parent

    def _check(self, setting: Setting[float | None], spent: float, unit: str) -> None:
        if (limit := self._settings[setting]) is not None and spent >= limit:
            raise limit_reached(setting, limit, unit)


def limit_reached(setting: Setting[float | None], limit: float, unit: str) -> LimitExceeded:
    flag = "--" + setting.name.replace("_", "-")
    return LimitExceeded(
        f"Stopped at the limit of {limit:,} {unit} ({setting.name}). Raise it with {flag}, or continue."
    )
