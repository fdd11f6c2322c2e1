"""Conversations and checkpoints in the job database."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Sequence

import sqlalchemy as sa
from agent_core import Entry, Json, SessionInfo, StoreError

from .database import Database, checkpoints, entries

_LOAD = (
    sa.select(entries.c.entry)
    .where(entries.c.owner == sa.bindparam("owner"), entries.c.session == sa.bindparam("session"))
    .order_by(entries.c.position)
)


def entry_row(session: SessionInfo, entry: Entry) -> Json:
    text = json.dumps(entry._replace(data=entry.data_json()))  # in ASCII, as PostgreSQL takes no NUL
    return {"owner": session.user, "session": session.id, "id": entry.id, "entry": text}


def load_entries(db: Database, user: str, session_id: str) -> list[Entry]:
    return [Entry.from_json(*json.loads(text)) for (text,) in db.rows(_LOAD, {"owner": user, "session": session_id})]


class DatabaseStore:
    """A `SessionStore`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def load(self, user: str, session_id: str) -> Sequence[Entry]:
        return await asyncio.to_thread(load_entries, self._db, user, session_id)

    async def append(self, session: SessionInfo, entry: Entry) -> None:
        await asyncio.to_thread(self._db.rows, entries.insert(), entry_row(session, entry))


class DatabaseCheckpointer:
    """A `Checkpointer`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def load(self, user: str, thread: str) -> Sequence[tuple[int, str]]:
        query = sa.select(checkpoints.c.position, checkpoints.c.record).filter_by(owner=user, thread=thread)
        return await asyncio.to_thread(self._db.rows, query.order_by(checkpoints.c.position))

    async def append(self, user: str, thread: str, position: int, record: str) -> None:
        row = {"owner": user, "thread": thread, "position": position, "record": record}
        try:
            await asyncio.to_thread(self._db.rows, checkpoints.insert(), row)
        except sa.exc.IntegrityError:
            raise StoreError(f"Another run has moved the thread {thread} on, so this one has stopped.") from None
