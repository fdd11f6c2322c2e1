"""The grep and find tools, on ripgrep."""

from __future__ import annotations

import asyncio
import contextvars
import os
import re
import shutil
import sysconfig
from functools import cache

from agent_core import Effect, Session, ToolError, ToolResult
from agent_core.kit.process import start

from .globs import compile_glob, spelled_out

MOST_HITS = 1000
LONGEST_HIT = 400
LARGEST_RESULT = 90_000
_COMMON = ["--no-config", "--hidden", "--no-messages", "--null", "--glob=!.git"]
_PREVIEW = ["--max-columns=4000", "--max-columns-preview"]


@cache
def _ripgrep() -> str:
    """The one that was installed with this plugin is not on PATH under pipx or uv."""
    user_scripts = sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user"))
    folders = [sysconfig.get_path("scripts"), user_scripts, os.environ.get("PATH", "")]
    if found := shutil.which("rg", path=os.pathsep.join(folders)):
        return found
    raise ToolError("ripgrep (rg) is missing. Install it, or reinstall agent-plugin-builtin-tools.")


class _Search:
    """Collects the records that the glob and the policy let through, and stops ripgrep once it has enough."""

    def __init__(self, session: Session, path: str, glob: str, separator: str) -> None:
        glob = spelled_out(glob)
        self._session, self._glob, self._separator = session, glob, separator
        self._excludes, self._absolute = glob.startswith("!"), os.path.isabs(glob.removeprefix("!"))
        self._matcher = compile_glob(glob.removeprefix("!")) if glob else None
        self._root = session.resolve(path)
        if not (self._root.is_dir() or self._root.is_file()):
            raise ToolError(f"There is no file or folder {path}.")
        self._folder = self._root if self._root.is_dir() else self._root.parent
        inside = self._folder.is_relative_to(session.cwd)
        shown = (self._folder.relative_to(session.cwd) if inside else self._folder).as_posix()
        self._prefix = "" if shown == "." else shown.rstrip("/") + "/"
        self._call = contextvars.copy_context()  # The policy needs to know which call is asking.
        self._wanted: dict[str, bool] = {}
        self._partial, self._size = "", 0
        self._full = asyncio.Event()
        self._hits: list[tuple[str, str]] = []

    async def run(self, options: list[str], noun: str) -> ToolResult:
        # A file type narrows the walk. Unlike --glob, it does not bring ignored files back.
        name = "" if self._excludes else self._glob.rpartition("/")[2]
        if re.fullmatch(r"[\w*?.-]+", name) and "**" not in name:
            options = [*options, f"--type-add=wanted:{name}", "--type=wanted"]
        target = "." if self._root == self._folder else f"./{self._root.name}"
        # Inside a repository this flag would also apply the .gitignore files above it, such as a home folder's `*`.
        if not any((folder / ".git").exists() for folder in (self._folder, *self._folder.parents)):
            options = [*options, "--no-require-git"]
        argv = [_ripgrep(), *_COMMON, *options, target]
        job = await start(argv, cwd=self._folder, env=self._session.workspace.child_env(), on_output=self._receive)
        waits = [asyncio.ensure_future(job.wait()), asyncio.ensure_future(self._full.wait())]
        try:
            await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for wait in waits:
                wait.cancel()
            await job.stop()
        if not self._hits and job.exit_code == 2 and (problem := job.stderr.text().strip()):
            raise ToolError(f"{problem}\nEscape characters that are meant literally. A match cannot span lines.")
        lines = [self._prefix + name + rest for name, rest in sorted(self._hits, key=lambda hit: hit[0])]
        summary = f"{len(lines)}{'+' * self._full.is_set()} {noun}"
        if self._full.is_set():
            lines.append(f"[Stopped at {len(lines)} {noun}. Narrow the search to see the rest.]")
        return ToolResult("\n".join(lines) or f"No {noun} found.", details={"summary": summary})

    def _receive(self, text: str) -> None:
        if self._full.is_set():
            return
        *records, self._partial = (self._partial + text).split(self._separator)
        for record in records:
            name, _, rest = record.partition("\0")
            name = name[2:].replace(os.sep, "/")
            if not self._wants(name):
                continue
            if rest:
                rest = ":" + self._session.mask(rest.rstrip("\r"))
                rest = f"{rest[:LONGEST_HIT]} [line cut]" if len(rest) > LONGEST_HIT else rest
            self._size += len((self._prefix + name + rest).encode()) + 1
            if len(self._hits) == MOST_HITS or self._size > LARGEST_RESULT:
                self._full.set()
                return
            self._hits.append((name, rest))

    def _wants(self, name: str) -> bool:
        if name not in self._wanted:
            path, matcher = os.path.join(self._folder, name), self._matcher
            spellings = [name, self._prefix + name, *([path.replace(os.sep, "/")] if self._absolute else [])]
            self._wanted[name] = bool(
                (not matcher or any(map(matcher.fullmatch, spellings)) != self._excludes)
                and os.path.isfile(path)  # ripgrep's remarks on binary files are not hits.
                and (self._root != self._folder or self._call.run(self._session.permits, Effect("read", path)))
            )
        return self._wanted[name]


async def search_contents(session: Session, pattern: str, path: str, glob: str) -> ToolResult:
    options = ["--line-number", "--with-filename", "--no-heading", "--crlf", "--engine=auto", *_PREVIEW]
    return await _Search(session, path, glob, "\n").run([*options, f"--regexp={pattern}"], "matches")


async def search_names(session: Session, glob: str, path: str) -> ToolResult:
    return await _Search(session, path, glob, "\0").run(["--files"], "files")
