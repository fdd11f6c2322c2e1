"""The hooks that other plugins implement with `@hookimpl(optionalhook=True)`."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING

from agent_core import Entry, Session, hookspec

if TYPE_CHECKING:
    from .scoring import Metric

# mypy: disable-error-code="empty-body"


@hookspec
def register_metrics() -> Iterable[Metric]:
    """Metrics that evaluation sets may name under `expect`. One with a built-in's name replaces it."""


@hookspec
def original_files(session: Session, entries: Sequence[Entry]) -> Mapping[str, bytes | None] | None:
    """The project's changed files as they were before the conversation in `entries`; None for one that was absent."""
