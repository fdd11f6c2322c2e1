"""The parsed front matter of agent files, kept between runs so that starting needs no YAML parser."""

from __future__ import annotations

import contextlib
import json
from typing import Any

from agent_core import AgentError, cache_dir
from agent_core.kit import frontmatter
from agent_core.kit.files import atomic_write

_VERSION = 1
_MOST_ENTRIES = 500
_LONGEST_HEADER = 4000


class HeaderCache:
    """By the header's own text, so an entry is never stale. A file that cannot be used costs only time."""

    def __init__(self) -> None:
        self._path = cache_dir() / "agent-headers.json"
        self._known: dict[str, Any] | None = None
        self._changed = False

    def load(self, header: str) -> Any:
        if self._known is None:
            self._known = self._read()
        if header in self._known:
            return self._known[header]
        fields = frontmatter.load_header(header)
        if len(header) <= _LONGEST_HEADER and _survives_json(fields):
            self._known[header], self._changed = fields, True
        return fields

    def save(self) -> None:
        if self._known and self._changed:
            newest = dict(list(self._known.items())[-_MOST_ENTRIES:])
            with contextlib.suppress(OSError, AgentError):
                atomic_write(self._path, json.dumps({"version": _VERSION, "headers": newest}), private=True)

    def _read(self) -> dict[str, Any]:
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            stored = json.loads(self._path.read_bytes())
            if stored["version"] == _VERSION:
                return dict(stored["headers"])
        return {}


def _survives_json(fields: Any) -> bool:
    """Dates, and numbers as keys, do not."""
    try:
        return bool(json.loads(json.dumps(fields)) == fields)
    except (TypeError, ValueError):
        return False
