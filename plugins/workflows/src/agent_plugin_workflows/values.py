"""What nodes return, what configures them, and what a run gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, Literal, NamedTuple, TypeVar

from agent_core import ConfigError, LimitExceeded, Refused, StoreError, Usage

S = TypeVar("S")
Destinations = TypeVar("Destinations")
START = "__start__"
"""The source of the edges to the nodes that run first."""
END = "__end__"
"""The target that ends a path through the graph."""
UNSET: Any = type("Unset", (), {"__repr__": lambda self: "UNSET"})()


@dataclass(frozen=True, slots=True)
class Send:
    """Run a node with an input of its own. A list of these, from a router or in `Command.goto`, fans out.

    Attributes:
        node: The node's name.
        arg: What the node gets in place of the state.
    """

    node: str
    arg: Any


@dataclass(frozen=True, slots=True)
class Command(Generic[Destinations]):
    """From a node: update the state and choose what runs next. Given to `run`: answer an interrupt.

    Attributes:
        update: What the node would otherwise return.
        goto: Names of nodes or `Send`s to run next, besides those that the node's edges lead to.
        resume: The answer to the interrupt that waits. Only for `run`, which takes none of the others.
        graph: `Command.PARENT` ends the subgraph, and `update` and `goto` are then those of its node in the parent.
        PARENT: The graph that has this one as a node.
    """

    PARENT: ClassVar[str] = "__parent__"

    update: Any = None
    goto: str | Send | Sequence[str | Send] = ()
    resume: Any = UNSET
    graph: str | None = None


@dataclass(frozen=True, slots=True)
class ToParent:
    """A `Command` for the parent graph, in the form that is saved."""

    update: Any
    goto: list[str | Send]


@dataclass(frozen=True, slots=True)
class RemoveMessage:
    """In an update to a field with `add_messages`: remove a message.

    Attributes:
        id: The message's id.
    """

    id: str


@dataclass(frozen=True)
class RetryPolicy:
    """When a node that raised an error is tried again.

    `ConfigError`, `LimitExceeded`, `Refused` and `StoreError` are never retried.

    Attributes:
        max_attempts: The most attempts, counting the first.
        initial_interval: Seconds to wait after the first failure.
        backoff_factor: What each further wait is multiplied by.
        max_interval: The longest wait, in seconds.
        retry_on: The exception class or classes to retry, or a function of the error that says whether to.
    """

    max_attempts: int = 3
    initial_interval: float = 0.1
    backoff_factor: float = 2.0
    max_interval: float = 60.0
    retry_on: type[Exception] | Sequence[type[Exception]] | Callable[[Exception], bool] = Exception

    def delay(self, attempt: int, error: Exception) -> float | None:
        """Return the seconds to wait after attempt number `attempt` (from 1) raised `error`, or None to give up."""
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
    """How a node's results are reused. They are kept in memory, apart for each user.

    Attributes:
        ttl: For how many seconds a result holds; None sets no limit.
        key: Picks the part of the node's input that decides its result; by default all of it does.
    """

    ttl: float | None = None
    key: Callable[[Any], Any] | None = None


class Interrupt(NamedTuple):
    """Something that waits for a person.

    Attributes:
        id: Its key in `resume(answers=...)`.
        node: The node that waits.
        value: What the node passed to `interrupt`, or the question of a tool or a breakpoint.
        kind: "question", "approval" or "breakpoint".
        data: Details from the tool that paused, if any.
    """

    id: str
    node: str
    value: Any
    kind: str = "question"
    data: Any = None


@dataclass(frozen=True)
class WorkflowResult(Generic[S]):
    """Where a run ended or paused.

    Attributes:
        state: The state after the last finished step.
        status: "done", or "paused" if something waits for a person.
        thread_id: What to give to `resume`.
        steps: How many steps this call took.
        interrupts: What a paused run waits for.
        usage: The tokens and cost of the run's session.
    """

    state: S
    status: Literal["done", "paused"] = "done"
    thread_id: str = ""
    steps: int = 0
    interrupts: tuple[Interrupt, ...] = ()
    usage: Usage = field(default_factory=Usage)


@dataclass(frozen=True)
class Snapshot(Generic[S]):
    """The state of a thread between two steps.

    Attributes:
        checkpoint_id: What to give to `resume` or `update_state` to go on from here.
        parent_id: The checkpoint that this one follows, or None for the first.
        step: The steps taken since the thread's latest input.
        source: What made it: "input", "step" or "edit".
        time: When it was saved, in seconds since the epoch.
        state: The state.
        next: The nodes that run from here; empty at the end.
        interrupts: What waits for a person here.
    """

    checkpoint_id: int
    parent_id: int | None
    step: int
    source: str
    time: float
    state: S
    next: tuple[str, ...]
    interrupts: tuple[Interrupt, ...] = ()
