"""What a conversation's log is made of, and where it is kept."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from .._base.messages import Message


class EntryKind(str):
    """A kind of log entry that one plugin owns. Return it from `register_entry_kinds`, and pass it to `append`.

    Nobody can then append that kind as plain text, so its owner may rely on the shape of what it reads.
    """


class SessionInfo(NamedTuple):
    """Whose log an entry belongs to.

    Attributes:
        id: The conversation's id, unique for its user.
        user: Stores keep each user's logs apart.
        project: The project's folder.
        parent: The id of the session that started this one as a child, if any.
    """

    id: str
    user: str
    project: str
    parent: str = ""


class Entry(NamedTuple):
    """One node of a log's tree.

    Attributes:
        id: Unique in its log.
        parent: The entry before it on its branch; None at the start.
        kind: "message", another of the core's kinds, or a plugin's.
        data: A `Message` for the kind "message", and JSON for every other kind.
        time: Seconds since the epoch.
    """

    id: str
    parent: str | None
    kind: str
    data: Any
    time: float

    def data_json(self) -> Any:
        """`data` as JSON, for a store to keep."""
        return self.data.to_json() if self.kind == "message" else self.data

    @classmethod
    def from_json(cls, id: str, parent: str | None, kind: str, data: Any, time: float) -> Entry:
        """The entry that a store kept, with `data` as `data_json` gave it."""
        return cls(id, parent, kind, Message.from_json(data) if kind == "message" else data, time)


class SessionStore(Protocol):
    """Keeps logs, apart for each user. The last entry of a log is the head of its current branch."""

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """Every entry in the order of appending; none for an unknown session."""

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """Return only once the entry is safe. The first one creates the session. An error stops the run."""


class MemoryStore:
    """The default `SessionStore`: logs last as long as this object."""

    def __init__(self) -> None:
        self._logs: dict[tuple[str, str], list[Entry]] = {}
        self._children: dict[tuple[str, str], list[str]] = {}

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """Every entry in the order of appending; none for an unknown session."""
        return tuple(self._logs.get((user, session_id), ()))

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """Keep the entry."""
        if session.parent and (session.user, session.id) not in self._logs:
            self._children.setdefault((session.user, session.parent), []).append(session.id)
        self._logs.setdefault((session.user, session.id), []).append(entry)

    def discard(self, user: str, session_id: str) -> None:
        """Forget a log, if there is one, and those of its children."""
        self._logs.pop((user, session_id), None)
        for child in self._children.pop((user, session_id), ()):
            self.discard(user, child)


def new_id() -> str:
    """Sixteen random hexadecimal digits."""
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
