"""Conversations in PostgreSQL."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from agent_core import Conflict, Entry, SessionInfo, Writer
from agent_core.kit.sql_store import SqlStore

from . import leases
from .database import Postgres

_INDEX_BATCH = 200
_LONGEST_TERM, _MOST_TERMS = 100, 20_000  # a tsvector has limits on both
_MIGRATIONS = [
    f"""
    CREATE TABLE sessions (
        key BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "user" TEXT NOT NULL, id TEXT COLLATE "C" NOT NULL,
        project TEXT NOT NULL, parent TEXT COLLATE "C" NOT NULL, title TEXT NOT NULL DEFAULT '', updated FLOAT8,
        UNIQUE ("user", id)
    );
    CREATE INDEX sessions_recent ON sessions ("user", parent, updated);
    CREATE INDEX sessions_recent_in_project ON sessions ("user", parent, project, updated);
    CREATE TABLE entries (
        number BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        session BIGINT NOT NULL REFERENCES sessions ON DELETE CASCADE,
        id TEXT NOT NULL, parent TEXT, kind TEXT NOT NULL, time FLOAT8 NOT NULL, data TEXT NOT NULL, terms TSVECTOR,
        UNIQUE (session, id)
    );
    CREATE INDEX entries_in_order ON entries (session, number);
    CREATE INDEX entries_unindexed ON entries (session) WHERE terms IS NULL AND kind = 'message';
    CREATE INDEX entries_by_terms ON entries USING gin (terms) WHERE terms IS NOT NULL;
    CREATE FUNCTION stem(term TEXT) RETURNS TEXT LANGUAGE sql IMMUTABLE
        AS $$ SELECT coalesce((ts_lexize('english_stem', term))[1], term) $$;
    {leases.TABLE}
    """
]
# One statement, so that a process which freezes holds no lock, and a repeated one changes nothing.
_APPEND = """WITH allowed AS (SELECT 1 WHERE {}),
listed AS (
    INSERT INTO sessions AS s ("user", id, project, parent, title, updated) SELECT ?, ?, ?, ?, ?, ?::float8 FROM allowed
    ON CONFLICT ("user", id) DO UPDATE
    SET updated = coalesce(excluded.updated, s.updated), title = coalesce(nullif(s.title, ''), excluded.title)
    RETURNING key),
added AS (
    INSERT INTO entries (session, id, parent, kind, time, data) SELECT key, ?, ?, ?, ?, ? FROM listed
    ON CONFLICT (session, id) DO NOTHING)
SELECT 1 FROM allowed"""
# The lock makes a takeover wait for this append, so the next writer reads all that this one got in.
_STILL_HELD = "EXISTS (SELECT 1 FROM writers WHERE token = ? FOR SHARE)"
_SEARCHED = """FROM entries e JOIN sessions s ON s.key = e.session
WHERE s."user" = ? AND s.parent = '' AND s.updated IS NOT NULL"""
_INDEX = """UPDATE entries SET terms = array_to_tsvector(ARRAY(SELECT stem(t) FROM unnest(?::text[]) t))
WHERE number = ?"""
_QUERY = "SELECT string_agg(quote_literal(stem(t)), ' & ') FROM unnest(?::text[]) t"
# All hits have every word, so the best is the one that says least besides.
_MATCHES = f"""SELECT id, number FROM (
    SELECT DISTINCT ON (s.key) s.id, e.number, length(e.terms) AS size, s.updated {_SEARCHED} AND e.terms @@ ?::tsquery
    ORDER BY s.key, size) best
ORDER BY size, updated DESC LIMIT ?"""


class PostgresStore(SqlStore):
    """An `ExclusiveStore` that any number of machines may share. It connects on first use.

    It waits out a restart of the server. Its async methods never hold up the event loop.

    Args:
        database: A URL, or a `Postgres` whose connections it shares.
        lease: After how many seconds a writer that is frozen or cut off loses its conversation. One that is killed
            loses it at once.
    """

    def __init__(self, database: str | Postgres, *, lease: float = 30.0) -> None:
        self._db = Postgres(database) if isinstance(database, str) else database
        self._leases = leases.Leases(self._db, lease)

    def __str__(self) -> str:
        return str(self._db)

    @property
    def db(self) -> Postgres:
        """The database, migrated on first use. Raises `StoreError` if that fails."""
        self._db.migrate("sessions", _MIGRATIONS)
        return self._db

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """As in `SqlStore`."""
        return await self._db.repeatably(self.read, user, session_id)

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """As in `SqlStore`."""
        await self._db.repeatably(self._insert, session, entry)

    def extend(self, session: SessionInfo, entries: Iterable[Entry]) -> None:
        """As in `SqlStore`."""
        with self.db.transaction():
            for entry in entries:
                self._insert(session, entry)

    def _insert(self, session: SessionInfo, entry: Entry, condition: str = "true", values: Sequence[Any] = ()) -> None:
        title = self.title_from(entry)
        listed = (*self.session_row(session), title or "", None if title is None else entry.time)
        if not self.db.rows(_APPEND.format(condition), (*values, *listed, *self.entry_row(entry))):
            raise Conflict(f"Another writer has taken over the conversation {session.id}, so this turn has stopped.")

    async def open_writer(self, session: SessionInfo) -> Writer:
        """Win the sole right to write a conversation. Raises `Conflict` if another writer has it, on any machine."""
        return await self.open_fenced_writer(session, "", ())

    async def open_fenced_writer(self, session: SessionInfo, fence: str, parameters: Sequence[Any]) -> Writer:
        """As in `SqlStore`. It displaces another fenced writer, and gets `Conflict` from an ordinary one."""

        def take(token: str) -> str | None:
            db = self.db
            self._leases.take(session.user, session.id, token, fence, parameters)
            return self.last_id(db, session)

        with self._leases.new_token() as token:
            last = await self._db.repeatably(take, token)
        condition = f"EXISTS ({fence} FOR SHARE) AND {_STILL_HELD}" if fence else _STILL_HELD
        return _Writer(self, session, last, token, condition, (*parameters, token))

    def lock(self, user: str, session_id: str) -> Callable[[], None]:
        """As in `SqlStore`."""
        self._db.migrate("sessions", _MIGRATIONS)
        with self._leases.new_token() as token:
            self._leases.take(user, session_id, token)
        return lambda: self._leases.release(token)

    def matches(self, user: str, query: str, limit: int) -> list[tuple[str, int]]:
        """As in `SqlStore`. Indexing waits for that user's search, so that steps do not pay for it."""
        from agent_core.kit.search import indexed_terms, required_terms

        unindexed = f"SELECT number, data {_SEARCHED} AND terms IS NULL AND kind = 'message' ORDER BY number LIMIT ?"
        while rows := self.db.rows(unindexed, (user, _INDEX_BATCH)):
            with self.db.exclusively("index", user) as db:
                for number, data in rows:
                    db.rows(_INDEX, (_fitted(indexed_terms(self.searchable(data))), number))
        ((expression,),) = self.db.rows(_QUERY, (_fitted(required_terms(query)),))
        return self.db.rows(_MATCHES, (user, expression, limit))

    def close(self) -> None:
        """Close the connections. The next use opens them again."""
        self._leases.close()
        self._db.close()


class _Writer:
    def __init__(
        self,
        store: PostgresStore,
        session: SessionInfo,
        last: str | None,
        token: str,
        condition: str,
        values: Sequence[Any],
    ) -> None:
        self._store, self._session, self.last = store, session, last
        self._token, self._condition, self._values = token, condition, values
        self._is_closed = False

    async def append(self, entry: Entry) -> None:
        if self._is_closed:
            raise Conflict.busy(self._session.id)
        await self._store._db.repeatably(self._store._insert, self._session, entry, self._condition, self._values)

    async def close(self) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._store._leases.give_up(self._token)
            await self._store._db.repeatably(self._store._leases.release, self._token)


def _fitted(terms: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(term[:_LONGEST_TERM] for term in terms))[:_MOST_TERMS]
