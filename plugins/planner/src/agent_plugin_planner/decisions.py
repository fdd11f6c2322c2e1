"""What a planner is told at each step, and the five things that it can decide."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from agent_core import Json, Session, Tool

from .ledger import Evidence


@dataclass(frozen=True)
class CallTool:
    """The decision to call a tool. One that is not eligible in the current state fails the run.

    Attributes:
        type: The decision's name in the ledger.
        tool_name: The tool to call.
        input: Its arguments by name.
        reason: Why, for the ledger.
    """

    type: ClassVar[str] = "call_tool"
    tool_name: str
    input: Json = field(default_factory=dict)
    reason: str = ""


@dataclass(frozen=True)
class Transition:
    """The decision to move to another state. A move that the engine does not allow fails the run.

    Attributes:
        type: The decision's name in the ledger.
        to_state: One of `PlanRequest.next_states`. "done" completes the run, and "failed" fails it.
        reason: Why, for the ledger. If the run ends, this is its summary or error.
    """

    type: ClassVar[str] = "transition"
    to_state: str
    reason: str = ""


@dataclass(frozen=True)
class AskHuman:
    """The decision to pause until a person answers. The answer becomes evidence.

    Attributes:
        type: The decision's name in the ledger.
        question: What to ask.
        options: The only answers that are accepted, in any letter case. Empty accepts any.
    """

    type: ClassVar[str] = "ask_human"
    question: str
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Finish:
    """The decision to complete the run. It fails the run if the current state may not move to "done".

    Attributes:
        type: The decision's name in the ledger.
        summary: The answer in words, which becomes `Run.summary`.
        result: The answer as data, which becomes `Run.result` in its JSON form.
    """

    type: ClassVar[str] = "finish"
    summary: str = ""
    result: Any = None


@dataclass(frozen=True)
class Fail:
    """The decision to give up, which is allowed in any state.

    Attributes:
        type: The decision's name in the ledger.
        reason: Why. It becomes `Run.error`.
    """

    type: ClassVar[str] = "fail"
    reason: str


Decision = CallTool | Transition | AskHuman | Finish | Fail
"""Anything that a planner can decide."""


@dataclass(frozen=True)
class PlanRequest:
    """What a planner is told before each decision.

    Attributes:
        run_id: The run's id.
        goal: What the run is to achieve.
        state: The current state.
        step: How many decisions the run has had.
        evidence: What tools and people have answered, oldest first.
        allowed_tools: The tools that are eligible in this state, by name.
        next_states: The states that the run may move to.
        budgets: What is left of each budget.
        variables: The values that the run was started with.
        session: The run's session. What is spent through `session.complete` is charged to the run.
        eligibility: The names of the eligible tools, by state.
    """

    run_id: str
    goal: str
    state: str
    step: int
    evidence: Sequence[Evidence]
    allowed_tools: Mapping[str, Tool]
    next_states: Sequence[str]
    budgets: Mapping[str, float]
    variables: Json
    session: Session
    eligibility: Mapping[str, Sequence[str]]


class Planner(Protocol):
    """What decides the steps of an `Engine`: any object with a `plan` method."""

    def plan(self, request: PlanRequest) -> Decision | Awaitable[Decision]:
        """Decide the next step. It may be sync or async.

        Args:
            request: The goal, the evidence so far, and what is allowed now.

        Returns:
            A `CallTool`, `Transition`, `AskHuman`, `Finish` or `Fail`.
        """
