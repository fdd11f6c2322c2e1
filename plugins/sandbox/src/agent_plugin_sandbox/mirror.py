"""Copies of a folder's files, kept where no sandboxed command can reach them."""

from __future__ import annotations

import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from .software import entries

Signature = tuple[int, int, int]


def files_in(folder: str) -> Iterator[os.DirEntry[str]]:
    """Links are not followed."""
    pending = [folder]
    while pending:
        for entry in entries(pending.pop()):
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
            else:
                yield entry


def signature(path: str) -> Signature | None:
    """None unless it is a plain file."""
    try:
        facts = os.lstat(path)
    except OSError:
        return None
    return (facts.st_size, facts.st_ctime_ns, facts.st_ino) if stat.S_ISREG(facts.st_mode) else None


def put(source: Path, target: Path) -> bool:
    """Copy a file into the workspace, unless the way there leads through a link or something else is in its place."""
    if Path(os.path.realpath(target.parent)) != target.parent or (target.is_dir() and not target.is_symlink()):
        return False
    partial = target.with_name(f".{os.urandom(6).hex()}.tmp")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(source, partial)
        os.replace(partial, target)
    except OSError:
        with suppress(OSError):
            partial.unlink()
        return False
    return True


class Mirror:
    """Files are named by their absolute paths, all inside `root`."""

    def __init__(self, root: Path, folder: Path) -> None:
        self.root, self._folder = root, folder
        self._known: dict[str, Signature | None] = {}

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._known))

    def copy_of(self, path: str) -> Path:
        return self._folder / os.path.relpath(path, self.root)

    def update(self, paths: Iterable[str], keep: Callable[[str], bool] | None = None) -> list[str]:
        """Hold these files, and of the others only those that `keep` accepts.

        Returns those that are new, changed or dropped. Raises `OSError`.
        """
        current = {path: found for path in paths if (found := signature(path))}
        dropped = [path for path in self._known if path not in current and not (keep and keep(path))]
        for path in dropped:
            self.copy_of(path).unlink(missing_ok=True)
            del self._known[path]
        fresh = [path for path, found in current.items() if self._known.get(path) != found]
        for path in fresh:
            copy = self.copy_of(path)
            if copy.is_dir():
                shutil.rmtree(copy)
            copy.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileNotFoundError, PermissionError):  # the earlier copy stays if the file goes meanwhile
                partial = self._folder / f".{os.urandom(6).hex()}.tmp"
                shutil.copy2(path, partial, follow_symlinks=False)
                os.replace(partial, copy)
                self._known[path] = current[path]
        return [*dropped, *fresh]

    def changed(self) -> list[str]:
        return [path for path, known in self._known.items() if signature(path) != known]

    def put_back(self, path: str) -> bool:
        if done := put(self.copy_of(path), Path(path)):
            self._known[path] = signature(path)
        return done
