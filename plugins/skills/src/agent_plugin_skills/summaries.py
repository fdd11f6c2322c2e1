"""What the system prompt says of each skill, kept between runs so that starting needs no YAML parser."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any, NamedTuple

from agent_core import AgentError, ToolError, cache_dir
from agent_core.kit.files import atomic_write

from .catalog import Skill

_VERSION = 1
_MOST_ENTRIES = 500
_LONGEST_DESCRIPTION = 2000  # more than a listing shows


class Summary(NamedTuple):
    name: str
    declared_name: str
    description: str


class SummaryCache:
    """A file that is damaged, of another version or cannot be written costs only time."""

    def __init__(self) -> None:
        self._path = cache_dir() / "skill-summaries.json"
        self._entries: dict[str, Any] = {}
        self._changed = False
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if stored["version"] == _VERSION:
                self._entries = dict(stored["skills"])

    def for_model(self, skill: Skill) -> Summary | None:
        """None if the skill cannot be read, or is not for the model."""
        stamp = _stamp(skill)
        match self._entries.get(skill.file):
            case [str(stored), bool(offered), str(name), str(description)] if stamp and stored == stamp:
                # This run may know secrets that the earlier one did not.
                return Summary(skill.name, skill.mask(name), skill.mask(description)) if offered else None
        if not skill.is_readable:
            return None
        summary = Summary(skill.name, skill.declared_name, skill.description[:_LONGEST_DESCRIPTION])
        self._entries.pop(skill.file, None)  # the newest go last
        self._entries[skill.file] = [stamp, skill.for_model, summary.declared_name, summary.description]
        self._changed = True
        return summary if skill.for_model else None

    def save(self) -> None:
        if self._changed:
            newest = dict(list(self._entries.items())[-_MOST_ENTRIES:])
            with contextlib.suppress(OSError, AgentError):
                atomic_write(self._path, json.dumps({"version": _VERSION, "skills": newest}), private=True)


def _stamp(skill: Skill) -> str:
    """Changes with the file. Empty if this session may not read it, so that the cache cannot get around a rule."""
    try:
        skill.check_access()
        info = os.stat(skill.file)
    except (OSError, ToolError):
        return ""
    return f"{info.st_mtime_ns} {info.st_ctime_ns} {info.st_size}"
