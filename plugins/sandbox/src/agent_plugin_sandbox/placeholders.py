"""Stand-ins for protected names that do not exist, so that bubblewrap has something to mount."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agent_core.kit.files import atomic_write

from .boundary import Boundary

_PLACEHOLDER_MODE = stat.S_ISVTX | 0o700
_PLACEHOLDER_FILES = {"commondir": "./\n", "config.worktree": ""}  # Git reads these, and so they must change nothing.


@contextmanager
def placeholders(boundary: Boundary) -> Iterator[None]:
    """Only what exists can be mounted read-only, so a protected name that is absent becomes an empty folder.

    Removing one would also remove it from under another running command, in this process or any other. So each
    command holds a shared lock on the workspace, and the last one out clears up, after earlier crashes too.
    """
    with ExitStack() as stack:
        for root in filter(Path.is_dir, (*boundary.workspace, *boundary.repositories)):
            stack.enter_context(_placeholders_in(root, [path for path in boundary.reserved if path.parent == root]))
        yield


@contextmanager
def _placeholders_in(root: Path, paths: list[Path]) -> Iterator[None]:
    import fcntl

    lock = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_SH)
        for path in paths if os.access(root, os.W_OK) else ():
            with suppress(FileExistsError):
                _hold_place(path)
        yield
    finally:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in paths:
                with suppress(OSError):  # It is gone, or something outside the sandbox has filled it.
                    _free_place(path)
        os.close(lock)


def _hold_place(path: Path) -> None:
    if path.name not in _PLACEHOLDER_FILES:
        path.mkdir(_PLACEHOLDER_MODE)
    elif not os.path.lexists(path):  # Git outside the sandbox must never see it half written.
        atomic_write(path, _PLACEHOLDER_FILES[path.name])
        path.chmod(_PLACEHOLDER_MODE)


def _free_place(path: Path) -> None:
    if path.lstat().st_mode & _PLACEHOLDER_MODE != _PLACEHOLDER_MODE:
        return
    if path.name not in _PLACEHOLDER_FILES:
        path.rmdir()
    elif path.read_text() == _PLACEHOLDER_FILES[path.name]:
        path.unlink()
