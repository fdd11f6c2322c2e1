"""Keeps a repository's history whole, whatever a sandboxed command does to the `.git` folder that it may write."""

from __future__ import annotations

import os
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from .boundary import GIT_SETTINGS
from .mirror import Mirror, files_in, signature
from .software import entries

LARGEST_COPIED = 8 * 1024 * 1024
_STASH = "refs/stash"


def git(*arguments: str | Path, cwd: Path, input: str = "") -> str | None:
    """Git's output, or None if it fails. Nothing that the repository names is run."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env |= {"GIT_ALLOW_PROTOCOL": "none", "GIT_NO_REPLACE_OBJECTS": "1", "GIT_OPTIONAL_LOCKS": "0"}
    argv = ["git", "-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}", *arguments]
    try:
        done = subprocess.run(argv, cwd=cwd, env=env, input=os.fsencode(input), capture_output=True, timeout=60)
    except (OSError, subprocess.TimeoutExpired):
        return None
    return None if done.returncode else os.fsdecode(done.stdout)


class History:
    def __init__(self, repository: Path, folder: Path) -> None:
        self._repository, self._mirror = repository, Mirror(repository, folder)
        self._refs: dict[str, str] = {}
        self._stashes: dict[str, str] = {}
        self._links: set[str] = set()

    def record(self, *, only_adding: bool) -> list[Path]:
        """Returns the objects that are too large to copy, and so must be read-only.

        While a command runs it may be halfway through destroying things, so then nothing is forgotten.
        """
        files = self._files()
        self._links = {entry.path for entry in files if entry.is_symlink()}
        large = {e.path for e in files if self._is_object(e.path) and (signature(e.path) or (0,))[0] > LARGEST_COPIED}
        paths = {entry.path for entry in files} - large
        if only_adding:
            paths -= {path for path in self._mirror if self._is_object(path)}  # only damage changes an object
        if self._mirror.update(paths, keep=lambda path: only_adding):
            refs, stashes = self._read_refs() or {}, self._read_stashes()
            self._refs = self._refs | refs if only_adding else refs
            self._stashes = self._stashes | stashes if only_adding else stashes
        return [*map(Path, large)]

    def repair(self, *, popping: bool) -> list[str]:
        """Put back what has been lost since `record`, and say what that was."""
        if not (changed := self._mirror.changed()):
            return []
        self._clear_the_way()
        for path in changed:
            if self._is_object(path) or (os.path.basename(path) in ("index", "HEAD") and not signature(path)):
                broken = path == str(self._repository / "HEAD")
                if self._mirror.put_back(path) and broken:
                    return self._restore_all()
        if (refs := self._read_refs()) is None or (self._refs and not refs):
            return self._restore_all()
        return [*self._restore_stashes(popping), *self._restore_refs(refs)]

    def _git(self, *arguments: str, input: str = "") -> str | None:
        return git("--git-dir", self._repository, *arguments, cwd=self._repository.parent, input=input)

    def _files(self) -> list[os.DirEntry[str]]:
        found: list[os.DirEntry[str]] = []
        for entry in entries(self._repository):
            if entry.name not in GIT_SETTINGS:
                found += files_in(entry.path) if entry.is_dir(follow_symlinks=False) else [entry]
        return [entry for entry in found if not entry.name.endswith(".lock") and not entry.name.startswith("tmp_")]

    def _is_object(self, path: str) -> bool:
        name = path[len(str(self._repository)) + 1 :]
        derived = name.startswith(("objects/info/", "objects/pack/multi-pack-index")) and "alternates" not in name
        return name.startswith(("objects/", "lfs/objects/", "annex/objects/")) and not derived

    def _clear_the_way(self) -> None:
        """A new link would lead our repairs out of the workspace, and a pipe would hang git."""
        for folder, names, _ in os.walk(self._repository):
            for path in (folder, *(os.path.join(folder, name) for name in names)):
                with suppress(OSError):
                    if stat.S_ISDIR(mode := os.lstat(path).st_mode) and mode & stat.S_IRWXU != stat.S_IRWXU:
                        os.chmod(path, mode | stat.S_IRWXU)
        for entry in self._files():
            if not entry.is_file(follow_symlinks=False) and entry.path not in self._links:
                with suppress(OSError):
                    os.unlink(entry.path)

    def _restore_all(self) -> list[str]:
        for name in ("objects", "refs"):
            with suppress(OSError):
                (self._repository / name).mkdir()
        failed = [path for path in self._mirror.changed() if not self._mirror.put_back(path)]
        if failed:
            return [f"{self._repository} is damaged, and {failed[0]} could not be put back"]
        return ["The git history was damaged, and has been put back"]

    def _read_refs(self) -> dict[str, str] | None:
        listing = self._git("for-each-ref", "--format=%(refname) %(objectname) %(symref)")
        if listing is None:
            return None
        refs = {words[0]: words[1] for line in listing.splitlines() if len(words := line.split()) == 2}
        refs.pop(_STASH, None)
        head = self._git("rev-parse", "--quiet", "--verify", "HEAD")
        return refs | {"HEAD": head.strip()} if head else refs

    def _read_stashes(self) -> dict[str, str]:
        listing = self._git("log", "--no-show-signature", "--walk-reflogs", "--format=%H %gs", _STASH, "--") or ""
        return {commit: message for commit, _, message in (line.partition(" ") for line in listing.splitlines())}

    def _restore_stashes(self, popping: bool) -> list[str]:
        now = self._read_stashes() if self._stashes else {}
        lost = [commit for commit in self._stashes if commit not in now]
        if popping and len(lost) == 1:
            del self._stashes[lost.pop()]
        if not lost:
            return []
        for commit in reversed(lost):
            self._git("update-ref", "--create-reflog", "-m", self._stashes[commit] or "kept", _STASH, commit)
        return ["The dropped stashes have been put back"]

    def _restore_refs(self, now: dict[str, str]) -> list[str]:
        remarks = []
        checked_out = (self._git("symbolic-ref", "--quiet", "HEAD") or "").strip()
        for name, tip in list(self._refs.items()):
            if now.get(name) == tip:
                continue
            if name not in now and name != "HEAD":
                wanted = name == checked_out or name.startswith("refs/tags/") or self._is_outside(tip, "--all")
                if wanted and self._git("update-ref", name, tip) is not None:
                    remarks.append(f"{name} was deleted, and has been put back")
                    continue
                del self._refs[name]
            if self._is_outside(tip, "--all", "--reflog"):
                self._git("update-ref", kept := f"refs/kept/{tip[:12]}", tip)
                remarks.append(f"The commits that {name} held are kept as {kept}")
        return remarks

    def _is_outside(self, commit: str, *starts: str) -> bool:
        return self._git("rev-list", "--max-count=1", commit, "--not", *starts, "--") != ""
