"""What lets a plugin write its SQL once, for a private SQLite file and for a database that many machines share."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from typing import Any, Protocol

__all__ = ["SharedDatabase", "Sql"]


class Sql(Protocol):
    """A `kit.sqlite.Database` or a `SharedDatabase`. Its methods block, and any thread may call them.

    Placeholders are `?` or `?1`. Quote a column called `"user"`, which PostgreSQL otherwise takes for its own role.
    """

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run one statement and return all its rows. Raises `StoreError` if the database cannot be used."""

    def transaction(self) -> AbstractContextManager[Sql]:
        """Make this thread's statements all or nothing. An inner one joins the outer. Never await inside."""


class SharedDatabase(Sql, Protocol):
    """A service: the PostgreSQL database for all that outlives a process, if the user has named one.

    Get it with `agent.find_service(SharedDatabase)`, and call its blocking methods through `in_thread`.
    """

    def migrate(self, name: str, migrations: Sequence[str]) -> None:
        """Bring one plugin's tables up to date. Only the first call does any work.

        Args:
            name: The plugin's name.
            migrations: Every SQL script from an empty database. Only ever append: their number is the version.

        Raises:
            StoreError: The database cannot be used, or was written by a newer version.
        """

    def exclusively(self, *key: str) -> AbstractContextManager[Sql]:
        """A transaction that first waits for any other with the same key, to read and then write without a rival."""

    def notify(self, channel: str, text: str) -> None:
        """Send under 8,000 bytes to every process that listens. In a transaction, they go when it commits."""

    def listen(self, channel: str) -> AbstractAsyncContextManager[AsyncIterator[str]]:
        """Receive what is sent to `channel` from now on. It takes a connection, so open one for each process.

        After a lost connection it gives an empty text, since something may have been missed.
        """
