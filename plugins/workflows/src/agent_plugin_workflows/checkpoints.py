"""Where the records of a thread are kept: in memory, in a database, or in a conversation's log."""

from __future__ import annotations

import json
import os
from collections.abc import Awaitable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from agent_core import Entry, Session, SessionInfo, StoreError, data_dir, in_thread, resolve

from . import CHECKPOINT_ENTRY

if TYPE_CHECKING:
    from agent_core.kit.sql import SharedDatabase, Sql
    from agent_core.kit.sqlite import Database

Rows = Sequence[tuple[int, str]]
_TABLE = """CREATE TABLE IF NOT EXISTS records (
    "user" TEXT, thread TEXT {}, position INTEGER, record TEXT NOT NULL, PRIMARY KEY ("user", thread, position))"""
_MIGRATIONS = [_TABLE.format("") + " WITHOUT ROWID"]
_SHARED_MIGRATIONS = [_TABLE.format('COLLATE "C"')]


class Checkpointer(Protocol):
    """Where a workflow saves its threads: an append-only list of JSON texts for each user and thread.

    Implement it to keep threads in a database of your own. The methods may be sync or async.
    """

    def append(self, user: str, thread: str, position: int, record: str) -> Awaitable[None] | None:
        """Save one record.

        Args:
            user: Whose thread it is.
            thread: The thread's id. Subgraphs and agent conversations use that id, a slash and a suffix.
            position: The record's place in the thread.
            record: JSON text, to be given back unchanged.

        Raises:
            StoreError: The position is taken, because another run has moved the thread on.
        """

    def load(self, user: str, thread: str) -> Rows | Awaitable[Rows]:
        """Return the `(position, record)` pairs of a user's thread in order, or none if it is unknown."""


def _overtaken(thread: str) -> StoreError:
    return StoreError(f"Another run has moved the thread {thread} on, so this one has stopped.")


class MemoryCheckpointer:
    """A `Checkpointer` whose threads last as long as this object."""

    def __init__(self) -> None:
        self._threads: dict[tuple[str, str], dict[int, str]] = {}

    def append(self, user: str, thread: str, position: int, record: str) -> None:
        """Keep `record` at `position` in a user's thread.

        Raises:
            StoreError: The position is taken, because another run has moved the thread on.
        """
        records = self._threads.setdefault((user, thread), {})
        if position in records:
            raise _overtaken(thread)
        records[position] = record

    def load(self, user: str, thread: str) -> Rows:
        """Return the `(position, record)` pairs of a user's thread in order, or none if it is unknown."""
        return sorted(self._threads.get((user, thread), {}).items())

    def delete(self, thread_id: str, *, user: str = "local") -> None:
        """Forget a thread of `user`, with its subgraphs and conversations. An unknown id is ignored."""
        for key in [key for key in self._threads if (key[0], key[1].partition("/")[0]) == (user, thread_id)]:
            del self._threads[key]


def _append(db: Sql, user: str, thread: str, position: int, record: str) -> None:
    insert = "INSERT INTO records VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING 1"
    if not db.rows(insert, (user, thread, position, record)):
        raise _overtaken(thread)


def _load(db: Sql, user: str, thread: str) -> Rows:
    select = 'SELECT position, record FROM records WHERE "user" = ? AND thread = ? ORDER BY position'
    return db.rows(select, (user, thread))


def _delete(db: Sql, user: str, thread: str) -> None:
    delete = 'DELETE FROM records WHERE "user" = ? AND (thread = ? OR thread > ? AND thread < ?)'
    db.rows(delete, (user, thread, f"{thread}/", f"{thread}0"))


class SqliteCheckpointer:
    """A `Checkpointer` on a SQLite file that any number of processes may share. It opens on first use.

    Args:
        path: The file; by default `workflows.db` in the user's data folder.

    Attributes:
        path: The file's absolute path.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = os.path.abspath(os.path.expanduser(path or data_dir() / "workflows.db"))

    @cached_property
    def _db(self) -> Database:
        from agent_core.kit.sqlite import open_database

        return open_database(self.path, _MIGRATIONS)

    def append(self, user: str, thread: str, position: int, record: str) -> None:
        """Save `record` at `position` in a user's thread.

        Raises:
            StoreError: The position is taken by another run, or the file cannot be written.
        """
        _append(self._db, user, thread, position, record)

    def load(self, user: str, thread: str) -> Rows:
        """Return the `(position, record)` pairs of a user's thread in order, or none if it is unknown."""
        return _load(self._db, user, thread)

    def delete(self, thread_id: str, *, user: str = "local") -> None:
        """Forget a thread of `user`, with its subgraphs and conversations. An unknown id is ignored."""
        _delete(self._db, user, thread_id)

    def close(self) -> None:
        """Close the file. The next use opens it again."""
        if db := vars(self).pop("_db", None):
            db.close()


class DatabaseCheckpointer:
    """A `Checkpointer` in a database that is open already, and that any number of machines may share.

    Args:
        database: A `Postgres`, an agent's `SharedDatabase` service, or a `kit.sqlite.Database`. It is not closed.
    """

    def __init__(self, database: SharedDatabase | Database) -> None:
        self._database = database

    @cached_property
    def db(self) -> Sql:
        """The database, which has the table `records` from the first use on."""
        if hasattr(self._database, "migrate"):
            self._database.migrate("workflows", _SHARED_MIGRATIONS)
        else:  # the file's version is its owner's
            self._database.rows(_MIGRATIONS[0])
        return self._database

    async def append(self, user: str, thread: str, position: int, record: str) -> None:
        """Save `record` at `position` in a user's thread.

        Raises:
            StoreError: The position is taken by another run, or the database cannot be used.
        """
        await in_thread(lambda: _append(self.db, user, thread, position, record))

    async def load(self, user: str, thread: str) -> Rows:
        """Return the `(position, record)` pairs of a user's thread in order, or none if it is unknown."""
        return await in_thread(lambda: _load(self.db, user, thread))

    def delete(self, thread_id: str, *, user: str = "local") -> None:
        """Forget a thread of `user`, with its subgraphs and conversations. An unknown id is ignored."""
        _delete(self.db, user, thread_id)


class LogCheckpointer:
    """Threads inside a conversation, so that they go wherever its store does. Made for one run."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._threads: dict[str, list[tuple[int, str]]] = {}
        for entry in session.entries(CHECKPOINT_ENTRY):
            self._keep(**entry.data)

    def _keep(self, thread: str, position: int, record: str) -> None:
        self._threads.setdefault(thread, []).append((position, record))

    async def append(self, user: str, thread: str, position: int, record: str) -> None:
        await self._session.append(CHECKPOINT_ENTRY, {"thread": thread, "position": position, "record": record})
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
