"""Permissions, of which git keeps only the right to execute. A snapshot's commit message lists the unusual ones."""

from __future__ import annotations

import json
import os
import stat
import time
from collections.abc import Iterable
from pathlib import Path

_USUAL = (0o644, 0o664, 0o755, 0o775) if os.name == "posix" else (0o666, 0o777)
_CLOCK_STEP = 2  # seconds


class Permissions:
    """`unusual` is by path, and a folder's path ends in a slash."""

    def __init__(self, file: Path, root: Path) -> None:
        self._file, self._root = file, os.path.join(root, "")
        stored = json.loads(file.read_bytes()) if file.exists() else {"unusual": {}, "recent": []}
        self.unusual: dict[str, int] = stored["unusual"]
        self._recent: list[str] = stored["recent"]

    def update(self, touched: Iterable[str]) -> bool:
        """Whether any changed. git compares whole seconds, so what was touched just now is looked at again."""
        paths = {*touched, *self._recent}
        folders = {path[: path.rfind("/") + 1] for path in paths}
        paths.update(folder[: end + 1] for folder in folders for end, letter in enumerate(folder) if letter == "/")
        before, self._recent, settled = dict(self.unusual), [], time.time() - _CLOCK_STEP
        for path in paths:
            self.unusual.pop(path, None)
            try:
                info = os.lstat(self._root + path)
            except OSError:
                continue
            if info.st_ctime > settled:
                self._recent.append(path)
            if not stat.S_ISLNK(info.st_mode) and info.st_mode & 0o777 not in _USUAL:
                self.unusual[path] = info.st_mode & 0o777
        return self.unusual != before

    def save(self) -> None:
        draft = self._file.with_suffix(".draft")
        draft.write_text(json.dumps({"unusual": self.unusual, "recent": self._recent}))
        draft.replace(self._file)
