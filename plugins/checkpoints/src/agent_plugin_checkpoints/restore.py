"""Carrying out a plan: the files, then the conversation, and a record with which both can be put back."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path, PurePosixPath

from agent_core import Session, new_id
from agent_core.kit.files import atomic_write

from .git import ABSENT, Version
from .plan import Plan
from .shadow import Shadow
from .steps import Step

_FILES_AT_ONCE = 50
_MOST_LISTED = 15


async def carry_out(
    session: Session, shadow: Shadow, make_plan: Callable[[], Awaitable[Plan]], force: bool
) -> tuple[Step, str]:
    """Restore the files. Returns the step that this amounts to, and a report."""
    plan = await make_plan()
    agreed = plan.conflicts if force else set()
    if plan.conflicts and not force:
        question = f"These hold work that may not be the agent's:{_listed(plan.conflicts)}\nRestore them too?"
        if await session.ui.confirm(question):
            agreed = plan.conflicts
        if session.ui.interactive:  # files may have changed while the question was open
            plan = await make_plan()
    kept = plan.conflicts - agreed
    moves = {path: move for path, move in plan.moves.items() if path not in kept}
    step = Step(new_id())
    if plan.now and moves:
        unusual = {
            path: mode for each in (await shadow.permissions(plan.origins)).values() for path, mode in each.items()
        }
        failed = await _write(shadow, moves, unusual, session.cwd)
        plan.missed |= failed
        if paths := [path for path in moves if path not in failed]:
            step = Step(step.id, plan.now.commit, (await shadow.snapshot_of(paths)).commit, paths)
            shadow.remember(step)
    lists = {
        "Restored": [path for path in step.paths or () if moves[path][1] != ABSENT],
        "Removed": [path for path in step.paths or () if moves[path][1] == ABSENT],
        "Kept, because of a conflict with changes that the agent did not make (--force overwrites)": kept,
        "Could not be restored": [f"{path} ({why})" for path, why in plan.missed.items()],
        "Ignored, and too large to watch for changes": plan.unwatched - plan.missed.keys(),
    }
    report = "\n".join(f"{title}:{_listed(paths)}" for title, paths in lists.items() if paths)
    return step, report or "No file needed restoring."


def _listed(paths: Iterable[str]) -> str:
    names = sorted(paths)
    more = [f"and {len(names) - _MOST_LISTED:,} more"] if len(names) > _MOST_LISTED else []
    return "".join(f"\n  {name}" for name in names[:_MOST_LISTED] + more)


async def _write(
    shadow: Shadow, moves: dict[str, tuple[Version, Version]], unusual: dict[str, int], cwd: Path
) -> dict[str, str]:
    """Removals come first, for a file may have replaced a folder or the reverse. Returns what failed, and why."""
    failed = {}
    paths = sorted(moves, key=lambda path: moves[path][1] != ABSENT)
    for start in range(0, len(paths), _FILES_AT_ONCE):
        batch = paths[start : start + _FILES_AT_ONCE]
        blobs = [moves[path][1].blob for path in batch if moves[path][1] != ABSENT]
        contents = dict(zip(blobs, await shadow.read(blobs), strict=True))
        for path in batch:
            current, wanted = moves[path]
            try:
                if os.path.realpath(folder := (shadow.root / path).parent) != str(folder):
                    raise OSError("its folder is now a link")
                if wanted != ABSENT:
                    _make_folders(shadow.root, path, unusual)
                _put(shadow.root / path, current, wanted, contents.get(wanted.blob, b""))
                if wanted == ABSENT:
                    _remove_empty_folders(shadow.root / path, cwd)
            except OSError as error:
                failed[path] = error.strerror or str(error)
    return failed


def _make_folders(root: Path, path: str, unusual: dict[str, int]) -> None:
    for folder in reversed(PurePosixPath(path).parents[:-1]):
        (root / folder).mkdir(unusual.get(f"{folder}/", 0o777) | 0o700, exist_ok=True)


def _put(file: Path, current: Version, wanted: Version, content: bytes) -> None:
    if current == ABSENT and os.path.lexists(file):
        if file.is_symlink() or not file.is_dir():
            raise OSError("what is there now is in no snapshot, and would be lost")
        file.rmdir()
    if wanted == ABSENT or file.is_symlink() or wanted.mode == "120000":
        file.unlink(missing_ok=True)
    if wanted.mode == "120000":
        file.symlink_to(os.fsdecode(content))
    elif wanted != ABSENT and (wanted.permissions or current.permissions):
        if exists := file.exists():
            file.chmod(0o600)  # so that private content is never open to others, even for a moment
        atomic_write(file, content, private=not exists)
        file.chmod(wanted.permissions or int(wanted.mode[3:], 8))
    elif wanted != ABSENT:
        atomic_write(file, content)
        if wanted.mode != current.mode:
            mode = file.stat().st_mode
            file.chmod(mode | (mode & 0o444) >> 2 if wanted.mode == "100755" else mode & ~0o111)


def _remove_empty_folders(file: Path, cwd: Path) -> None:
    with contextlib.suppress(OSError):
        for folder in file.parents:
            if cwd.is_relative_to(folder):
                return
            folder.rmdir()
