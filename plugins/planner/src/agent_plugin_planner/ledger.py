"""The append-only ledger, and the run that it adds up to. Nothing else is stored, so the two cannot disagree."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from agent_core import Entry, Json, StoreError

KIND = "ledger"
FORMAT = 1


class LedgerEntry(NamedTuple):
    id: str
    timestamp: float
    type: str
    run_id: str
    state: str
    details: Json


class Evidence(NamedTuple):
    kind: Literal["tool_result", "tool_error", "human_input"]
    source: str  # the tool, or the question
    content: str
    input: Json | None = None
    data: Any = None


class Question(NamedTuple):
    """What a paused run waits for."""

    kind: Literal["question", "approval"]
    prompt: str
    options: tuple[str, ...] = ()


@dataclass
class Run:
    id: str
    goal: str = ""
    state: str = ""
    status: Literal["pending", "running", "paused", "completed", "failed"] = "pending"
    summary: str = ""
    result: Any = None
    error: str = ""
    steps: int = 0
    question: Question | None = None
    spent: dict[str, float] = field(default_factory=dict)
    variables: Json = field(default_factory=dict)
    evidence: list[Evidence] = field(default_factory=list)
    ledger: list[LedgerEntry] = field(default_factory=list, repr=False)

    def follow(self, entry: Entry) -> None:
        if entry.data["format"] > FORMAT:
            raise StoreError(f"The run {self.id} was written by a newer version. Upgrade to use it.")
        kind, details = entry.data["type"], entry.data["details"]
        self.ledger.append(LedgerEntry(entry.id, entry.time, kind, self.id, entry.data["state"], details))
        match kind:
            case "run_started":
                self.goal, self.variables = details["goal"], details["variables"]
                self.state, self.status = entry.data["state"], "running"
            case "decision":
                self.steps += 1
            case "state_transition":
                self.state = details["to_state"]
            case "budget_consumed":
                self.spent[details["budget"]] = self.spent.get(details["budget"], 0) + details["amount"]
            case "tool_result" | "tool_error":
                self.evidence.append(Evidence(kind, *(details[key] for key in ("tool_name", "text", "input", "data"))))
            case "run_paused":
                self.status = "paused"
                self.question = Question(details["kind"], details["prompt"], tuple(details["options"]))
            case "run_resumed":
                self.status, self.question = "running", None
            case "human_input_response":
                self.evidence.append(Evidence("human_input", details["question"], str(details["answer"])))
            case "run_completed":
                self.state, self.status = "done", "completed"
                self.summary, self.result = details["summary"], details["result"]
            case "run_failed":
                self.state, self.status, self.error = "failed", "failed", details["reason"]

    def this_step(self) -> list[LedgerEntry]:
        """The newest decision and what has come of it so far."""
        for index in range(len(self.ledger) - 1, -1, -1):
            if self.ledger[index].type == "decision":
                return self.ledger[index:]
        return []
