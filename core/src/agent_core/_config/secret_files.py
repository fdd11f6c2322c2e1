"""The values in a workspace's secrets files, so that they are masked wherever else they turn up."""

from __future__ import annotations

import asyncio
import os
import re
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from .._base.awaiting import in_thread
from . import secret_shapes

_LARGEST_FILE = 2_000_000
_SEARCH_SECONDS = 0.3
_SEARCH_PAUSE = 5.0
# Their secrets are made up, or somebody else's.
_SKIPPED = frozenset(
    ("node_modules", "site-packages", "vendor", "target", "__pycache__", ".git", ".venv", "venv", ".cache")
) | {"test", "tests", "testdata", "fixtures", "__fixtures__"}
_CODE = (".py", ".js", ".ts", ".tsx", ".go", ".rs", ".java", ".c", ".h", ".md", ".html", ".css", ".png")
_TEMPLATES = (".env.example", ".env.sample", ".env.template", ".env.dist")
_ASSIGNMENT = (
    r"""(?<![\w.-])([\w.-]{1,100})["']?[ \t]*(?:[=:]|(?<=password)[ \t])[ \t]*"""
    r"""(?:"((?:\\.|[^"\\\n])*)"|'([^'\n]*)'|(?:[|>]-?\s+)?([^\s{\[][^\r\n]*))"""
)
_RANDOM = r"(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z0-9]{16}"
_IDENTIFIER = r"(?i)public|publishable|(id|url|uri|host|name|bucket|arn|version|sha|commit|path|file)$"


class Credential(NamedTuple):
    label: str  # what stands before it, such as `DB_PASSWORD=`
    value: str


class SecretFiles:
    """Each file is read when it is first seen, and again when it has changed."""

    def __init__(self, found: Callable[[Iterable[Credential]], None]) -> None:
        self._found = found
        self._stamps: dict[str, tuple[int, int] | None] = {}
        self._listed: dict[str, tuple[int, int] | None] = {}
        self._next_search: dict[str, float] = {}
        self._turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()

    def look_in(self, folders: Iterable[str], is_secret: Callable[[str], bool]) -> None:
        """Quick: the files directly in these folders, and those already known."""
        for folder in folders:
            if (stamp := _stamp(folder)) != self._listed.get(folder):
                self._listed[folder] = stamp
                self._list(folder, is_secret)
        for path, known in list(self._stamps.items()):
            if (stamp := _stamp(path)) != known:
                self._stamps[path] = stamp
                self._found(_values_in(path) if stamp and stamp[1] <= _LARGEST_FILE else ())

    async def search(self, roots: list[str], is_secret: Callable[[str], bool]) -> None:
        """Slow, and so seldom done: the folders below these too. Callers go on in the order in which they came."""
        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            if any(self._next_search.get(root, 0) <= time.monotonic() for root in roots):
                await in_thread(self._search, list(dict.fromkeys(roots)), is_secret)

    def _search(self, roots: list[str], is_secret: Callable[[str], bool]) -> None:
        started = time.monotonic()
        waiting = deque(roots)
        while waiting and time.monotonic() - started < _SEARCH_SECONDS:
            waiting += self._list(waiting.popleft(), is_secret)
        self.look_in((), is_secret)
        pause = max(_SEARCH_PAUSE, 200 * (time.monotonic() - started))
        self._next_search |= dict.fromkeys(roots, time.monotonic() + pause)

    def _list(self, folder: str, is_secret: Callable[[str], bool]) -> list[str]:
        """Note its secrets files, and return the folders in it."""
        below = []
        try:
            with os.scandir(folder) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        below += [] if entry.name in _SKIPPED else [entry.path]
                    elif not entry.name.endswith(_CODE) and (entry.name.endswith(".pem") or is_secret(entry.path)):
                        self._stamps.setdefault(entry.path, None)
        except OSError:
            pass
        return below


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        info = os.stat(path)
    except (OSError, ValueError):
        return None
    return info.st_mtime_ns, info.st_size


def _text_of(path: str) -> str:
    try:
        if not os.path.isfile(path):  # a pipe would block
            return ""
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LARGEST_FILE)
    except OSError:
        return ""


def _values_in(path: str) -> Iterator[Credential]:
    text = _text_of(path)
    yield from (Credential("password=", text[start:end]) for start, end in secret_shapes.find(text))
    if path.endswith(".pem"):
        return
    if re.fullmatch(r"[\w+/-]{16,}=*", text.strip()):  # the file is one bare key
        yield Credential("", text.strip())
    published = "\n".join(_text_of(os.path.join(os.path.dirname(path), name)) for name in _TEMPLATES)
    holds_only_settings = ".tfstate" not in path and not path.endswith(".json")  # the others are full of identifiers
    for match in re.finditer(_ASSIGNMENT, text):
        name, double, single, bare = match.groups("")
        value = double or single or re.sub(r"\s+#.*", "", bare).rstrip(", \t")
        looks_random = holds_only_settings and re.search(_RANDOM, value) and not re.search(_IDENTIFIER, name)
        if (looks_random or secret_shapes.names_a_credential(name)) and value not in published:
            yield Credential(text[match.start() : match.start(match.lastindex or 0)], value)
