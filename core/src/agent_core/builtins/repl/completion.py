"""Completion of commands, their arguments and `@files`."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import re
import time
from collections.abc import AsyncGenerator, Iterable, Iterator
from pathlib import Path

from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from agent_core import AgentError, Session, in_thread, printable, resolve

from .matching import best_matches
from .paint import one_line

MOST_FILES = 100_000
MOST_OFFERED = 50
_FRESH = 5.0  # seconds for which a listing is reused
_SKIPPED = {"node_modules", "__pycache__", "venv", "target"}


class Completions(Completer):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._listing: asyncio.Task[list[str]] | None = None
        self._listed_at = 0.0

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()  # prompt_toolkit's buffers ask the async way

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        found: list[Completion] = []
        with contextlib.suppress(Exception):  # a plugin's failing completer must not disturb typing
            found = await self._complete(document.text_before_cursor)
        for completion in found[:MOST_OFFERED]:
            yield completion

    async def _complete(self, typed: str) -> list[Completion]:
        if mention := re.search(r'(?<!\S)@("[^"\n]*|[^\s"]*)\Z', typed[-500:]):
            paths = await self._paths(mention[1].lstrip('"'))
            return [Completion(_mention(path), -len(mention[0]), one_line(path)) for path in paths[:MOST_OFFERED]]
        if not (line := re.fullmatch(r"/([\w:.-]*)(?: +(.*))?", typed)):
            return []
        commands, name, args = await self._session.commands(), line[1], line[2]
        if args is None:
            found = (commands[each] for each in best_matches(name, sorted(commands)))
            return [
                Completion(f"/{c.name}", -len(typed), one_line(f"/{c.name}"), one_line(f"{c.help} {c.hint}"))
                for c in found
            ]
        if (command := commands.get(name)) and command.complete:
            offers = best_matches(args, await resolve(command.complete(self._session, args)))
            return [Completion(printable(offer), -len(args)) for offer in offers]
        return []

    async def _paths(self, typed: str) -> list[str]:
        if typed.startswith(("/", "~", "./", "../")):
            return _beside(self._session.cwd, typed)
        if self._listing is None or (self._listing.done() and time.monotonic() - self._listed_at > _FRESH):
            self._listing, self._listed_at = asyncio.create_task(_list_project(self._session)), time.monotonic()
        matches = await in_thread(best_matches, typed, await asyncio.shield(self._listing))
        return matches or _beside(self._session.cwd, typed)  # an ignored file can still be named


def _mention(path: str) -> str:
    return f'@"{path}"' if " " in path else f"@{path}"


def _beside(cwd: Path, typed: str) -> list[str]:
    folder, slash, start = typed.rpartition("/")
    with os.scandir(cwd / os.path.expanduser(folder + slash)) as entries:
        names = [
            f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries if entry.name.startswith(start)
        ]
    return sorted(folder + slash + name for name in names if start or not name.startswith("."))


async def _list_project(session: Session) -> list[str]:
    """Files and their folders, the shallowest first. In a repository, git says which are ignored."""
    from agent_core.kit.process import run

    argv = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    files: list[str] = []
    with contextlib.suppress(AgentError):
        job = await run(argv, cwd=session.cwd, env=session.workspace.child_env(), timeout=5, limit=20_000_000)
        files = job.stdout.text().split("\0")[:MOST_FILES] if job.exit_code == 0 else []
    return await in_thread(lambda: _with_folders(files if any(files) else _walk(session.cwd)))


def _with_folders(files: Iterable[str]) -> list[str]:
    paths = {path for path in itertools.islice(files, MOST_FILES) if path and path.isprintable()}
    paths |= {path[: path.rindex("/") + 1] for path in paths if "/" in path}
    return sorted(paths, key=lambda path: (path.startswith("."), path.rstrip("/").count("/"), path))


def _walk(root: Path) -> Iterator[str]:
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not name.startswith(".") and name not in _SKIPPED]
        prefix = Path(folder).relative_to(root).as_posix() + "/"
        yield from (prefix.removeprefix("./") + name for name in names)
