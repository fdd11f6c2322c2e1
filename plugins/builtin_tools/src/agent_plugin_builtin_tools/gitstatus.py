"""`git status` for a repository that nobody has vouched for. Its configuration can name programs, and none may run."""

from __future__ import annotations

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

_SECONDS = 10
_STATUS = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all", "--untracked-files=normal")
_OFFLINE = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": ""}  # a partial clone would fetch through its own command


def changed_files(root: Path, environment: Mapping[str, str]) -> list[tuple[str, str]] | None:
    """Each changed path with git's letters for its state, or None if git cannot say."""
    program = shutil.which("git")
    if program is None or not os.path.isabs(program):  # a relative one would be the repository's
        return None
    env = {name: value for name, value in environment.items() if not name.startswith("GIT_")} | _OFFLINE

    def git(*arguments: str) -> list[str]:
        argv = [program, "--no-optional-locks", f"--work-tree={root}", *arguments]
        done = subprocess.run(
            argv, cwd=root, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS, check=True
        )
        return os.fsdecode(done.stdout).split("\0")[:-1]

    try:
        # To compare a file whose time has changed, git passes it through its filter.
        keys = git("config", "-z", "--name-only", "--list")
        filters = [key for key in keys if key.startswith("filter.")]
        if any("=" in key for key in filters):  # `-c` cannot spell it
            return None
        emptied = [word for key in (*filters, "core.fsmonitor") for word in ("-c", f"{key}=")]
        lines = git(*emptied, "-c", f"core.hooksPath={os.devnull}", *_STATUS)
    except (OSError, subprocess.SubprocessError):
        return None
    return [(line[:2].strip(), line[3:]) for line in lines]
