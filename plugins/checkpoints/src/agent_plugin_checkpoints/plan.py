"""Working out what each file must become, so that the agent's changes go and everyone else's stay."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .git import ABSENT, Version
from .shadow import Named, Shadow
from .steps import Snapshot, Step

Edit = tuple[Version, Version | None]  # the second is None if what the call left may not be its own work
_CLOCK_STEP = 2  # seconds


@dataclass
class Plan:
    now: Snapshot | None = None
    moves: dict[str, tuple[Version, Version]] = field(default_factory=dict)  # path -> its version now, and wanted
    conflicts: set[str] = field(default_factory=set)  # the moves that would discard someone else's change
    missed: dict[str, str] = field(default_factory=dict)  # path -> why it cannot be restored
    unwatched: set[str] = field(default_factory=set)
    origins: Sequence[str] = ()  # the snapshots that it goes back to


@dataclass
class History:
    """What some steps did to each file."""

    edits: dict[str, list[Edit]] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)  # path -> the snapshot from before its first edit
    missed: dict[str, str] = field(default_factory=dict)

    @classmethod
    async def of(cls, shadow: Shadow, steps: Sequence[Step]) -> History:
        history = cls(missed={path: why for step in steps for path, why in step.missed.items()})
        if not (steps := [step for step in steps if step.before != step.after]):
            return history
        stored = await shadow.existing(commit for step in steps for commit in (step.before, step.after) if commit)
        usable = [step for step in steps if step.before in stored and step.after in {"", *stored}]
        if len(usable) < len(steps):
            history.missed["some changes"] = "their snapshots have expired, or belong to another folder"
        if not usable:
            return history
        pairs = [(step.before, step.after or (await shadow.snapshot(step.paths)).commit) for step in usable]
        for step, changes in zip(usable, await shadow.changes(pairs), strict=True):
            known = {ABSENT.blob, *(old.blob for old, _ in changes.values())}
            for path, (old, new) in changes.items():
                if step.covers(path):
                    own = step.after and (new.blob in known or not _is_older(shadow.root / path, step))
                    history.edits.setdefault(path, []).append((old, new if own else None))
                    history.origins.setdefault(path, step.before)
        return history


def _is_older(file: Path, step: Step) -> bool:
    """Such a file was moved in from where no snapshot sees, so it may be the only copy."""
    try:
        return file.lstat().st_mtime < step.began - _CLOCK_STEP
    except OSError:
        return False


async def original_files(shadow: Shadow, steps: Sequence[Step]) -> dict[str, bytes | None] | None:
    """What the files that the steps changed held before them, or None if there is no record of any."""
    originals = {path: edits[0][0] for path, edits in (await History.of(shadow, steps)).edits.items()}
    if not originals:
        return None
    files = {path: each.blob for path, each in originals.items() if each.mode.startswith("100")}
    absent = {path: None for path, each in originals.items() if each == ABSENT}
    return absent | dict(zip(files, await shadow.read(list(files.values())), strict=True))


async def plan_undoing(shadow: Shadow, steps: Sequence[Step]) -> Plan:
    history = await History.of(shadow, steps)
    plan = Plan(missed=history.missed, unwatched={path for step in steps for path in step.unwatched})
    if not history.edits:
        return plan
    plan.now = await shadow.snapshot_of(list(history.edits))
    plan.origins = origins = list(set(history.origins.values()))
    since = dict(zip(origins, await shadow.changes([(each, plan.now.commit) for each in origins]), strict=True))
    for path, edits in history.edits.items():
        if change := since[history.origins[path]].get(path):
            original, current = change
            wanted = await _without(shadow, edits, current)
            if wanted is None:
                plan.conflicts.add(path)
            if wanted != current:
                plan.moves[path] = (current, wanted or original)
    return plan


async def plan_restoring(shadow: Shadow, checkpoint: Named) -> Plan:
    """Every file goes back to the checkpoint. A difference that the agent did not make is a conflict."""
    history = await History.of(shadow, shadow.steps_since(checkpoint.time))
    now = await shadow.snapshot()
    unwatched = {path for path, each in now.skipped.items() if each.fingerprint is None}
    plan = Plan(now, missed=history.missed, unwatched=unwatched, origins=[checkpoint.commit])
    whole = Step("", missed=checkpoint.skipped)
    for path, (original, current) in (await shadow.changes([(checkpoint.commit, now.commit)]))[0].items():
        if not whole.covers(path):
            plan.missed[path] = "not in the checkpoint"
            continue
        plan.moves[path] = (current, original)
        if await _without(shadow, history.edits.get(path, ()), current) != original:
            plan.conflicts.add(path)
    return plan


async def _without(shadow: Shadow, edits: Sequence[Edit], version: Version) -> Version | None:
    """The version with the edits taken out, last first; None if other changes are in the way."""
    for old, new in reversed(edits):
        if version in (old, new):
            version = old
        elif new and (merged := await _merge(shadow, version, new, old)):
            version = merged
        else:
            return None
    return version


async def _merge(shadow: Shadow, current: Version, base: Version, other: Version) -> Version | None:
    versions = (current, base, other)
    if ABSENT in versions or not all(each.mode.startswith("100") for each in versions):
        return None
    with tempfile.TemporaryDirectory(dir=shadow.folder) as folder:
        files = [Path(folder, name) for name in ("current", "base", "other")]
        for file, content in zip(files, await shadow.read([each.blob for each in versions]), strict=True):
            file.write_bytes(content)
        job = await shadow.run("merge-file", "--stdout", "--quiet", *map(str, files))
    if job.exit_code:
        return None
    blob = await shadow.id_from("hash-object", "-w", "--stdin", input=job.stdout.data)
    untouched = (current.mode, current.permissions) == (base.mode, base.permissions)
    return (other if untouched else current)._replace(blob=blob)
