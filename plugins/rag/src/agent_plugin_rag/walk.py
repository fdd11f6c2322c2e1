"""Lists the files of a tree that .gitignore leaves in.

This runs before every search, so an unchanged file costs one `stat` and is not matched against any pattern.
"""

from __future__ import annotations

import os
import stat
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from agent_core import ConfigError
from pathspec import GitIgnoreSpec

MAX_FILES = 200_000
SKIPPED_FOLDERS = frozenset(("node_modules", "__pycache__", "site-packages"))


class Rules:
    """The .gitignore files in force in one folder. `stamp` changes when any of them does."""

    def __init__(self, specs: tuple[tuple[int, GitIgnoreSpec], ...] = (), stamp: int = 0) -> None:
        self.specs, self.stamp = specs, stamp

    def entering(self, folder: str) -> Rules:
        try:
            data = Path(folder, ".gitignore").read_bytes()
        except OSError:
            return self
        lines = [line for line in data.decode("utf-8-sig", "replace").splitlines() if _is_pattern(line)]
        spec = (len(os.path.join(folder, "")), GitIgnoreSpec.from_lines(lines))
        return Rules((spec, *self.specs), zlib.crc32(data, self.stamp))

    def ignores(self, path: str) -> bool:
        for prefix, spec in self.specs:
            if (verdict := spec.check_file(path[prefix:]).include) is not None:
                return verdict
        return False


def walk(root: Path, known: Mapping[str, int]) -> Iterator[tuple[str, int]]:
    """Each file's path, with a number that changes whenever the file does. `known` holds earlier results."""
    if root.is_file():
        status = root.stat()
        yield str(root), hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size))
        return
    folders, count = [(str(root), _inherited(root))], 0
    while folders:
        folder, rules = folders.pop()
        try:
            entries = list(os.scandir(folder))
        except OSError:
            continue
        rules = rules.entering(folder)
        stamp = rules.stamp
        for entry in entries:
            if entry.name[0] == ".":
                continue
            try:
                status = entry.stat()
            except OSError:
                continue
            path = entry.path
            if stat.S_ISREG(status.st_mode):
                signature = hash((status.st_mtime_ns, status.st_ctime_ns, status.st_size, stamp))
                if known.get(path) == signature or not rules.ignores(path):
                    count += 1
                    yield path, signature
            elif entry.is_dir(follow_symlinks=False) and not (
                entry.name in SKIPPED_FOLDERS or rules.ignores(path + "/")
            ):
                folders.append((path, rules))
        if count > MAX_FILES:
            raise ConfigError(f"{root} holds more than {MAX_FILES:,} files. Set rag_path to a smaller folder.")


def _inherited(root: Path) -> Rules:
    """The rules of the folders between the repository's top and `root`."""
    above: list[Path] = []
    for folder in (root, *root.parents):
        above.insert(0, folder)
        if (folder / ".git").exists():
            break
    else:
        return Rules()
    rules = Rules()
    for folder in above[:-1]:
        rules = rules.entering(str(folder))
    # Someone who names an ignored folder wants it searched.
    return Rules() if rules.ignores(f"{root}/") else rules


def _is_pattern(line: str) -> bool:
    """Git passes over a malformed line, where pathspec raises."""
    try:
        GitIgnoreSpec.from_lines([line])
    except ValueError:
        return False
    return True
