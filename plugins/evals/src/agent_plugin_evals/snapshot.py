"""A project's files as they were before a conversation."""

from __future__ import annotations

import base64
import os
import re
from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from agent_core import Agent, ConfigError, Effect, Entry, Json, ToolCall, ToolError, parse_call
from agent_core.kit import process

SMALL_PROJECT = (200, 2**20)  # files and bytes up to which a conversation that runs commands gets all of it
LARGEST_SNAPSHOT = 20 * 2**20
_SKIPPED = {".git", ".agent", ".venv", "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_HUNK = re.compile(r"^@@ -\S+ \+(\d+)(?:,(\d+))? @@.*\n", re.MULTILINE)
_MOST_LISTED = 200_000


class Snapshot:
    def __init__(self, agent: Agent, project: Path, cwd: Path, entries: Sequence[Entry]) -> None:
        self._agent, self._project, self._cwd, self._entries = agent, project, cwd, entries
        self._messages = [entry.data for entry in entries if entry.kind == "message"]
        self._rights = agent.session().rights
        self.warnings: list[str] = []

    async def take(self, start: Path | None, include: Sequence[str], leave_out: Sequence[Path]) -> Json:
        """`start` is a folder that already holds the files as they were."""
        root = start or self._project
        calls = [call for message in self._messages for call in message.calls]
        if not root.is_dir():
            if start or include or any(_path_of(call.arguments) or _runs_code(call) for call in calls):
                raise ConfigError(f"The folder {root} does not exist. Name the files with --files-from FOLDER.")
            return {}
        if not (start or include or calls):
            return {}
        earlier = {} if start else await self._earlier()
        present = [name for name in await _listing(root) if root / name not in leave_out and _is_plain(root, name)]
        sizes = {name: (root / name).stat().st_size for name in present}
        sizes |= {name: len(content or b"") for name, content in earlier.items()}
        names = [name for name in sorted(sizes) if earlier.get(name, b"") is not None and self._may_copy(name)]
        is_large = len(names) > SMALL_PROJECT[0] or sum(map(sizes.__getitem__, names)) > SMALL_PROJECT[1]
        may_need_all = bool(start) or any(map(_runs_code, calls))  # what a command reads cannot be known
        if is_large or not may_need_all:
            said = [str(call.arguments) for call in calls]
            of_one_file = {call.id for call in calls if _path_of(call.arguments) and not self._is_folder(call)}
            said += (
                each.text
                for each in self._messages
                if may_need_all or (each.call_id and each.call_id not in of_one_file)
            )
            words = {word.strip(".") for word in re.findall(r"[\w.-]+", " ".join(said))}
            named = {name for name in names if words.issuperset(re.findall(r"[\w-][\w.-]*", name))}
            names = [name for name in names if name in named or any(fnmatch(name, glob) for glob in include)]
        if is_large and may_need_all:
            self.warnings.append("Only files that the conversation names were copied. Add others with --include GLOB.")
        if sum(map(sizes.__getitem__, names)) > LARGEST_SNAPSHOT:
            raise ConfigError(
                f"The files pass {LARGEST_SNAPSHOT >> 20} MiB. Put those it needs in a --files-from folder."
            )
        began = self._entries[0].time
        if not start and (late := [n for n in names if n not in earlier and (root / n).stat().st_mtime > began]):
            self.warnings.append(
                f"Taken as they are now, though changed since the conversation began: {', '.join(late[:10])}. "
                "To start from other contents, edit the case or pass --files-from FOLDER."
            )
        return {name: self._stored(root / name, earlier.get(name)) for name in names}

    def _is_folder(self, call: ToolCall) -> bool:
        return os.path.isdir(self._cwd / os.path.expanduser(_path_of(call.arguments)))

    def _may_copy(self, name: str) -> bool:
        denied = self._rights.judge(Effect("read", str(self._project / name))).action == "refuse"
        return not (denied or self._rights.is_secret(name))

    def _stored(self, path: Path, earlier: bytes | None) -> str | Json:
        content = path.read_bytes() if earlier is None else earlier
        try:
            file = {"text": self._agent.secrets.mask(content.decode())}
        except UnicodeError:
            file = {"base64": base64.b64encode(content).decode()}
        if path.is_file() and path.stat().st_mode & 0o100:
            file["executable"] = True
        return file["text"] if list(file) == ["text"] else file

    async def _earlier(self) -> dict[str, bytes | None]:
        """From a plugin that keeps snapshots, and otherwise by undoing the conversation's edits."""
        if self._project == self._agent.settings.project:
            for kept in await self._agent.session().call_hook("original_files", entries=self._entries):
                return dict(kept)
        paths = {call.id: _path_of(call.arguments) for message in self._messages for call in message.calls}
        texts: dict[Path, str | None] = {}
        created: dict[Path, bool] = {}
        for message in reversed(self._messages):
            diff, given = (message.details or {}).get("diff"), paths.get(message.call_id)
            if diff is None or not given or message.is_error:
                continue
            path = (self._cwd / os.path.expanduser(given)).resolve()
            current = texts[path] if path in texts else _text_of(path)
            texts[path] = None if current is None else undo(diff, current)
            created[path] = message.text.startswith("Created")
        return {
            path.relative_to(self._project).as_posix(): None if created[path] else (text or "").encode()
            for path, text in texts.items()
            if path.is_relative_to(self._project) and (created[path] or text is not None)
        }


def _runs_code(call: ToolCall) -> bool:
    return call.name == "script" or "command" in call.arguments


def _path_of(arguments: Json) -> str:
    inner = arguments.get("arguments", arguments)  # a deferred tool is called through `tool_call`
    inner = parse_call("", "", inner).arguments if isinstance(inner, str) else inner
    return str(inner.get("path", "")) if isinstance(inner, dict) else ""


def _text_of(path: Path) -> str | None:
    try:
        return path.read_bytes().decode()
    except (OSError, UnicodeError):
        return None


def _lines(text: str) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text)


def undo(diff: str, text: str) -> str | None:
    """The text before a unified diff was applied, or None if it has changed in those places since."""
    lines, pieces = _lines(text), _HUNK.split(diff)[1:]
    for start, count, body in reversed(list(zip(pieces[::3], pieces[1::3], pieces[2::3], strict=True))):
        marked = re.findall(r"([-+ ])([^\n]*)\n(\\[^\n]*\n)?", body)
        old, new = ([line + "\n" * (not cut) for mark, line, cut in marked if mark != other] for other in "+-")
        at = int(start) - (count != "0")
        if lines[at : at + len(new)] != new or len(new) != int(count or 1):
            return None
        lines[at : at + len(new)] = old
    return "".join(lines)


def _is_plain(root: Path, name: str) -> bool:
    return (root / name).is_file() and not (root / name).is_symlink() and _SKIPPED.isdisjoint(name.split("/"))


async def _listing(root: Path) -> list[str]:
    if (root / ".git").exists():
        argv = ["git", "-c", "core.fsmonitor=", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
        try:
            if (job := await process.run(argv, cwd=root, limit=None)).exit_code == 0:
                return [os.fsdecode(name) for name in bytes(job.stdout.data).split(b"\0") if name]
        except ToolError:
            pass  # with no git, ignored files are listed too
    names: list[str] = []
    for parent, folders, files in os.walk(root):
        folders[:] = set(folders) - _SKIPPED
        names += (Path(parent, file).relative_to(root).as_posix() for file in files)
        if len(names) > _MOST_LISTED:
            raise ConfigError(f"{root} has over {_MOST_LISTED:,} files. Put those it needs in a --files-from folder.")
    return names
