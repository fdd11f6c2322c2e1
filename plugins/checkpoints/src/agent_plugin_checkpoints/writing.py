"""Making paths hold other versions."""

from __future__ import annotations

import contextlib
import os
import stat
from collections.abc import Mapping
from pathlib import Path

from agent_core import AgentError
from agent_core.kit.files import atomic_write

from .project import Project
from .repositories import HEAD, Repository, is_repository
from .steps import Edit
from .versions import ABSENT, PART, Version

_FILES_AT_ONCE = 50


def write(project: Project, moves: Mapping[str, Edit], cwd: Path) -> dict[str, str]:
    """Returns the paths that failed, and why."""
    store, failed = project.store, {}
    files = sorted(path for path in moves if PART not in path)
    # Removals come first, from the inside out, for a file may have replaced a folder or the reverse.
    removed = [path for path in reversed(files) if moves[path][1] == ABSENT]
    paths = [*removed, *(path for path in files if moves[path][1] != ABSENT)]
    for start in range(0, len(paths), _FILES_AT_ONCE):
        batch = paths[start : start + _FILES_AT_ONCE]
        contents = store.read([moves[path][1].content for path in batch if moves[path][1].has_blob])
        for path in batch:
            current, wanted = moves[path]
            try:
                if wanted.has_blob and wanted.content not in contents:
                    raise OSError("its snapshot is damaged")
                if project.is_behind_link(path):
                    raise OSError("its folder is now a link")
                if project.look_at([path])[path].version != current:
                    raise OSError("it changed just now")
                if not (wanted == ABSENT and cwd.is_relative_to(store.root / path)):
                    _put(store.root / path, current, wanted, contents.get(wanted.content, b""))
            except OSError as error:
                failed[path] = error.strerror or str(error)
    for path in reversed(files):  # last, since a folder may be read-only
        if moves[path][1].is_folder and path not in failed:
            with contextlib.suppress(OSError):
                (store.root / path).chmod(stat.S_IMODE(moves[path][1].mode))
    return failed | _write_repositories(project, moves)


def _write_repositories(project: Project, moves: Mapping[str, Edit]) -> dict[str, str]:
    store, failed = project.store, {}
    parts = [path for path in moves if PART in path]
    # A branch is deleted once HEAD has left it, and before one that needs its name for a folder is made.
    for path in sorted(parts, key=lambda path: (not path.endswith(HEAD), moves[path][1] != ABSENT)):
        folder, _, part = path.partition(PART)
        repository = Repository(store, store.root, folder)
        try:
            if not is_repository(names := os.listdir(repository.folder)) and "HEAD" in names:
                repository.bring_back_history()
            repository.put(part, moves[path][1])
        except (AgentError, OSError) as error:
            failed[path] = str(error)
    return failed


def _put(file: Path, current: Version, wanted: Version, content: bytes) -> None:
    if current.is_folder and not wanted.is_folder:
        file.rmdir()
    elif current != ABSENT and (stat.S_IFMT(current.mode) != stat.S_IFMT(wanted.mode) or stat.S_ISLNK(wanted.mode)):
        file.unlink()
    if wanted == ABSENT:
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    if wanted.is_folder:
        file.mkdir(0o700, exist_ok=True)
    elif stat.S_ISLNK(wanted.mode):
        file.symlink_to(os.fsdecode(content))
    else:
        if current.content != wanted.content or not file.exists():
            if (exists := file.exists()) and (current.mode != wanted.mode or not os.access(file, os.W_OK)):
                file.chmod(0o600)  # so that private content is never open to others, even for a moment
            atomic_write(file, content, private=not exists)
        if file.stat().st_mode != wanted.mode:
            file.chmod(stat.S_IMODE(wanted.mode))
