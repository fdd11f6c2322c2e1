"""What a planner is told at each step, and the five things that it can decide."""

from __future__ import annotations

from collections.abc import Awaitable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from agent_core import Json, Session, Tool

from .ledger import Evidence


@dataclass(frozen=True)
class CallTool:
    type: ClassVar[str] = "call_tool"
    tool_name: str
    input: Json = field(default_factory=dict)
    reason: str = ""


@dataclass(frozen=True)
class Transition:
    type: ClassVar[str] = "transition"
    to_state: str
    reason: str = ""


@dataclass(frozen=True)
class AskHuman:
    type: ClassVar[str] = "ask_human"
    question: str
    options: Sequence[str] = ()


@dataclass(frozen=True)
class Finish:
    type: ClassVar[str] = "finish"
    summary: str = ""
    result: Any = None


@dataclass(frozen=True)
class Fail:
    type: ClassVar[str] = "fail"
    reason: str


Decision = CallTool | Transition | AskHuman | Finish | Fail


@dataclass(frozen=True)
class PlanRequest:
    run_id: str
    goal: str
    state: str
    step: int  # how many decisions the run has had
    evidence: Sequence[Evidence]
    allowed_tools: Mapping[str, Tool]
    next_states: Sequence[str]
    budgets: Mapping[str, float]  # what is left of each
    variables: Json
    session: Session  # what is spent through `session.complete` is charged to the run
    eligibility: Mapping[str, Sequence[str]]


class Planner(Protocol):
    def plan(self, request: PlanRequest) -> Decision | Awaitable[Decision]:
        """Decide the next step. It may be sync or async."""
