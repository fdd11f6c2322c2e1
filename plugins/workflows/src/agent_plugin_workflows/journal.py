"""One thread's records: checkpoints, each holding what changed since its parent, and notes on unfinished tasks."""

from __future__ import annotations

import json
import operator
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

from agent_core import ConfigError, Json, check_version, resolve

from .checkpoints import Checkpointer
from .codec import Codec, dumps
from .values import UNSET, Interrupt

FORMAT = 1
_ABSENT = object()


class Task(NamedTuple):
    id: str
    node: str
    held: bool = False  # by a breakpoint
    arg: Any = UNSET  # from a `Send`


class Checkpoint(NamedTuple):
    id: int
    parent: int | None
    step: int
    source: str
    time: float
    values: Json
    tasks: list[Task]
    joins: dict[str, list[str]]  # for each join that waits, the sources that have finished


class Journal:
    """With no checkpointer it encodes and keeps nothing but the current step."""

    def __init__(self, store: Checkpointer | None, codec: Codec, user: str, thread: str) -> None:
        self.store, self.codec, self.user, self.thread = store, codec, user, thread
        self.position = 0  # of the next record
        self._records: dict[int, Json] = {}
        self._notes: dict[str, Json] = {}  # by task, still encoded

    async def load(self) -> Checkpoint | None:
        """Read the thread, and return its newest checkpoint."""
        for position, text in await resolve(self.store.load(self.user, self.thread)) if self.store else ():
            record, self.position = json.loads(text), position + 1
            check_version(f"The thread {self.thread}", record["format"], FORMAT)
            if "task" in record:
                self._notes.setdefault(record["task"], {})[record["key"]] = record["value"]
            else:
                self._records[position] = record
        return self.checkpoint(max(self._records)) if self._records else None

    def was_loaded(self, checkpoint: Checkpoint) -> bool:
        """Whether an earlier run saved it."""
        return checkpoint.id in self._records

    def was_due(self, task: Task) -> bool:
        """Whether an earlier run planned it, and so went straight on to it."""
        record = self._records.get(int(task.id.partition(".")[0]))
        return record is not None and record["source"] != "edit"

    def checkpoint(self, wanted: int) -> Checkpoint:
        if wanted not in self._records:
            raise ConfigError(f"The thread {self.thread} has no checkpoint {wanted}. Its history lists them.")
        line = [wanted]
        while (parent := self._records[line[-1]]["parent"]) is not None:
            line.append(parent)
        values: Json = {}
        for position in reversed(line):
            self._replay(values, self._records[position])
        return self._restore(wanted, values)

    def checkpoints(self) -> Iterator[Checkpoint]:
        """All that `load` found, oldest first."""
        states: dict[int | None, Json] = {None: {}}
        for position, record in self._records.items():
            values = states[position] = dict(states[record["parent"]])
            values |= {name: values[name].copy() for name in record["grow"]}
            self._replay(values, record)
            yield self._restore(position, values)

    def _replay(self, values: Json, record: Json) -> None:
        values |= {name: self.codec.decode(value) for name, value in record["set"].items()}
        for name, more in record["grow"].items():
            (values[name].extend if type(more) is list else values[name].update)(self.codec.decode(more))

    def _restore(self, position: int, values: Json) -> Checkpoint:
        record = self._records[position]
        tasks = [Task(*self.codec.decode(task)) for task in record["tasks"]]
        head = (record[name] for name in ("parent", "step", "source", "time"))
        return Checkpoint._make((position, *head, values, tasks, record["joins"]))

    async def save(
        self,
        parent: Checkpoint | None,
        source: str,
        values: Json,
        tasks: list[Task],
        joins: dict[str, list[str]],
        replaced: set[str] | None = None,
    ) -> Checkpoint:
        """`replaced` names fields to store whole: a node wrote them, maybe after changing them in place."""
        step = parent.step + (source == "step") if parent and source != "input" else 0
        checkpoint = Checkpoint(
            self.position, parent.id if parent else None, step, source, time.time(), values, tasks, joins
        )
        if self.store:
            encode = self.codec.encode
            record: Json = {"parent": checkpoint.parent, "step": step, "source": source, "time": checkpoint.time}
            record |= {"set": {}, "grow": {}, "joins": joins}
            record["tasks"] = [encode(list(task[:3] if task.arg is UNSET else task)) for task in tasks]
            for name, new in values.items():
                old = parent.values.get(name, _ABSENT) if parent else _ABSENT
                if replaced and name in replaced:
                    record["set"][name] = encode(new)
                elif new is not old:
                    more = _growth(old, new)
                    record["set" if more is None else "grow"][name] = encode(new if more is None else more)
            await self._append(record)
        else:
            self.position += 1
        if source == "step":
            self._notes.clear()
        return checkpoint

    def has_notes(self, task: str) -> bool:
        return task in self._notes

    def read(self, task: str, key: str, default: Any = None) -> Any:
        if key not in self._notes.get(task, ()):
            return default
        value = self._notes[task][key]
        return self.codec.decode(value) if self.store else value

    async def note(self, task: str, key: str, value: Any) -> None:
        if self.store:
            value = self.codec.encode(value)
            await self._append({"task": task, "key": key, "value": value})
        self._notes.setdefault(task, {})[key] = value

    def interrupts(self, checkpoint: Checkpoint) -> tuple[Interrupt, ...]:
        """Those that have been raised and not answered."""
        return tuple(
            each
            for task in checkpoint.tasks
            for each in map(Interrupt._make, self.read(task.id, "waits", ()))
            if f"answer {each.id}" not in self._notes[task.id]
        )

    async def _append(self, record: Json) -> None:
        assert self.store
        record["format"] = FORMAT
        self.position += 1
        if (saving := self.store.append(self.user, self.thread, self.position - 1, dumps(record))) is not None:
            await saving


def _growth(old: Any, new: Any) -> Any:
    """What was added to a list or dict that otherwise holds the very same objects, or None."""
    if type(old) is type(new) is list and len(new) >= len(old) and all(map(operator.is_, old, new)):
        return new[len(old) :]
    if type(old) is type(new) is dict and old.keys() <= new.keys():
        return {key: item for key, item in new.items() if old.get(key, _ABSENT) is not item}
    return None
