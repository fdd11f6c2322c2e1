"""The parsed front matter of agent files, kept between runs so that starting needs no YAML parser."""

from __future__ import annotations

import json
from typing import Any

from agent_core.kit import frontmatter
from agent_core.kit.cache import CacheFile

_VERSION = 1
_LONGEST_HEADER = 4000


class HeaderCache(CacheFile):
    """By the header's own text, so an entry is never stale."""

    def __init__(self) -> None:
        super().__init__("agent-headers.json", _VERSION)

    def load(self, header: str) -> Any:
        if (fields := self.get(header)) is None:
            fields = frontmatter.load_header(header)
            if fields is not None and len(header) <= _LONGEST_HEADER and _survives_json(fields):
                self.put(header, fields)
        return fields


def _survives_json(fields: Any) -> bool:
    """Dates, and numbers as keys, do not."""
    try:
        return bool(json.loads(json.dumps(fields)) == fields)
    except (TypeError, ValueError):
        return False
