"""Hooks for other plugins. Mark an implementation `optionalhook=True`."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from agent_core import Session, hookspec


@hookspec
def register_skill_roots(session: Session) -> Iterable[Path | tuple[str, Path]] | None:
    """More folders of skills, weaker than the user's own. Asked once per run and at each use of a skill.

    A pair gives the label that qualifies their names too. A project's folder must have the label "project".
    """
