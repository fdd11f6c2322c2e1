"""What stores of conversations on SQL databases have in common, and what listing and searching need of them."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from .._base.awaiting import in_thread
from .._base.errors import StoreError
from .._base.text import printable
from .._contracts.log import Entry, SessionInfo, Writer
from .sql import Sql

__all__ = ["SqlStore", "storable", "title_of"]

_TITLE_LENGTH = 70
_INDEXED_CHARACTERS = 200_000
_OF_SESSION = 'FROM sessions s JOIN entries e ON e.session = s.key WHERE s."user" = ? AND s.id = ? ORDER BY e.number'
_LOAD = f"SELECT e.id, e.parent, e.kind, e.data, e.time {_OF_SESSION}"
_LAST = f"SELECT e.id {_OF_SESSION} DESC LIMIT 1"

# The standard encoder keeps lone surrogates and huge integers, which models and file names do produce.
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def storable(text: str) -> str:
    """The text with each lone surrogate, which no database takes, spelt out."""
    return text.encode(errors="backslashreplace").decode()


def title_of(text: str) -> str:
    """The start of the text, as one printable line of at most 70 characters."""
    line = " ".join(printable(storable(text.lstrip()[: 10 * _TITLE_LENGTH])).split())
    return line if len(line) <= _TITLE_LENGTH else line[: _TITLE_LENGTH - 1].rstrip() + "…"


class SqlStore(ABC):
    """An `ExclusiveStore` in the tables `sessions` and `entries`, which can be listed, searched and deleted.

    Its sync methods block. Any that reads or writes raises `StoreError` if the database cannot be used.
    """

    @property
    @abstractmethod
    def db(self) -> Sql:
        """The database, opened and migrated on first use."""

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        """Return the entries of all branches of a user's conversation, oldest first, or none if it is unknown.

        Raises:
            StoreError: The database cannot be read, or the conversation is damaged.
        """
        return await in_thread(self.read, user, session_id)

    def read(self, user: str, session_id: str) -> Sequence[Entry]:
        """Like `load`, but sync."""
        rows = self.db.rows(_LOAD, (user, session_id))
        try:
            return [Entry.from_json(id, parent, kind, json.loads(data), time) for id, parent, kind, data, time in rows]
        except (ValueError, TypeError) as error:
            raise StoreError(
                f"The conversation {session_id} in {self} is damaged ({error}). Start a new one."
            ) from error

    @abstractmethod
    async def append(self, session: SessionInfo, entry: Entry) -> None:
        """Add `entry` to the conversation that `session` names, creating that if it is new."""

    @abstractmethod
    async def open_writer(self, session: SessionInfo) -> Writer:
        """Win the sole right to write a conversation. Raises `Conflict` if another writer has it."""

    @abstractmethod
    async def open_fenced_writer(self, session: SessionInfo, fence: str, parameters: Sequence[Any]) -> Writer:
        """Like `open_writer`, for a caller that elects its own writer, so that a frozen one holds nobody up.

        Args:
            session: The conversation.
            fence: A SELECT from one table of this database, with `?` placeholders. The writer can append only while
                that gives a row, and a change of the row waits for an append that is under way.
            parameters: The values of the placeholders.
        """

    @abstractmethod
    def extend(self, session: SessionInfo, entries: Iterable[Entry]) -> None:
        """Like `append` for several entries, but sync. It stores all of them or none."""

    @abstractmethod
    def lock(self, user: str, session_id: str) -> Callable[[], None]:
        """Keep writers from a conversation until the function that is returned is called. Raises `Conflict`."""

    @abstractmethod
    def matches(self, user: str, query: str, limit: int) -> list[tuple[str, int]]:
        """The ids of listed conversations with every word of `query`, best first, each with its best entry's number."""

    def erase(self, keys: Sequence[int]) -> None:
        """Delete those rows of `sessions` with their entries, inside the caller's transaction."""
        for key in keys:
            self.db.rows("DELETE FROM sessions WHERE key = ?", (key,))

    @abstractmethod
    def close(self) -> None:
        """Let go of the database. The next use opens it again."""

    @staticmethod
    def session_row(session: SessionInfo) -> tuple[str, str, str, str]:
        """The values of `user`, `id`, `project` and `parent`."""
        return session.user, session.id, storable(session.project), session.parent

    @staticmethod
    def entry_row(entry: Entry) -> tuple[str, str | None, str, float, str]:
        """The values of `id`, `parent`, `kind`, `time` and `data`. The last is JSON in ASCII."""
        return entry.id, entry.parent, entry.kind, entry.time, _encode(entry.data_json())

    @staticmethod
    def title_from(entry: Entry) -> str | None:
        """What an entry offers as a title, perhaps nothing. None if it is a step, which leaves the listing alone."""
        if entry.kind != "message" or (message := entry.data).role == "tool" or message.calls:
            return None
        if message.role != "user" or message.origin:
            return ""
        said, _, quoted = message.text.partition('<file path="')
        return title_of(said) or title_of(quoted.partition('"')[0])

    @staticmethod
    def searchable(data: str) -> str:
        """The text by which a search finds the message that is stored as `data`."""
        message = json.loads(data)
        arguments = [str(value) for call in message.get("calls", ()) for value in call["arguments"].values()]
        return storable(" ".join([message.get("text", ""), *arguments])[:_INDEXED_CHARACTERS])

    @staticmethod
    def last_id(db: Sql, session: SessionInfo) -> str | None:
        """The id of a conversation's last entry, if it has any."""
        rows = db.rows(_LAST, (session.user, session.id))
        return rows[0][0] if rows else None
