"""The events of a compaction. `reason` is "threshold", "overflow" or "manual"."""

from __future__ import annotations

from dataclasses import dataclass

from agent_core import Event


@dataclass(frozen=True)
class CompactionStarted(Event):
    type = "compaction_start"
    reason: str
    tokens_before: int


@dataclass(frozen=True)
class CompactionEnded(Event):
    """With an `error`, the history is unchanged."""

    type = "compaction"
    reason: str
    tokens_before: int
    tokens_after: int
    summarized_count: int
    kept_count: int
    error: str = ""
