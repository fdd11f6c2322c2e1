"""What nodes return, what configures them, and what a run gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from agent_core import ConfigError, LimitExceeded, Refused, StoreError, Usage

S = TypeVar("S")
Destinations = TypeVar("Destinations")
START = "__start__"
END = "__end__"
UNSET: Any = type("Unset", (), {"__repr__": lambda self: "UNSET"})()


@dataclass(frozen=True, slots=True)
class Send:
    """Run `node` with `arg` in place of the state. A list of these fans out."""

    node: str
    arg: Any


@dataclass(frozen=True, slots=True)
class Command(Generic[Destinations]):
    """From a node: update the state and choose what runs next. Given to `run`: `resume` answers an interrupt."""

    update: Any = None
    goto: str | Send | Sequence[str | Send] = ()
    resume: Any = UNSET


@dataclass(frozen=True)
class RetryPolicy:
    max_attempts: int = 3
    initial_interval: float = 0.1
    backoff_factor: float = 2.0
    max_interval: float = 60.0
    retry_on: type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool] = Exception

    def delay(self, attempt: int, error: Exception) -> float | None:
        """Seconds to wait after this failed attempt, or None to give up."""
        hopeless = isinstance(error, ConfigError | LimitExceeded | Refused | StoreError)
        if hopeless or attempt >= self.max_attempts or not self._covers(error):
            return None
        return min(self.initial_interval * self.backoff_factor ** min(attempt - 1, 64), self.max_interval)

    def _covers(self, error: Exception) -> bool:
        if isinstance(self.retry_on, type):
            return isinstance(error, self.retry_on)
        return self.retry_on(error) if callable(self.retry_on) else isinstance(error, tuple(self.retry_on))


@dataclass(frozen=True)
class CachePolicy:
    """`key` picks the part of a node's input that decides its result; by default all of it does."""

    ttl: float | None = None
    key: Callable[[Any], Any] | None = None


class Interrupt(NamedTuple):
    """Something that waits for a person. `value` is what the node passed to `interrupt`, or a tool's question."""

    id: str
    node: str
    value: Any
    kind: str = "question"  # or "approval", "breakpoint"
    data: Any = None


@dataclass(frozen=True)
class WorkflowResult(Generic[S]):
    state: S
    status: Literal["done", "paused"] = "done"
    thread_id: str = ""
    steps: int = 0
    interrupts: tuple[Interrupt, ...] = ()
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Snapshot(Generic[S]):
    """The state between two steps. `next` names the nodes that run from here."""

    checkpoint_id: int
    parent_id: int | None
    step: int
    source: str  # "input", "step" or "edit"
    time: float
    state: S
    next: tuple[str, ...]
    interrupts: tuple[Interrupt, ...] = ()
