"""Who may write each conversation: a row of `writers`, which lapses when its process dies or falls silent.

A process keeps one connection that holds an advisory lock and renews its rows. If it is killed, the lock goes at once.
If it freezes or its machine vanishes, the rows grow old. Every append checks the row, so a wrong verdict of death stops
a turn but never lets two write.
"""

from __future__ import annotations

import contextlib
import secrets
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import psycopg
from agent_core import Conflict, StoreError, new_id

from .database import Connection, Postgres

TABLE = """CREATE TABLE writers (
    "user" TEXT NOT NULL, id TEXT NOT NULL, token TEXT NOT NULL UNIQUE, process BIGINT NOT NULL,
    fenced BOOLEAN NOT NULL, renewed TIMESTAMPTZ NOT NULL, expires TIMESTAMPTZ NOT NULL, PRIMARY KEY ("user", id)
);"""
# A restart of the server frees every lock, so those who held one get a whole lease in which to come back.
_LAPSED = """greatest(w.renewed, pg_postmaster_start_time()) + (w.expires - w.renewed) < now()
OR w.renewed > pg_postmaster_start_time() AND pg_try_advisory_xact_lock_shared(w.process)"""
_TAKE = f"""INSERT INTO writers AS w SELECT ?, ?, ?, ?, ?, now(), now() + make_interval(secs => ?) WHERE EXISTS ({{}})
ON CONFLICT ("user", id) DO UPDATE SET (token, process, fenced, renewed, expires) =
    (excluded.token, excluded.process, excluded.fenced, excluded.renewed, excluded.expires)
WHERE w.token = excluded.token OR w.fenced AND excluded.fenced OR {_LAPSED} RETURNING 1"""
_RENEW = """UPDATE writers SET renewed = now(), expires = now() + (expires - renewed) WHERE token IN
(SELECT token FROM writers WHERE token = ANY($1) FOR UPDATE SKIP LOCKED)"""


class Leases:
    def __init__(self, db: Postgres, seconds: float) -> None:
        self._db, self._seconds = db, seconds
        self._held: set[str] = set()
        self._unreleased: set[str] = set()  # given up while the server was away
        self._guard = threading.Lock()
        self._process = 0
        self._beating: threading.Thread | None = None
        self._stop = threading.Event()
        self._connection: Connection | None = None

    @contextlib.contextmanager
    def new_token(self) -> Iterator[str]:
        """For a block that tries to `take` a lease, and may fail without knowing whether it did."""
        self._held.add(token := new_id())
        try:
            yield token
        except BaseException as error:
            self._held.discard(token)
            if not isinstance(error, Conflict):
                self._unreleased.add(token)
            raise

    def take(self, user: str, session_id: str, token: str, fence: str = "", parameters: Sequence[Any] = ()) -> None:
        """Safe to repeat with the same token."""
        row = (user, session_id, token, self._living_process(), bool(fence), self._seconds)
        if not self._db.rows(_TAKE.format(f"{fence} FOR SHARE" if fence else "SELECT 1"), (*row, *parameters)):
            raise Conflict.busy(session_id)

    def give_up(self, token: str) -> None:
        """Without blocking. Unless `release` gets through, a later beat ends the lease."""
        self._held.discard(token)
        self._unreleased.add(token)

    def release(self, token: str) -> None:
        self.give_up(token)
        with contextlib.suppress(StoreError):
            self._db.rows("DELETE FROM writers WHERE token = ?", (token,))
            self._unreleased.discard(token)

    def _living_process(self) -> int:
        """A lease must never be granted in the name of a lock that has been lost."""
        with self._guard:
            if not (self._beating and self._beating.is_alive()):
                self._process, self._connection, self._stop = secrets.randbits(63), None, threading.Event()
                self._beating = threading.Thread(target=self._beat, args=(self._stop,), daemon=True)
                self._beating.start()
            self._hold_lock()
            return self._process

    def _hold_lock(self) -> Connection:
        if self._connection:
            try:
                # No round trip. Of a connection that the server has ended, the first read gets its reason.
                self._connection.pgconn.consume_input()
                self._connection.pgconn.consume_input()
                return self._connection
            except psycopg.Error:
                self._disconnect()
        connection = self._db.connect()
        with self._db.explained():
            # The server may not have noticed yet that the last connection is lost.
            if not connection.execute("SELECT 1 WHERE pg_try_advisory_lock($1)", (self._process,)).fetchone():
                old, self._process = self._process, secrets.randbits(63)
                connection.execute("SELECT pg_advisory_lock($1)", (self._process,))
                connection.execute("UPDATE writers SET process = $1 WHERE process = $2", (self._process, old))
        self._connection = connection
        return connection

    def _beat(self, stop: threading.Event) -> None:
        while not stop.wait(min(self._seconds / 5, 1.0)):
            with self._guard, contextlib.suppress(StoreError, psycopg.Error):
                if not stop.is_set() and (self._held or self._unreleased):
                    self._renew(self._hold_lock())

    def _renew(self, connection: Connection) -> None:
        connection.execute(_RENEW, (list(self._held),))
        if unreleased := list(self._unreleased):
            connection.execute("DELETE FROM writers WHERE token = ANY($1)", (unreleased,))
            self._unreleased.difference_update(unreleased)

    def _disconnect(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def close(self) -> None:
        self._stop.set()
        with self._guard:
            self._beating = None
            self._disconnect()
