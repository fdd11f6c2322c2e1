"""Artifacts in a SQLite file, or in the shared database. A version is never changed once it is saved."""

from __future__ import annotations

import asyncio
import mimetypes
import time
from typing import NamedTuple

from agent_core import Agent, Session, ToolError, suggestion
from agent_core.kit.sql import SharedDatabase, Sql
from agent_core.kit.sqlite import open_database

from . import USER_PREFIX

LARGEST = 100_000_000
LONGEST_NAME = 255
_TABLE = """CREATE TABLE artifacts (
    "user" TEXT NOT NULL, conversation TEXT NOT NULL, name TEXT NOT NULL, version INTEGER NOT NULL,
    media_type TEXT NOT NULL, saved FLOAT8 NOT NULL, data {bytes} NOT NULL,
    PRIMARY KEY ("user", conversation, name, version))"""
_ONE = '"user" = ?1 AND conversation = ?2 AND name = ?3'
_INSERT = f"""INSERT INTO artifacts SELECT ?1, ?2, ?3, coalesce(max(version) + 1, 0), ?4, ?5, ?6
FROM artifacts WHERE {_ONE} ON CONFLICT DO NOTHING RETURNING version"""


class Listed(NamedTuple):
    conversation: str  # empty for a "user:" name
    name: str
    version: int  # the newest
    media_type: str
    size: int


def check_size(size: int) -> None:
    if size > LARGEST:
        raise ToolError(f"An artifact holds at most {LARGEST // 10**6} MB. Split or compress it.")


def _conversation(session: Session) -> str:
    """Sub-agents share the artifacts of the conversation that started them."""
    return _conversation(session.parent) if session.parent else session.id


def _key(user: str, conversation: str, name: str) -> tuple[str, str, str]:
    if not (name.removeprefix(USER_PREFIX).strip() and name.isprintable() and len(name) <= LONGEST_NAME):
        raise ToolError(f"An artifact's name must be 1 to {LONGEST_NAME} printable characters.")
    return user, "" if name.startswith(USER_PREFIX) else conversation, name


class Artifacts:
    def __init__(self, agent: Agent) -> None:
        self._shared = agent.find_service(SharedDatabase)
        path = agent.settings.state_dir / "artifacts.db"
        self._file = None if self._shared else open_database(path, [_TABLE.format(bytes="BLOB")])

    @property
    def _db(self) -> Sql:
        if self._file:
            return self._file
        assert self._shared
        self._shared.migrate("artifacts", [_TABLE.format(bytes="BYTEA")])
        return self._shared

    async def save(self, session: Session, name: str, data: bytes, media_type: str = "") -> int:
        key = _key(session.user, _conversation(session), name)
        check_size(len(data))
        guessed, encoding = mimetypes.guess_type(f"/{name}")
        media_type = media_type or (not encoding and guessed) or "application/octet-stream"
        return await asyncio.to_thread(self._insert, (*key, media_type, time.time(), data))

    def _insert(self, row: tuple[object, ...]) -> int:
        while not (added := self._db.rows(_INSERT, row)):  # another machine has just taken that version
            pass
        return int(added[0][0])

    async def load(self, session: Session, name: str, version: int | None = None) -> tuple[bytes, str]:
        return await asyncio.to_thread(self.read, session.user, _conversation(session), name, version)

    async def names(self, session: Session) -> list[str]:
        return sorted(each.name for each in await asyncio.to_thread(self.listing, session.user, _conversation(session)))

    def read(self, user: str, conversation: str, name: str, version: int | None = None) -> tuple[bytes, str]:
        key = _key(user, conversation, name)
        ((newest,),) = self._db.rows(f"SELECT max(version) FROM artifacts WHERE {_ONE}", key)
        if newest is None:
            known = [each.name for each in self.listing(user, conversation)]
            raise ToolError(f"There is no artifact {name}.{suggestion(name, known)}")
        if version is not None and not 0 <= version <= newest:
            raise ToolError(f"{name} has the versions 0 to {newest}, not {version}.")
        select = f"SELECT data, media_type FROM artifacts WHERE {_ONE} AND version = ?4"
        ((data, media_type),) = self._db.rows(select, (*key, newest if version is None else version))
        return data, media_type

    def listing(self, user: str, conversation: str | None = None) -> list[Listed]:
        """What one conversation can see, or all that the user has."""
        where, values = ("", ()) if conversation is None else ("AND conversation IN ('', ?)", (conversation,))
        select = f"""SELECT conversation, name, version, media_type, length(data) FROM artifacts a
        WHERE "user" = ? {where} AND version = (SELECT max(version) FROM artifacts
            WHERE "user" = a."user" AND conversation = a.conversation AND name = a.name)
        ORDER BY conversation, name"""
        return [Listed(*row) for row in self._db.rows(select, (user, *values))]

    def remove(self, user: str, conversation: str, name: str) -> None:
        self._db.rows(f"DELETE FROM artifacts WHERE {_ONE}", _key(user, conversation, name))

    def close(self) -> None:
        if self._file:
            self._file.close()
