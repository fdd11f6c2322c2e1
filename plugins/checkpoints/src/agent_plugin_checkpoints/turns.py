"""A conversation's turns. A turn is a whole run, with the messages that steered it."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from agent_core import Entry, Json

from . import SNAPSHOTS_ENTRY, _is_prompt


def turn_starts(branch: Sequence[Entry]) -> list[int]:
    """The position of each turn's prompt. Our entries say where their run began, and whether with a prompt."""
    positions = {entry.id: position for position, entry in enumerate(branch)}
    starts: list[int] = []
    for position, entry in enumerate(branch):
        if _is_prompt(entry):
            starts.append(position)
        elif entry.kind == SNAPSHOTS_ENTRY and (run := entry.data.get("run")):
            began = positions.get(run["after"], position) if run["after"] else -1
            earlier = sum(start <= began for start in starts)
            del starts[max(1, earlier + run["prompted"]) :]
    return starts


def records_by_turn(branch: Sequence[Entry], start: int = 0) -> list[list[Json]]:
    """What the log says of each step from `start` on: in order of beginning, each as it was last recorded."""
    bounds = [start, *(each for each in turn_starts(branch) if each > start), len(branch)]
    turns = (branch[first:last] for first, last in itertools.pairwise(bounds))
    records = ([entry.data for entry in turn if entry.kind == SNAPSHOTS_ENTRY] for turn in turns)
    return [list({each["id"]: each for each in turn if "id" in each}.values()) for turn in records]
