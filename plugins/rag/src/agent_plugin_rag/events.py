"""What retrieval tells front ends."""

from __future__ import annotations

from dataclasses import dataclass

from agent_core import Json, Notice


@dataclass(frozen=True)
class SourcesFound(Notice):
    """Passages of the user's documents went to the model. A front end that knows no better shows it as a notice.

    Attributes:
        sources: Each passage's `citation`, `path`, `unit`, `first`, `last` and `text`, best first.
    """

    type = "sources"
    sources: tuple[Json, ...] = ()
