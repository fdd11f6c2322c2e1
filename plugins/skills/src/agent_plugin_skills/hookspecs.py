"""Hooks for other plugins. Mark an implementation `optionalhook=True`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from agent_core import Session, hookspec


@hookspec
def register_skill_roots(session: Session) -> Iterable[Path] | None:
    """More folders of skills, weaker than the user's own. Asked once per run and at each use of a skill."""
