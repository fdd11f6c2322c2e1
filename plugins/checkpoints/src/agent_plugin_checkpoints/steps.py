"""Snapshots, and the pairs of them that say what a call changed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from agent_core import Entry

from . import SNAPSHOTS_ENTRY


class Skipped(NamedTuple):
    reason: str
    fingerprint: int | None  # changes with the content; None for a folder too large to watch


class Snapshot(NamedTuple):
    commit: str
    skipped: Mapping[str, Skipped]  # by path; a folder's ends in a slash


class Step(NamedTuple):
    """Its `after` is empty if the call never ended. Such a step stands for all that has changed since."""

    id: str
    before: str = ""
    after: str = ""
    paths: list[str] | None = None  # all that it can have changed, if known
    missed: Mapping[str, str] = {}  # path -> why its change is in no snapshot
    unwatched: tuple[str, ...] = ()
    began: float = 0

    def beginning(self, before: Snapshot) -> Step:
        """Until it ends, whatever the snapshot left out may have changed."""
        missed = {path: each.reason for path, each in before.skipped.items()}
        return self._replace(before=before.commit, missed={**self.missed, **missed})

    def between(self, before: Snapshot, after: Snapshot) -> Step:
        skipped = {**after.skipped, **before.skipped}
        missed = {
            path: each.reason for path, each in skipped.items() if before.skipped.get(path) != after.skipped.get(path)
        }
        unwatched = tuple(path for path, each in after.skipped.items() if each.fingerprint is None)
        missed = {**self.missed, **missed}
        return self._replace(before=before.commit, after=after.commit, missed=missed, unwatched=unwatched)

    def covers(self, path: str) -> bool:
        """A file that was left out before the call would look newly created, and must never be deleted for it."""
        names = {path, *(path[: index + 1] for index, character in enumerate(path) if character == "/")}
        if not self.missed.keys().isdisjoint(names):
            return False
        return self.paths is None or any(path == each or path.startswith(each + "/") for each in self.paths)


def steps_in(entries: Iterable[Entry]) -> list[Step]:
    """In order of beginning, each as it was last recorded."""
    return list({entry.data["id"]: Step(**entry.data) for entry in entries if entry.kind == SNAPSHOTS_ENTRY}.values())
