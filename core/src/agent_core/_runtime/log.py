"""The log: an append-only tree of entries, and the projection of its current branch into messages."""

from __future__ import annotations

import asyncio
import os
import random
import time
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from .._base.errors import AgentError, StoreError
from .._base.events import Pending
from .._base.messages import Message, ToolCall, Usage, to_json

SUMMARY_LEAD = "Summary of the conversation so far:\n\n"
_SUMMARISED_KINDS = ("message", "summary", "intent", "pause", "usage")


class SessionInfo(NamedTuple):
    id: str
    user: str
    project: str
    parent: str = ""  # the session that started this one as a child


class Entry(NamedTuple):
    """`data` is a `Message` for the kind "message", and JSON for every other kind."""

    id: str
    parent: str | None
    kind: str
    data: Any
    time: float

    def data_json(self) -> Any:
        return self.data.to_json() if self.kind == "message" else self.data

    @classmethod
    def from_json(cls, id: str, parent: str | None, kind: str, data: Any, time: float) -> Entry:
        return cls(id, parent, kind, Message.from_json(data) if kind == "message" else data, time)


class SessionStore(Protocol):
    """Keeps logs, apart for each user. The last entry of a log is the head of its current branch."""

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """Every entry in the order of appending; none for an unknown session."""

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """Return only once the entry is safe. The first one creates the session."""


class MemoryStore:
    """The default store: logs last as long as this object."""

    def __init__(self) -> None:
        self._logs: dict[tuple[str, str], list[Entry]] = {}
        self._children: dict[tuple[str, str], list[str]] = {}

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        return tuple(self._logs.get((user, session_id), ()))

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        if session.parent and (session.user, session.id) not in self._logs:
            self._children.setdefault((session.user, session.parent), []).append(session.id)
        self._logs.setdefault((session.user, session.id), []).append(entry)

    def discard(self, user: str, session_id: str) -> None:
        self._logs.pop((user, session_id), None)
        for child in self._children.pop((user, session_id), ()):
            self.discard(user, child)


def new_id() -> str:
    return os.urandom(8).hex()


def branch_of(entries: Sequence[Entry], head: str | None = None) -> list[Entry]:
    """The entries from the root to `head`, which is the last entry unless given."""
    wanted = head or (entries[-1].id if entries else None)
    branch = []
    for entry in reversed(entries):  # a parent always precedes its children
        if entry.id == wanted:
            branch.append(entry)
            wanted = entry.parent
    return branch[::-1]


class Log:
    """One session's log. Only what a request or a plugin can need stays in memory."""

    def __init__(self, store: SessionStore, info: SessionInfo) -> None:
        self.store, self.info = store, info
        self._lock = asyncio.Lock()
        self._random = random.Random()  # entry ids need no system call each
        self._show(())

    async def load(self) -> None:
        self._show(await self.tree())

    async def tree(self) -> Sequence[Entry]:
        """Every entry of every branch, summarised ones included, read from the store."""
        return await self.store.load(self.info.user, self.info.id)

    async def append(self, kind: str, data: Any) -> Entry:
        async with self._lock:
            entry = await self._save(self.head, kind, data if kind == "message" else to_json(data))
            self._count(entry)
            self._follow(entry)
            return entry

    async def move_to(self, entry_id: str | None) -> None:
        async with self._lock:
            entries = await self.tree()
            if entry_id is not None and all(entry.id != entry_id for entry in entries):
                raise AgentError(f"This conversation has no entry {entry_id}.")
            self._show([*entries, await self._save(entry_id, "move", {"from": self.head})])

    def unanswered(self) -> tuple[list[ToolCall], set[str], dict[str, Pending]]:
        """The last reply's calls that have no result, which of them had started, and which are paused."""
        since_reply: list[Entry] = []
        for entry in reversed(self.window):
            if entry.kind == "message" and entry.data.role == "assistant":
                break
            since_reply.append(entry)
        else:
            return [], set(), {}
        calls = {call.id: call for call in entry.data.calls}
        started: set[str] = set()
        paused: dict[str, Pending] = {}
        for _, _, kind, data, _ in reversed(since_reply):
            if kind == "message":
                calls.pop(data.call_id, None)
                paused.pop(data.call_id, None)
            elif kind == "intent":
                started.add(data["call_id"])
                paused.pop(data["call_id"], None)
            elif kind == "pause":
                started.discard(data["call_id"])
                effects = {name: tuple(data[name]) for name in ("asked", "approved")}
                paused[data["call_id"]] = Pending(**data | effects)
        return list(calls.values()), started, paused

    async def _save(self, parent: str | None, kind: str, data: Any) -> Entry:
        entry = Entry(f"{self._random.getrandbits(64):016x}", parent, kind, data, time.time())
        try:
            await self.store.append(self.info, entry)
        except StoreError:
            raise
        except Exception as error:
            raise StoreError(f"The conversation could not be saved, so the run has stopped: {error}") from error
        return entry

    def _show(self, entries: Sequence[Entry]) -> None:
        self.head: str | None = None
        self.window: list[Entry] = []  # the current branch, less what a summary stands for
        self.messages: list[Message] = []
        self.call_ids: set[str] = set()
        self.usage = Usage()
        for entry in entries:
            self._count(entry)
        for entry in branch_of(entries):
            self._follow(entry)

    def _count(self, entry: Entry) -> None:
        if entry.kind == "usage":
            self.usage += Usage(**entry.data)
        elif entry.kind == "message" and entry.data.usage:
            self.usage += entry.data.usage

    def _follow(self, entry: Entry) -> None:
        self.head = entry.id
        if entry.kind == "message":
            self._project(entry.data)
            self.call_ids.update(call.id for call in entry.data.calls)
        elif entry.kind == "summary":
            ids = [old.id for old in self.window]
            cut = ids.index(entry.data["keep_from"]) if entry.data.get("keep_from") in ids else len(ids)
            kept = [old for old in self.window[cut:] if old.kind != "summary"]
            self.window = [old for old in self.window[:cut] if old.kind not in _SUMMARISED_KINDS] + kept
            summary = Message("user", SUMMARY_LEAD + entry.data["text"], origin="summary")
            self.messages = [summary]
            for old in kept:
                if old.kind == "message":
                    self._project(old.data)
        self.window.append(entry)

    def _project(self, message: Message) -> None:
        """Parallel calls are stored as they finish, but the model sees their results in the order of the calls."""
        messages, first = self.messages, len(self.messages)
        while message.role == "tool" and first and messages[first - 1].role == "tool":
            first -= 1
        messages.append(message)
        if 0 < first < len(messages) - 1:
            order = {call.id: index for index, call in enumerate(messages[first - 1].calls)}
            messages[first:] = sorted(messages[first:], key=lambda result: order.get(result.call_id, len(order)))
