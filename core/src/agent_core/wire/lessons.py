"""What one server's refusals have taught, kept in the cache folder so that the next run is not refused again."""

from __future__ import annotations

import contextlib
import hashlib
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import orjson

from .._base.paths import cache_dir

VERSION = 1
_LIFETIME = 24 * 3600  # seconds; servers are upgraded, and a name may come to mean another model
_MOST_REFUSED = 5000


@dataclass
class Lessons:
    since: float = field(default_factory=time.time)
    quirks: list[str] = field(default_factory=list)
    dropped: list[str] = field(default_factory=list)  # fields of the body
    renamed: dict[str, str] = field(default_factory=dict)
    limits: dict[str, int] = field(default_factory=dict)
    refused_levels: list[str] = field(default_factory=list)
    refused: dict[str, str] = field(default_factory=dict)  # the digest of a tool, attachment or signature -> why

    def lower(self, limit: str, value: int) -> None:
        self.limits[limit] = min(value, self.limits.get(limit, value))


def digest(*parts: Any) -> str:
    return hashlib.sha256(orjson.dumps(parts, default=str, option=orjson.OPT_SORT_KEYS)).hexdigest()[:24]


def lessons_file(url: str, model: str) -> Path:
    return cache_dir() / "dialects" / f"{digest(url, model)}.json"  # a URL may hold a key


def load(file: Path) -> Lessons:
    """Anything damaged, old or of another version is simply learnt again."""
    with contextlib.suppress(OSError, ValueError, TypeError, KeyError):
        stored = orjson.loads(file.read_bytes())
        lessons, blank = Lessons(**stored["lessons"]), Lessons()
        is_sound = all(type(value) is type(getattr(blank, name)) for name, value in vars(lessons).items())
        if stored["version"] == VERSION and is_sound and time.time() - lessons.since < _LIFETIME:
            return lessons
    return Lessons()


def save(file: Path, lessons: Lessons) -> None:
    from .._base.files import private_dir

    lessons.refused = dict(list(lessons.refused.items())[-_MOST_REFUSED:])
    with contextlib.suppress(OSError):
        private_dir(file.parent)
        file.write_bytes(orjson.dumps({"version": VERSION, "lessons": vars(lessons)}))
