"""What one server's refusals have taught, kept in the cache folder so that the next run is not refused again."""

from __future__ import annotations

import contextlib
import hashlib
import time
from pathlib import Path
from typing import Any

import orjson

from .._base.paths import cache_dir

VERSION = 1
_LIFETIME = 24 * 3600  # seconds; servers are upgraded, and a name may come to mean another model
_MOST_REFUSED = 5000


class Lessons:
    def __init__(self) -> None:
        self.since = time.time()
        self.quirks: list[str] = []
        self.dropped: list[str] = []  # fields of the body
        self.renamed: dict[str, str] = {}
        self.limits: dict[str, int] = {}
        self.refused_levels: list[str] = []
        self.refused: dict[str, str] = {}  # the digest of a tool, schema, attachment or signature -> why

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
        fields, lessons = stored["lessons"], Lessons()
        is_sound = all(type(fields[name]) is type(blank) for name, blank in vars(lessons).items())
        if stored["version"] == VERSION and is_sound and time.time() - fields["since"] < _LIFETIME:
            vars(lessons).update(fields)
            return lessons
    return Lessons()


def save(file: Path, lessons: Lessons) -> None:
    from .._base.files import private_dir

    lessons.refused = dict(list(lessons.refused.items())[-_MOST_REFUSED:])
    with contextlib.suppress(OSError):
        private_dir(file.parent)
        file.write_bytes(orjson.dumps({"version": VERSION, "lessons": vars(lessons)}))
