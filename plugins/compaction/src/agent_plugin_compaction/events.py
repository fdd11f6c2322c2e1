"""The events of a compaction. `reason` is "threshold", "overflow" or "manual"."""

from __future__ import annotations

from dataclasses import dataclass

from agent_core import Event


@dataclass(frozen=True)
class CompactionStarted(Event):
    """The history is about to be shortened.

    Attributes:
        reason: "threshold", "overflow" or "manual".
        tokens_before: The size of the context now.
    """

    type = "compaction_start"
    reason: str
    tokens_before: int


@dataclass(frozen=True)
class CompactionEnded(Event):
    """A compaction has finished or failed.

    Attributes:
        reason: "threshold", "overflow" or "manual".
        tokens_before: The size of the context before it.
        tokens_after: The size of the context now.
        summarized_count: How many messages the summary replaced.
        kept_count: How many messages were kept.
        error: Why it failed, in which case the history is unchanged; or empty.
    """

    type = "compaction"
    reason: str
    tokens_before: int
    tokens_after: int
    summarized_count: int
    kept_count: int
    error: str = ""
