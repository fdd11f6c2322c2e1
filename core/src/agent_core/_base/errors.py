"""The exception tree. An `AgentError` is shown to people as it is, so its text names the cause and the remedy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Literal

from .messages import Usage
from .results import RunResult

FailureKind = Literal[
    "auth", "quota", "rate_limit", "unavailable", "overflow", "invalid", "refusal", "no_answer", "cut_off"
]
_KIND_BY_STATUS: dict[int, FailureKind] = {
    401: "auth",
    402: "quota",
    403: "auth",
    408: "unavailable",
    409: "unavailable",
    413: "overflow",
    429: "rate_limit",
}


class AgentError(Exception):
    """An expected failure, which front ends report without a traceback.

    Attributes:
        exit_code: What the `agent` command exits with.
    """

    exit_code = 1


class ConfigError(AgentError):
    """Wrong usage or configuration. The `agent` command exits with 2."""

    exit_code = 2


class StoreError(AgentError):
    """Data could not be saved or loaded. It stops the run, even when raised inside a tool."""


class Conflict(StoreError):
    """Another writer has the conversation, or has already answered the call. A service replies 409."""

    @classmethod
    def busy(cls, session_id: str) -> Conflict:
        """The error for a store to raise while that conversation has a writer."""
        return cls(f"The conversation {session_id} is busy with another turn. Try again when that has ended.")


class AlreadyAnswered(Conflict, ConfigError):
    """An answer came for a call that no longer waits. It is wrong usage too, for a caller who has no rival."""


class ToolError(AgentError):
    """Raised by a tool to tell the model what went wrong and what to try instead."""


class Refused(ToolError):
    """The policy or a person refused an effect."""


class Blocked(Refused):
    """A guard objected to a prompt or an answer. A child's run raises it; any other run ends as "blocked"."""


class LimitExceeded(AgentError):
    """A run reached one of its bounds, such as `max_steps` or `max_cost`.

    Attributes:
        result: What the run had done by then, once it has ended.
    """

    result: RunResult | None = None


class ProviderError(AgentError):
    """A model request failed.

    Attributes:
        kind: Why, which decides what happens next; by default it follows from `status`. "rate_limit", "unavailable"
            and "no_answer" (an empty reply or a garbled call) are retried. "overflow" may be mended by compacting.
            "auth", "quota", "invalid", "refusal" (by the model or a filter) and "cut_off" (at the output limit, again
            and again) are final.
        status: The HTTP status, or 0 if there was none.
        retry_after: Seconds that the server asked us to wait, if it did.
        usage: What the failed attempt was billed for, if anything. It is charged to the run.
    """

    def __init__(
        self,
        message: str,
        kind: FailureKind | None = None,
        *,
        status: int = 0,
        retry_after: float | None = None,
        usage: Usage | None = None,
    ) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind or _KIND_BY_STATUS.get(status, "unavailable" if status >= 500 else "invalid")
        self.status, self.retry_after, self.usage = status, retry_after, usage

    @property
    def retryable(self) -> bool:
        """Whether the same request may succeed later."""
        return self.kind in ("rate_limit", "unavailable", "no_answer")


class Suspend(Exception):
    """Raised by a tool, approver or runner to pause the run until `session.resume(answers)`.

    Attributes:
        prompt: The question, for whoever answers.
        kind: "question", "approval", or a plugin's own word.
        data: JSON that is stored with the pause. Front ends offer the list under "options" as choices.
    """

    def __init__(self, prompt: str = "", *, kind: str = "question", data: Any = None) -> None:
        super().__init__(prompt)
        self.prompt, self.kind, self.data = prompt, kind, data


def suggestion(word: str, known: Iterable[str]) -> str:
    """ " Did you mean X?" for the closest of the `known` words, or empty text if none is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean {close[0]}?" if close else ""


def describe_error(error: BaseException) -> str:
    """One line about an error, for a person: an `AgentError`'s own text, or else its type and text."""
    return str(error) if isinstance(error, AgentError) else f"{type(error).__name__}: {error}"


def check_version(what: object, found: object, newest: int, error: type[AgentError] = StoreError) -> None:
    """Refuse stored data that this program cannot read whole.

    Args:
        what: The file or record, as the message should name it.
        found: The version that the data states.
        newest: The newest version that the caller reads. Versions count from 1.
        error: The class to raise.

    Raises:
        AgentError: The data is newer than `newest`, or its version is no whole number.
    """
    if isinstance(found, bool) or not isinstance(found, int) or found < 1:
        raise error(f"{what} states the format {found!r:.40}, which is no version. This one reads 1 to {newest}.")
    if found > newest:
        raise error(
            f"{what} was written by a newer version (format {found}; this one reads up to {newest}). Upgrade to use it."
        )
