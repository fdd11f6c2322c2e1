"""Where the records of a thread are kept: in memory, in SQLite, or in a conversation's log."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from agent_core import Entry, Session, SessionInfo, StoreError, data_dir, resolve

if TYPE_CHECKING:
    from agent_core.kit.sqlite import Database

Rows = Sequence[tuple[int, str]]
_MIGRATIONS = [
    "CREATE TABLE records (user TEXT, thread TEXT, position INTEGER, record TEXT NOT NULL,"
    " PRIMARY KEY (user, thread, position)) WITHOUT ROWID"
]


class Checkpointer(Protocol):
    """An append-only list of JSON texts for each user and thread. The methods may be sync or async."""

    def append(self, user: str, thread: str, position: int, record: str) -> Awaitable[None] | None:
        """Raise `StoreError` if the position is taken: another run has moved the thread on."""

    def load(self, user: str, thread: str) -> Rows | Awaitable[Rows]:
        """Positions and records, in order."""


def _overtaken(thread: str) -> StoreError:
    return StoreError(f"Another run has moved the thread {thread} on, so this one has stopped.")


class MemoryCheckpointer:
    """Threads last as long as this object."""

    def __init__(self) -> None:
        self._threads: dict[tuple[str, str], dict[int, str]] = {}

    def append(self, user: str, thread: str, position: int, record: str) -> None:
        records = self._threads.setdefault((user, thread), {})
        if position in records:
            raise _overtaken(thread)
        records[position] = record

    def load(self, user: str, thread: str) -> Rows:
        return sorted(self._threads.get((user, thread), {}).items())

    def delete(self, thread_id: str, *, user: str = "local") -> None:
        """Forget a thread, with its subgraphs and conversations."""
        for key in [key for key in self._threads if (key[0], key[1].partition("/")[0]) == (user, thread_id)]:
            del self._threads[key]


class SqliteCheckpointer:
    """Threads in a file that any number of processes may share. It opens on first use."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = os.path.abspath(os.path.expanduser(path or data_dir() / "workflows.db"))

    @cached_property
    def _db(self) -> Database:
        from agent_core.kit.sqlite import open_database

        return open_database(self.path, _MIGRATIONS)

    def append(self, user: str, thread: str, position: int, record: str) -> None:
        insert = "INSERT OR IGNORE INTO records VALUES (?, ?, ?, ?) RETURNING 1"
        if not self._db.rows(insert, (user, thread, position, record)):
            raise _overtaken(thread)

    def load(self, user: str, thread: str) -> Rows:
        select = "SELECT position, record FROM records WHERE user = ? AND thread = ? ORDER BY position"
        return self._db.rows(select, (user, thread))

    def delete(self, thread_id: str, *, user: str = "local") -> None:
        """Forget a thread, with its subgraphs and conversations."""
        delete = "DELETE FROM records WHERE user = ?1 AND (thread = ?2 OR thread > ?2 || '/' AND thread < ?2 || '0')"
        self._db.rows(delete, (user, thread_id))

    def close(self) -> None:
        if db := vars(self).pop("_db", None):
            db.close()


class LogCheckpointer:
    """Threads inside a conversation, so that they go wherever its store does. Made for one run."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._threads: dict[str, list[tuple[int, str]]] = {}
        for entry in session.entries("checkpoint"):
            self._keep(**entry.data)

    def _keep(self, thread: str, position: int, record: str) -> None:
        self._threads.setdefault(thread, []).append((position, record))

    async def append(self, user: str, thread: str, position: int, record: str) -> None:
        await self._session.append("checkpoint", {"thread": thread, "position": position, "record": record})
        self._keep(thread, position, record)

    def load(self, user: str, thread: str) -> Rows:
        return self._threads.get(thread, [])


class ThreadStore:
    """The reverse: the conversations of a thread's agent nodes, kept by its checkpointer."""

    def __init__(self, checkpointer: Checkpointer, thread: str) -> None:
        self._checkpointer, self._thread = checkpointer, thread
        self._lengths: dict[str, int] = {}

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        rows = await resolve(self._checkpointer.load(user, f"{self._thread}/@{session_id}"))
        self._lengths[session_id] = len(rows)
        return [Entry.from_json(*json.loads(record)) for _, record in rows]

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        position = self._lengths.get(session.id, 0)
        record = json.dumps(entry._replace(data=entry.data_json()))
        await resolve(self._checkpointer.append(session.user, f"{self._thread}/@{session.id}", position, record))
        self._lengths[session.id] = position + 1
