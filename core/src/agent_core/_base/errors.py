"""The exception tree. An `AgentError` is shown to people as it is, so its text names the cause and the remedy."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from .events import RunResult

FailureKind = Literal["auth", "quota", "rate_limit", "unavailable", "overflow", "invalid"]


class AgentError(Exception):
    """An expected failure: reported without a traceback."""

    exit_code = 1


class ConfigError(AgentError):
    """Wrong usage or configuration."""

    exit_code = 2


class StoreError(AgentError):
    """Data could not be saved or loaded. It stops the run, even when raised inside a tool."""


class ToolError(AgentError):
    """Raised by a tool to tell the model what went wrong and what to try instead."""


class Refused(ToolError):
    """The policy or a person refused an effect."""


class LimitExceeded(AgentError):
    """A run reached one of its bounds. `result` holds what it had done by then."""

    result: RunResult | None = None


class ProviderError(AgentError):
    """A model request failed. `kind` decides between retrying, compacting and giving up."""

    def __init__(
        self, message: str, kind: FailureKind = "invalid", *, status: int = 0, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.kind, self.status, self.retry_after = kind, status, retry_after

    @property
    def retryable(self) -> bool:
        return self.kind in ("rate_limit", "unavailable")


class Suspend(Exception):
    """Raised by a tool or approver to pause the run until `session.resume(answers)`. `data` must be JSON."""

    def __init__(self, prompt: str = "", *, kind: str = "question", data: Any = None) -> None:
        super().__init__(prompt)
        self.prompt, self.kind, self.data = prompt, kind, data


def suggestion(word: str, known: Any) -> str:
    """A sentence naming the closest known word, or nothing."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""
