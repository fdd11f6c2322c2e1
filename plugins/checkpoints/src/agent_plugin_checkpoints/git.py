"""A private git repository for a folder. It shares nothing with any repository or configuration of the user's."""

from __future__ import annotations

import contextlib
import json
import os
import re
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from agent_core import AgentError
from agent_core.kit import process
from agent_core.kit.files import private_dir

_SECONDS = 600
_CONFIG = {
    "core.bare": "false",
    "core.compression": "1",
    "core.logAllRefUpdates": "false",
    "core.quotePath": "false",
    "gc.packRefs": "false",  # the age of a ref's file decides when it expires
    "index.skipHash": "true",
    "user.email": "agent@localhost",
    "user.name": "agent",
}
# Files are stored and restored byte for byte, whatever the project's .gitattributes say.
_ATTRIBUTES = "* -text -eol -filter -ident -working-tree-encoding !diff\n"


class Version(NamedTuple):
    mode: str
    blob: str
    permissions: int | None = None  # if they are unusual


ABSENT = Version("000000", "0" * 40)
Changes = dict[str, tuple[Version, Version]]


def _with(version: Version, permissions: int | None) -> Version:
    return version if version == ABSENT else version._replace(permissions=permissions)


def checked(commit: str) -> str:
    """Ids come from conversations, which may have been imported."""
    if not re.fullmatch("[0-9a-f]{40}", commit):
        raise AgentError(f"{commit!r:.60} is not the id of a snapshot.")
    return commit


def nul_joined(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))


def nul_split(data: bytes) -> list[str]:
    return os.fsdecode(data).split("\0")[:-1]


class Repository:
    def __init__(self, folder: Path, root: Path) -> None:
        self.folder, self.root = folder, root
        kept = ("PATH", "HOME", "XDG_CONFIG_HOME", "SYSTEMROOT", "USERPROFILE")
        self._env = {name: os.environ[name] for name in kept if name in os.environ} | {
            "GIT_DIR": str(folder),
            "GIT_WORK_TREE": str(root),
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
        }

    async def run(self, *arguments: str, input: bytes | None = None) -> process.Job:
        argv = ["git", *(f for name, value in _CONFIG.items() for f in ("-c", f"{name}={value}")), *arguments]
        return await process.run(argv, input=input, cwd=self.root, env=self._env, limit=None, timeout=_SECONDS)

    async def git(self, *arguments: str, input: bytes | None = None) -> bytes:
        job = await self.run(*arguments, input=input)
        if job.exit_code:
            raise AgentError(f"git failed in {self.folder}: {job.stderr.text().strip()[-300:] or process.outcome(job)}")
        return job.stdout.data

    async def id_from(self, *arguments: str, input: bytes | None = None) -> str:
        return (await self.git(*arguments, input=input)).decode().strip()

    @contextlib.asynccontextmanager
    async def locked(self, excluded: Sequence[str]) -> AsyncIterator[None]:
        """Excludes other tasks and processes, and creates the repository on first use."""
        from filelock import AsyncFileLock

        path = private_dir(self.folder) / "lock"
        async with AsyncFileLock(path, timeout=_SECONDS, run_in_executor=False):
            (self.folder / "index.lock").unlink(missing_ok=True)  # only a killed process leaves one
            if not (self.folder / "info/attributes").exists():
                await self.git("init", "--quiet", "--template=")
                (private_dir(self.folder / "info") / "exclude").write_bytes(os.fsencode("\n".join(excluded)))
                (self.folder / "info/attributes").write_text(_ATTRIBUTES)
            yield

    async def existing(self, commits: Iterable[str]) -> set[str]:
        if not (self.folder / "HEAD").exists():
            return set()
        lines = await self.git("cat-file", "--batch-check", input="\n".join(map(checked, commits)).encode())
        return set(re.findall(r"(\w{40}) commit", lines.decode()))

    async def changes(self, pairs: Sequence[tuple[str, str]]) -> list[Changes]:
        """For each pair of snapshots, the old and new version of every file that differs."""
        lines = "".join(f"{checked(new)} {checked(old)}\n" for old, new in pairs).encode()
        fields = iter(nul_split(await self.git("diff-tree", "-r", "-z", "--always", "--stdin", input=lines)))
        found: list[Changes] = []
        for field in fields:
            if field.startswith(":"):
                old_mode, new_mode, old, new, _ = field[1:].split()
                found[-1][next(fields)] = (Version(old_mode, old), Version(new_mode, new))
            else:
                found.append({})
        unusual = await self.permissions(commit for pair in pairs for commit in pair)
        for (old, new), changes in zip(pairs, found, strict=True):
            differing = {path for path, _ in unusual[old].items() ^ unusual[new].items() if path[-1] != "/"}
            if same_content := differing - changes.keys():
                changes |= {path: (each, each) for path, each in (await self._versions(new, same_content)).items()}
            for path, (first, second) in changes.items():
                changes[path] = (_with(first, unusual[old].get(path)), _with(second, unusual[new].get(path)))
        return found

    async def permissions(self, commits: Iterable[str]) -> dict[str, dict[str, int]]:
        """The unusual ones in each snapshot."""
        wanted = list(set(commits))
        messages = (data.partition(b"\n\nsnapshot")[2].strip() for data in await self.read(wanted))
        return {commit: json.loads(message or "{}") for commit, message in zip(wanted, messages, strict=True)}

    async def _versions(self, commit: str, paths: set[str]) -> dict[str, Version]:
        lines = (line.partition("\t") for line in nul_split(await self.git("ls-tree", "-r", "-z", commit)))
        return {path: Version(about[:6], about[-40:]) for about, _, path in lines if path in paths}

    async def read(self, blobs: Sequence[str]) -> list[bytes]:
        data = await self.git("cat-file", "--batch", input="\n".join(blobs).encode())
        contents, position = [], 0
        for _ in blobs:
            start = data.index(b"\n", position) + 1
            end = start + int(data[position:start].split()[2])
            contents.append(data[start:end])
            position = end + 1
        return contents
