"""One project's snapshots, the journal of what the agent changed in it, and its named checkpoints."""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import time
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from agent_core import AgentError, Session, data_dir
from agent_core.kit.files import atomic_write, private_dir

from . import CHECKPOINT_DAYS, CHECKPOINT_MAX_FILE_MB
from .git import Repository, nul_joined, nul_split
from .permissions import Permissions
from .skipping import CACHES, DEPENDENCIES, Skipping
from .steps import Snapshot, Step

FORMAT = "v1"
MOST_NEW_FILES = 200_000
MOST_NEW_BYTES = 2_000_000_000
_MOST_NAMED_PATHS = 200  # more would not fit a command line
_WORTH_A_PACK = 200
_EMPTY_BLOB = "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"
_DAY = 86_400


class TooLarge(AgentError):
    """The folder as a whole is not snapshotted. Single files still are."""


class Named(NamedTuple):
    name: str
    commit: str
    skipped: dict[str, str]  # path -> reason
    head: str | None  # where the conversation stood
    session_id: str
    time: float


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:20]


def folder_for(user: str, project: str) -> Path:
    return data_dir() / "checkpoints" / FORMAT / _digest(f"{user}\0{project}")


class Shadow(Repository):
    def __init__(self, session: Session) -> None:
        super().__init__(folder_for(session.user, str(session.project)), session.project)
        self._settings, self._rights = session.settings, session.rights

    async def snapshot(self, paths: Sequence[str] | None = None) -> Snapshot:
        """Record the given paths, or the whole project. Other paths stay as the last snapshot had them."""
        if paths is None and Path.home().resolve().is_relative_to(self.root):
            raise TooLarge("a whole home folder is never snapshotted. Start the agent in a project's folder.")
        skipping = Skipping(str(self.root), self._settings[CHECKPOINT_MAX_FILE_MB], self._rights.is_secret)
        skipping.watch_repository()
        own = ("/" + re.sub(r"([][*?\\])", r"\\\1", folder) for folder in skipping.own_folders)
        async with self.locked([*CACHES, *(f"{name}/" for name in DEPENDENCIES), *own]):
            commit = (self.folder / "HEAD").read_text().strip()
            permissions = Permissions(self.folder / "permissions.json", self.root)
            # Unlike `git status`, this also lists a file whose permissions alone have changed.
            touched = nul_split(await self.git("diff-files", "--name-only", "-z", "--", *paths or ()))
            staged = await self._stage(paths, skipping)
            if permissions.update([*touched, *staged]) or staged or commit.startswith("ref:"):
                message = f"snapshot {json.dumps(permissions.unusual, sort_keys=True)}".encode()
                commit = await self.id_from("commit-tree", await self.id_from("write-tree"), input=message)
                self._point("HEAD", commit)
            permissions.save()
            self._point(f"refs/auto/{commit}", commit)
            await self._expire()
        return Snapshot(commit, skipping.found)

    async def snapshot_of(self, paths: Sequence[str]) -> Snapshot:
        """A snapshot that is current for any number of paths."""
        batches = [paths[start : start + _MOST_NAMED_PATHS] for start in range(0, len(paths), _MOST_NAMED_PATHS)]
        if len(batches) > 1:
            with contextlib.suppress(TooLarge):
                return await self.snapshot()
        taken = [await self.snapshot(batch) for batch in batches]
        return Snapshot(taken[-1].commit, {path: each for one in taken for path, each in one.skipped.items()})

    async def _stage(self, paths: Sequence[str] | None, skipping: Skipping) -> list[str]:
        """Bring the index up to date. Returns the paths that may differ from the last snapshot."""
        listed = await self._status(paths)
        for path in (path for path, code in listed.items() if code == "!!"):
            inside = [each for each in paths or () if each.startswith(path) and path.endswith("/")]
            for each in inside or [path]:
                skipping.ignore(each)
        changed = {path: code for path, code in listed.items() if code != "!!" and not path.endswith("/")}
        if len(changed) > MOST_NEW_FILES:
            raise TooLarge(f"the folder has over {MOST_NEW_FILES:,} new files. List the bulk of them in .gitignore.")
        # To git, a file behind a link that has replaced its folder is deleted.
        added = [path for path, code in changed.items() if code[1] != "D" and skipping.admits(path)]
        if skipping.admitted_bytes > MOST_NEW_BYTES:
            raise TooLarge(f"the folder has over {MOST_NEW_BYTES // 10**9} GB of new files. Add some to .gitignore.")
        if removed := {path for path, code in changed.items() if code != "??"}.difference(added):
            await self.git("update-index", "--force-remove", "-z", "--stdin", input=nul_joined(removed))
        if added:
            packed = ("-c", "core.bigFileThreshold=1") if len(added) > _WORTH_A_PACK else ()
            options = ("--add", "--remove", "--replace", "-z", "--stdin")
            await self.git(*packed, "update-index", *options, input=nul_joined(added))
        return [*added, *removed]

    async def _status(self, paths: Sequence[str] | None) -> dict[str, str]:
        """git looks into a nested repository only if the index has a path in it, so one is put there."""
        folders = {f"{parent}/" for path in paths or () for parent in PurePosixPath(path).parents[:-1]}
        nested = {folder for folder in folders if os.path.lexists(self.root / folder / ".git")}
        entered: set[str] = set()
        while True:
            if nested:
                lines = (f"100644 {_EMPTY_BLOB}\t{folder}.agent-placeholder" for folder in nested)
                await self.git("update-index", "--replace", "-z", "--index-info", input=nul_joined(lines))
                entered |= nested
            options = ("--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignored=matching")
            listed = {line[3:]: line[:2] for line in nul_split(await self.git("status", *options, "--", *paths or ()))}
            if not (nested := {path for path, code in listed.items() if code == "??" and path[-1] == "/"} - entered):
                return listed | {f"{folder}.agent-placeholder": "AD" for folder in entered}

    def _point(self, ref: str, commit: str) -> None:
        """What `git update-ref` does, without a process."""
        (draft := self.folder / "ref.draft").write_text(f"{commit}\n")
        private_dir((self.folder / ref).parent)
        draft.replace(self.folder / ref)

    async def _expire(self) -> None:
        """At most once a day, drop the automatic snapshots that have not been current for long."""
        stamp, now = self.folder / "tidied", time.time()
        if stamp.exists() and stamp.stat().st_mtime > now - _DAY:
            return
        stamp.touch()
        oldest = now - self._settings[CHECKPOINT_DAYS] * _DAY
        expired = [path for path in self.folder.glob("refs/auto/*") if path.stat().st_mtime < oldest]
        for path in (*expired, *(path for path in self.folder.glob("journal/*") if path.stat().st_mtime < oldest)):
            path.unlink()
        if expired:
            await self.git("gc", "--quiet", "--prune=now")

    def remember(self, step: Step) -> None:
        """The journal spans conversations, and tells the agent's changes since a checkpoint from a person's."""
        if step.before != step.after or step.missed:
            draft = private_dir(self.folder / "journal") / f"{time.time():020.6f}-{step.id}"
            draft.write_text(json.dumps(step._asdict()))
            draft.replace(f"{draft}.json")

    def steps_since(self, moment: float) -> list[Step]:
        files = sorted(path for path in self.folder.glob("journal/*.json") if path.name >= f"{moment:020.6f}")
        return [Step(**json.loads(path.read_bytes())) for path in files]

    def named(self) -> dict[str, Named]:
        found = (Named(**json.loads(path.read_bytes())) for path in self.folder.glob("named/*.json"))
        return {each.name: each for each in sorted(found, key=lambda each: each.time)}

    async def name(self, checkpoint: Named) -> None:
        await self.git("update-ref", f"refs/named/{_digest(checkpoint.name)}", checkpoint.commit)
        atomic_write(self._file_of(checkpoint.name), json.dumps(checkpoint._asdict()), private=True)

    async def forget(self, name: str) -> None:
        self._file_of(name).unlink()
        await self.git("update-ref", "-d", f"refs/named/{_digest(name)}")

    def _file_of(self, name: str) -> Path:
        return self.folder / "named" / f"{_digest(name)}.json"
