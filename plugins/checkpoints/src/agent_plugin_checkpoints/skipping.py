"""What snapshots leave out, and noticing when it changes."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable

from agent_core import cache_dir, config_dir, data_dir

from .steps import Skipped

# Nobody misses a change to these.
CACHES = ("__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".DS_Store")
# Ignored even where no .gitignore says so.
DEPENDENCIES = ("node_modules", ".venv")
_WATCHED_ENTRIES = 200  # of one ignored folder


class Skipping:
    def __init__(self, root: str, largest_mb: float, is_secret: Callable[[str], bool]) -> None:
        self._is_secret = is_secret
        self._root, self._largest_mb = os.path.join(root, ""), largest_mb
        own = (os.path.join(os.path.realpath(folder), "") for folder in (data_dir(), cache_dir(), config_dir()))
        self.own_folders = tuple(
            folder.removeprefix(self._root).replace(os.sep, "/") for folder in own if folder.startswith(self._root)
        )
        self.found: dict[str, Skipped] = {}
        self.admitted_bytes = 0

    def ignore(self, path: str, reason: str = "ignored") -> None:
        if path.rstrip("/").rpartition("/")[2] not in CACHES and not path.startswith(self.own_folders):
            self.found[path] = Skipped(reason, self._fingerprint(self._root + path))

    def watch_repository(self) -> None:
        """git notes every commit, checkout and reset in this log."""
        if fingerprint := self._fingerprint(self._root + ".git/logs/HEAD"):
            self.found[".git/"] = Skipped("your commits and branches are never rewound", fingerprint)

    def admits(self, path: str) -> bool:
        """Whether the file exists and may be stored."""
        try:
            info = os.lstat(self._root + path)
        except OSError:
            return False
        is_link = stat.S_ISLNK(info.st_mode)
        if not (is_link or stat.S_ISREG(info.st_mode)) or path.startswith(self.own_folders):
            return False
        if self._is_secret(path) or path == ".agent/config.json":
            self.ignore(path, "may hold secrets")
        elif info.st_size > self._largest_mb * 10**6:
            self.ignore(path, f"over {self._largest_mb:g} MB")
        elif not (is_link or os.access(self._root + path, os.R_OK)):
            self.ignore(path, "unreadable")
        else:
            self.admitted_bytes += info.st_size
            return True
        return False

    @staticmethod
    def _fingerprint(path: str) -> int | None:
        paths, total = [path], 0
        for each in paths:
            try:
                info = os.lstat(each)
                if stat.S_ISDIR(info.st_mode):
                    paths += [os.path.join(each, name) for name in os.listdir(each) if name not in CACHES]
                else:
                    total += hash((info.st_mtime_ns, info.st_size, info.st_ino))
            except OSError:
                continue
            if len(paths) > _WATCHED_ENTRIES:
                return None
        return total
