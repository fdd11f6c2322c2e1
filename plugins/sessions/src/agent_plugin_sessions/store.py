"""The `SessionStore` on SQLite. This module is on the path of every step; all else is in `catalog`."""

from __future__ import annotations

import asyncio
import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from agent_core import Conflict, Entry, SessionInfo, StoreError, Writer, data_dir, in_thread
from agent_core.kit.files import private_dir
from agent_core.kit.sql_store import SqlStore
from agent_core.kit.sqlite import Database, Locked, Migration, open_database

from .locks import lock

SEARCH_TABLE = "words"
_INDEX_BATCH = 200  # entries per transaction, so that running conversations never wait long for the lock
_LOCKED_SECONDS = 30
_BYTES_PER_CHECKPOINT = 4_000_000
_BYTES_PER_ENTRY = 12_000  # the pages that even the smallest one changes
T = TypeVar("T")
_Fence = tuple[str, Sequence[Any]]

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
_MATCHES = f"""SELECT s.id, e.number, min(w.rank) AS best FROM {SEARCH_TABLE} w
CROSS JOIN entries e ON e.number = w.rowid CROSS JOIN sessions s ON s.key = e.session
WHERE {SEARCH_TABLE} MATCH ? AND s.user = ? AND s.parent = '' AND s.updated IS NOT NULL
GROUP BY s.key ORDER BY best, s.updated DESC LIMIT ?"""


def _create_search_table(db: Database) -> None:
    from agent_core.kit.search import Index

    db.execute(Index(SEARCH_TABLE).schema)


_MIGRATIONS: Sequence[Migration] = (_SCHEMA, _create_search_table)


class SqliteStore(SqlStore):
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

    def __str__(self) -> str:
        return os.fspath(self.path)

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

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """Add `entry` to the conversation that `session` names, creating that if it is new.

        Raises:
            StoreError: The file cannot be written.
        """
        await self._append(session, entry, None)

    async def _append(self, session: SessionInfo, entry: Entry, fence: _Fence | None) -> None:
        row = self.entry_row(entry)
        self._unflushed += _BYTES_PER_ENTRY + len(row[-1])
        if self._unflushed > _BYTES_PER_CHECKPOINT:
            self._unflushed = 0
            await in_thread(self._flush)
        await self._when_unlocked(lambda db: _insert(db, session, entry, row, fence))

    async def open_writer(self, session: SessionInfo) -> Writer:
        """Win the sole right to write a conversation. The operating system takes it back if this process dies.

        Raises:
            Conflict: Another writer has it, in this process or another.
        """
        await self._when_unlocked(lambda db: None)
        unlock = self.lock(session.user, session.id)
        try:
            last = await self._when_unlocked(lambda db: self.last_id(db, session))
        except BaseException:
            unlock()
            raise
        return _Writer(self, session, last, unlock)

    async def open_fenced_writer(self, session: SessionInfo, fence: str, parameters: Sequence[Any]) -> Writer:
        """As in `SqlStore`. It takes no lock of the operating system, which a frozen process would keep."""
        last = await self._when_unlocked(lambda db: self.last_id(db, session))
        return _Writer(self, session, last, lambda: None, (fence, parameters))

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
                _insert(db, session, entry, self.entry_row(entry), None)

    def matches(self, user: str, query: str, limit: int) -> list[tuple[str, int]]:
        """As in `SqlStore`. Indexing waits for a search, so that steps do not pay for it."""
        from agent_core.kit.search import match_expression

        while self._index_more():
            pass
        return [row[:2] for row in self.db.rows(_MATCHES, (match_expression(query, every_word=True), user, limit))]

    def _index_more(self) -> bool:
        from agent_core.kit.search import Index

        with self.db.transaction() as db:
            rows = db.rows(
                """SELECT number, data FROM entries WHERE number > (SELECT up_to FROM indexed) AND kind = 'message'
                ORDER BY number LIMIT ?""",
                (_INDEX_BATCH,),
            )
            for number, data in rows:
                Index(SEARCH_TABLE).add(db, number, self.searchable(data))
            if rows:
                db.execute("UPDATE indexed SET up_to = ?", (rows[-1][0],))
        return len(rows) == _INDEX_BATCH

    def erase(self, keys: Sequence[int]) -> None:
        """As in `SqlStore`, and overwrite what they held."""
        from agent_core.kit.search import Index

        self.db.execute("PRAGMA secure_delete = ON")
        for key in keys:
            numbers = self.db.rows("SELECT number FROM entries WHERE session = ?", (key,))
            Index(SEARCH_TABLE).remove(self.db, (number for (number,) in numbers))
        super().erase(keys)
        # The highest numbers are used again, and what gets them must be indexed.
        self.db.execute("UPDATE indexed SET up_to = min(up_to, (SELECT coalesce(max(number), 0) FROM entries))")

    def close(self) -> None:
        """Close the file. The next use opens it again."""
        for db in filter(None, (self._prompt_db, self._db)):
            db.close()
        self._db = self._prompt_db = None


class _Writer:
    def __init__(
        self,
        store: SqliteStore,
        session: SessionInfo,
        last: str | None,
        unlock: Callable[[], None],
        fence: _Fence | None = None,
    ) -> None:
        self._store, self._session, self.last, self._fence = store, session, last, fence
        self._unlock: Callable[[], None] | None = unlock

    async def append(self, entry: Entry) -> None:
        if not self._unlock:
            raise Conflict.busy(self._session.id)
        await self._store._append(self._session, entry, self._fence)

    async def close(self) -> None:
        unlock, self._unlock = self._unlock, None
        if unlock:
            unlock()


def _insert(db: Database, session: SessionInfo, entry: Entry, row: tuple[Any, ...], fence: _Fence | None) -> None:
    row = (*row, session.user, session.id)
    with db.transaction():
        if fence and not db.rows(*fence):
            raise Conflict.busy(session.id)
        if not db.execute(_INSERT, row).rowcount:
            db.execute(
                "INSERT INTO sessions (user, id, project, parent) VALUES (?, ?, ?, ?)", SqlStore.session_row(session)
            )
            db.execute(_INSERT, row)
        if (title := SqlStore.title_from(entry)) is not None:
            db.execute(_TOUCH, (entry.time, title, session.user, session.id))
