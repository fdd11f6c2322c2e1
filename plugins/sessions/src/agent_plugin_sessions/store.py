"""The `SessionStore` on SQLite. This module is on the path of every step; all else is in `catalog`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Sequence

from agent_core import Entry, Message, SessionInfo, StoreError, data_dir, printable
from agent_core.kit.sqlite import Database, Migration, open_database

TITLE_LENGTH = 70
SEARCH_TABLE = "words"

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
    """A `SessionStore` on a SQLite file, which opens on first use.

    Any number of processes may share the file. Two that continue one conversation each grow their own branch.

    Args:
        path: The file; by default `sessions.db` in the user's data folder.

    Attributes:
        path: The file in use.
    """

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        self.path = path or data_dir() / "sessions.db"
        self._db: Database | None = None

    @property
    def db(self) -> Database:
        """The database, opened and migrated on first use. Raises `StoreError` if that fails."""
        if self._db is None:
            self._db = open_database(self.path, _MIGRATIONS)
        return self._db

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """Return the entries of all branches of a user's conversation, oldest first, or none if it is unknown.

        Raises:
            StoreError: The file cannot be read, or the conversation is damaged.
        """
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
        self.extend(session, (entry,))

    def extend(self, session: SessionInfo, entries: Iterable[Entry]) -> None:
        """Like `append` for several entries, but sync. It stores all of them or none.

        Raises:
            StoreError: The file cannot be written.
        """
        with self.db.transaction() as db:
            for entry in entries:
                data = _encode(entry.data_json())
                row = (entry.id, entry.parent, entry.kind, entry.time, data, session.user, session.id)
                if not db.execute(_INSERT, row).rowcount:
                    db.execute(
                        "INSERT INTO sessions (user, id, project, parent) VALUES (?, ?, ?, ?)",
                        (session.user, session.id, storable(session.project), session.parent),
                    )
                    db.execute(_INSERT, row)
                if entry.kind == "message" and _begins_or_ends_turn(message := entry.data):
                    title = title_of(message.text) if message.role == "user" and not message.origin else ""
                    db.execute(_TOUCH, (entry.time, title, session.user, session.id))

    def close(self) -> None:
        """Close the file. The next use opens it again."""
        if self._db is not None:
            self._db.close()
            self._db = None


def _begins_or_ends_turn(message: Message) -> bool:
    """The steps between them leave the listing's row and its indexes alone."""
    return message.role != "tool" and not message.calls
