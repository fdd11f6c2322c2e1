"""Working out what each file must become, so that the agent's changes go and everyone else's stay."""

from __future__ import annotations

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from .git import ABSENT, Version
from .shadow import Named, Shadow
from .steps import Snapshot, Step

Edit = tuple[Version, Version | None]  # the second is None if nobody saw what the call left behind


@dataclass
class Plan:
    now: Snapshot | None = None
    moves: dict[str, tuple[Version, Version]] = field(default_factory=dict)  # path -> its version now, and wanted
    conflicts: set[str] = field(default_factory=set)  # the moves that would discard someone else's change
    missed: dict[str, str] = field(default_factory=dict)  # path -> why it cannot be restored
    unwatched: set[str] = field(default_factory=set)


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
            for path, (old, new) in changes.items():
                if step.covers(path):
                    history.edits.setdefault(path, []).append((old, new if step.after else None))
                    history.origins.setdefault(path, step.before)
        return history


async def plan_undoing(shadow: Shadow, steps: Sequence[Step]) -> Plan:
    history = await History.of(shadow, steps)
    plan = Plan(missed=history.missed, unwatched={path for step in steps for path in step.unwatched})
    if not history.edits:
        return plan
    plan.now = await shadow.snapshot_of(list(history.edits))
    origins = list(set(history.origins.values()))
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
    plan = Plan(
        now, missed=history.missed, unwatched={path for path, it in now.skipped.items() if it.fingerprint is None}
    )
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
    return Version(other.mode if current.mode == base.mode else current.mode, blob)
