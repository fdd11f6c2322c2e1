"""The Linux sandbox: new namespaces and a read-only view of the machine, set up by bubblewrap."""

from __future__ import annotations

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agent_core import Launch
from agent_core.kit.files import atomic_write

from .boundary import Boundary

# Root keeps its capabilities unless they are dropped, and could then undo the mounts.
ISOLATION = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
BASE_MOUNTS = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"]
TEMPORARY = Path("/tmp")
_PLACEHOLDER_MODE = stat.S_ISVTX | 0o700
_PLACEHOLDER_FILES = {"commondir": "./\n", "config.worktree": ""}  # Git reads these, and so they must change nothing.


def command(program: str, boundary: Boundary, launch: Launch) -> list[str]:
    confine = [program, *_arguments(boundary, launch.cwd)]
    if not launch.tty:
        return [*confine, *launch.argv]
    # Ctrl-C is meant for the program, and would end bubblewrap too.
    deaf = ["/bin/sh", "-c", 'trap "" INT QUIT; exec "$@"', "sh"]
    return [*deaf, *confine, "env", "--default-signal=INT,QUIT", *launch.argv]


def _arguments(boundary: Boundary, cwd: Path) -> list[str]:
    # /run and /tmp hold the sockets of Docker, D-Bus, X11 and ssh-agent, which a read-only mount would not close.
    words = [*ISOLATION, *BASE_MOUNTS, "--tmpfs", "/run", "--bind", str(boundary.scratch), str(TEMPORARY)]
    words += ["--share-net"] * boundary.network
    needed = [Path("/run/current-system"), Path(os.path.realpath("/etc/resolv.conf"))]
    for path in (cwd, Path.home(), Path(sys.prefix), Path(sys.base_prefix), *boundary.writable, *boundary.readable):
        if TEMPORARY in path.parents:  # Whoever works under /tmp keeps that one tree.
            needed.append(TEMPORARY / path.relative_to(TEMPORARY).parts[0])

    readable = [path for path in boundary.readable if not any(map(path.is_relative_to, boundary.writable))]
    frozen = [*boundary.frozen, *boundary.reserved]
    mounts = {path: ["--ro-bind-try", str(path)] for path in (*needed, *readable)}
    mounts |= {path: ["--bind-try", str(path)] for path in boundary.writable}
    mounts |= {path: ["--bind", str(path)] for path in boundary.repositories}  # A mount point cannot be renamed.
    mounts |= {path: ["--ro-bind-try", str(path)] for path in frozen if not path.is_symlink()}
    mounts |= {path: ["--tmpfs"] if path.is_dir() else ["--ro-bind", os.devnull] for path in boundary.hidden}
    for path in sorted(mounts):  # A folder sorts before what is in it, so the more specific mount wins.
        words += [*mounts[path], str(path)]
    return [*words, "--chdir", str(cwd), "--setenv", "TMPDIR", str(TEMPORARY), "--"]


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
