"""The `SessionStore` on SQLite. This module is on the path of every step; all else is in `catalog`."""

from __future__ import annotations

import asyncio
import contextlib
import json
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from agent_core import Conflict, Entry, Message, SessionInfo, StoreError, Writer, data_dir, in_thread, printable
from agent_core.kit.files import private_dir
from agent_core.kit.sqlite import Database, Locked, Migration, open_database

from .locks import lock

TITLE_LENGTH = 70
SEARCH_TABLE = "words"
_LOCKED_SECONDS = 30
_BYTES_PER_CHECKPOINT = 4_000_000
_BYTES_PER_ENTRY = 12_000  # the pages that even the smallest one changes
T = TypeVar("T")

_SCHEMA = """
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    user TEXT NOT NULL,
    id TEXT NOT NULL,
    project TEXT NOT NULL,
    parent TEXT NOT NULL,
    title TEXT NOT NULL DEFAULT '',
    updated REAL,
    UNIQUE (user, id)
);
CREATE INDEX recent ON sessions (user, parent, updated);
CREATE INDEX recent_in_project ON sessions (user, parent, project, updated);
CREATE TABLE entries (
    number INTEGER PRIMARY KEY,
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    id TEXT NOT NULL,
    parent TEXT,
    kind TEXT NOT NULL,
    time REAL NOT NULL,
    data TEXT NOT NULL
);
CREATE INDEX entries_of_session ON entries (session);
CREATE TABLE indexed (up_to INTEGER NOT NULL);
INSERT INTO indexed VALUES (0);
"""
_INSERT = """INSERT INTO entries (session, id, parent, kind, time, data)
SELECT key, ?, ?, ?, ?, ? FROM sessions WHERE user = ? AND id = ?"""
_TOUCH = "UPDATE sessions SET updated = ?, title = iif(title = '', ?, title) WHERE user = ? AND id = ?"
_LOAD = """SELECT e.id, e.parent, e.kind, e.data, e.time FROM sessions s JOIN entries e ON e.session = s.key
WHERE s.user = ? AND s.id = ? ORDER BY e.number"""
_LAST = """SELECT e.id FROM sessions s JOIN entries e ON e.session = s.key
WHERE s.user = ? AND s.id = ? ORDER BY e.number DESC LIMIT 1"""

# The standard encoder keeps lone surrogates and huge integers, which models and file names do produce.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def _create_search_table(db: Database) -> None:
    from agent_core.kit.search import Index

    db.execute(Index(SEARCH_TABLE).schema)


_MIGRATIONS: Sequence[Migration] = (_SCHEMA, _create_search_table)


def storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def title_of(text: str) -> str:
    line = " ".join(printable(storable(text.lstrip()[: 10 * TITLE_LENGTH])).split())
    return line if len(line) <= TITLE_LENGTH else line[: TITLE_LENGTH - 1].rstrip() + "…"


class SqliteStore:
    """An `ExclusiveStore` on a SQLite file, which opens on first use.

    Any number of processes may share the file. Its async methods never hold up the event loop.

    Args:
        path: The file; by default `sessions.db` in the user's data folder.

    Attributes:
        path: The file in use.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = path or data_dir() / "sessions.db"
        self._db: Database | None = None
        self._prompt_db: Database | None = None  # for the event loop: it waits for no lock, and flushes nothing
        self._opening = threading.Lock()
        self._locks = ""
        self._unflushed = 0

    @property
    def db(self) -> Database:
        """The database, opened and migrated on first use. Raises `StoreError` if that fails."""
        if self._db is None:
            db = open_database(self.path, _MIGRATIONS)
            self._locks = os.path.realpath(self.path) + "-writers"
            self._db = self._db or db  # another thread may have been quicker
            if self._db is not db:
                db.close()
        return self._db

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """Return the entries of all branches of a user's conversation, oldest first, or none if it is unknown.

        Raises:
            StoreError: The file cannot be read, or the conversation is damaged.
        """
        return await in_thread(self._load, user, session_id)

    def _load(self, user: str, session_id: str) -> Sequence[Entry]:
        rows = self.db.rows(_LOAD, (user, session_id))
        try:
            return [Entry.from_json(id, parent, kind, json.loads(data), time) for id, parent, kind, data, time in rows]
        except (ValueError, TypeError) as error:
            raise StoreError(
                f"The conversation {session_id} in {self.path} is damaged ({error}). Start a new one."
            ) from error

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """Add `entry` to the conversation that `session` names, creating that if it is new.

        Raises:
            StoreError: The file cannot be written.
        """
        data = _encode(entry.data_json())
        self._unflushed += _BYTES_PER_ENTRY + len(data)
        if self._unflushed > _BYTES_PER_CHECKPOINT:
            self._unflushed = 0
            await in_thread(self._flush)
        await self._when_unlocked(lambda db: _insert(db, session, entry, data))

    async def open_writer(self, session: SessionInfo) -> Writer:
        """Win the sole right to write a conversation. The operating system takes it back if this process dies.

        Raises:
            Conflict: Another writer has it, in this process or another.
        """
        await self._when_unlocked(lambda db: None)
        unlock = self.lock(session.user, session.id)
        try:
            rows = await self._when_unlocked(lambda db: db.rows(_LAST, (session.user, session.id)))
        except BaseException:
            unlock()
            raise
        return _Writer(self, session, rows[0][0] if rows else None, unlock)

    def lock(self, user: str, session_id: str) -> Callable[[], None]:
        """Keep writers from a conversation until the function that is returned is called. Raises `Conflict`."""
        if self.db.path == ":memory:":
            return lock(str(private_dir(data_dir()) / "memory-writers"), f"{os.getpid()} {id(self)} {user}", session_id)
        return lock(self._locks, user, session_id)

    async def _when_unlocked(self, work: Callable[[Database], T]) -> T:
        """Brief work costs less here than in a thread, and a cancel leaves no doubt whether it was done."""
        if self._prompt_db is None:
            await in_thread(self._open_prompt_db)
        deadline, pause = time.monotonic() + _LOCKED_SECONDS, 0.001
        while True:
            try:
                return work(self._prompt_db or self._open_prompt_db())
            except Locked:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(pause)
            pause = min(2 * pause, 0.05)

    def _open_prompt_db(self) -> Database:
        with self._opening:
            if self._prompt_db is None:
                db = self.db if self.db.path == ":memory:" else open_database(self.path, _MIGRATIONS)
                db.never_wait()
                db.execute("PRAGMA wal_autocheckpoint = 0")
                self._prompt_db = db
            return self._prompt_db

    def _flush(self) -> None:
        with contextlib.suppress(StoreError):  # the entries are safe, and the next flush makes up for this one
            self.db.rows("PRAGMA wal_checkpoint(PASSIVE)")

    def extend(self, session: SessionInfo, entries: Iterable[Entry]) -> None:
        """Like `append` for several entries, but sync. It stores all of them or none.

        Raises:
            StoreError: The file cannot be written.
        """
        with self.db.transaction() as db:
            for entry in entries:
                _insert(db, session, entry, _encode(entry.data_json()))

    def close(self) -> None:
        """Close the file. The next use opens it again."""
        for db in filter(None, (self._prompt_db, self._db)):
            db.close()
        self._db = self._prompt_db = None


class _Writer:
    def __init__(self, store: SqliteStore, session: SessionInfo, last: str | None, unlock: Callable[[], None]) -> None:
        self._store, self._session, self.last = store, session, last
        self._unlock: Callable[[], None] | None = unlock

    async def append(self, entry: Entry) -> None:
        if not self._unlock:
            raise Conflict.busy(self._session.id)
        await self._store.append(self._session, entry)

    async def close(self) -> None:
        unlock, self._unlock = self._unlock, None
        if unlock:
            unlock()


def _insert(db: Database, session: SessionInfo, entry: Entry, data: str) -> None:
    row = (entry.id, entry.parent, entry.kind, entry.time, data, session.user, session.id)
    with db.transaction():
        if not db.execute(_INSERT, row).rowcount:
            db.execute(
                "INSERT INTO sessions (user, id, project, parent) VALUES (?, ?, ?, ?)",
                (session.user, session.id, storable(session.project), session.parent),
            )
            db.execute(_INSERT, row)
        if entry.kind == "message" and _begins_or_ends_turn(message := entry.data):
            title = title_of(message.text) if message.role == "user" and not message.origin else ""
            db.execute(_TOUCH, (entry.time, title, session.user, session.id))


def _begins_or_ends_turn(message: Message) -> bool:
    """The steps between them leave the listing's row and its indexes alone."""
    return message.role != "tool" and not message.calls
