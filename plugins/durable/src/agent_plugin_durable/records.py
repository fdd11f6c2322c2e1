"""A job as its users see it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal

from agent_core import Json, Pending, Usage

Status = Literal["queued", "running", "paused", "done", "failed", "cancelled"]
ACTIVE = ("queued", "running")


@dataclass(frozen=True)
class Job:
    id: str
    user: str
    status: Status
    queue: str
    created: float
    worker: str
    prompt: str
    target: str  # empty for the worker's own agent
    cwd: str
    settings: Json
    text: str = ""
    output: Any = None
    error: str = ""
    usage: Usage = field(default_factory=Usage)
    pending: tuple[Pending, ...] = ()

    @classmethod
    def of(cls, row: Any) -> Job:
        outcome = row.outcome or {}
        known = {name: outcome[name] for name in ("text", "output", "error") if name in outcome}
        pending = outcome.get("pending", ()) if row.status == "paused" else ()
        known |= {"usage": Usage(**outcome.get("usage", {})), "pending": tuple(Pending(**each) for each in pending)}
        return cls(row.id, row.owner, row.status, row.queue, row.created, row.worker or "", **row.request, **known)
