"""The memory database, as one session may see it."""

from __future__ import annotations

import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from agent_core import Agent, Session, ToolError
from agent_core.kit.search import Index, rank
from agent_core.kit.sql import SharedDatabase, Sql
from agent_core.kit.sqlite import Database, open_database

from . import FILE_NAME

MAX_CHARS = 4000

_INDEX = Index("memory_terms")
# AUTOINCREMENT, so that an id in an old conversation never comes to mean another memory.
_MIGRATIONS = [
    f"""
    CREATE TABLE memories(
        id INTEGER PRIMARY KEY AUTOINCREMENT, user TEXT NOT NULL, project TEXT NOT NULL,
        type TEXT NOT NULL, text TEXT NOT NULL, updated REAL NOT NULL
    );
    CREATE INDEX memories_by_owner ON memories(user, project, updated);
    {_INDEX.schema}
    """
]
_SHARED_MIGRATIONS = [
    """
    CREATE TABLE memories(
        id BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, "user" TEXT NOT NULL, project TEXT NOT NULL,
        type TEXT NOT NULL, text TEXT NOT NULL, updated FLOAT8 NOT NULL
    );
    CREATE INDEX memories_by_owner ON memories("user", project, updated);
    """
]
_ALL = 2**63 - 1  # the largest integer that either database takes
_COLUMNS = "id, CASE project WHEN '' THEN 'user' ELSE 'project' END, type, text"
_VISIBLE = """"user" = ? AND project IN (?, ?) AND ? IN ('', type)"""


class Memory(NamedTuple):
    id: int
    scope: str
    type: str
    text: str

    def __str__(self) -> str:
        return f"[{self.id}] ({self.scope}, {self.type}) {self.text}"


class _Databases:
    """One for each `state_dir`, which a session may set for itself."""

    def __init__(self, agent: Agent) -> None:
        self._open: dict[Path, Database] = {}
        self._lock = threading.Lock()  # the tools run in threads

    def at(self, folder: Path) -> Database:
        with self._lock:
            if folder not in self._open:
                self._open[folder] = open_database(folder / FILE_NAME, _MIGRATIONS)
            return self._open[folder]

    def close(self) -> None:
        for db in self._open.values():
            db.close()


class Memories:
    """The memories of the session's user: those of its project, and the user-wide ones."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._db = _database(session, session.settings.state_dir)
        self._file = self._db if isinstance(self._db, Database) else None  # only that has an index

    def _changing(self) -> AbstractContextManager[Sql]:
        if isinstance(self._db, Database):
            return self._db.transaction()
        return self._db.exclusively("memory", self._session.user)

    def add(self, text: str, scope: str, type: str = "fact") -> Memory:
        text, project = self._checked(text), "" if scope == "user" else str(self._session.project)
        owner = (self._session.user, project)
        with self._changing() as db:
            same = 'SELECT id FROM memories WHERE "user" = ? AND project = ? AND lower(text) = lower(?)'
            if rows := db.rows(same, (*owner, text)):
                return self.get(rows[0][0])
            label = " ".join(type.lower().split())[:40] or "fact"
            insert = 'INSERT INTO memories ("user", project, type, text, updated) VALUES (?, ?, ?, ?, ?) RETURNING id'
            ((memory_id,),) = db.rows(insert, (*owner, label, text, time.time()))
            if self._file:
                _INDEX.add(self._file, memory_id, text)
            return self.get(memory_id)

    def get(self, memory_id: int) -> Memory:
        sql = f"SELECT {_COLUMNS} FROM memories WHERE id = ? AND {_VISIBLE}"
        if not (rows := self._db.rows(sql, (min(max(memory_id, 0), _ALL), *self._filter()))):
            raise ToolError(f"There is no memory {memory_id}. Search the memories to see their ids.")
        return Memory(*rows[0])

    def update(self, memory_id: int, text: str) -> Memory:
        """Returns the memory as it was."""
        text = self._checked(text)
        with self._changing() as db:
            old = self.get(memory_id)
            db.rows("UPDATE memories SET text = ?, updated = ? WHERE id = ?", (text, time.time(), memory_id))
            if self._file:
                _INDEX.add(self._file, memory_id, text)
        return old

    def delete(self, memory_id: int) -> Memory:
        with self._changing() as db:
            old = self.get(memory_id)
            db.rows("DELETE FROM memories WHERE id = ?", (memory_id,))
            if self._file:
                _INDEX.remove(self._file, [memory_id])
        return old

    def search(self, query: str = "", scope: str = "all", type: str = "", limit: int = _ALL) -> list[Memory]:
        """Best first, or newest first if there is no query."""
        values = self._filter(scope, type)
        if not query.strip(" *"):
            sql = f"SELECT {_COLUMNS} FROM memories WHERE {_VISIBLE} ORDER BY updated DESC, id DESC LIMIT ?"
            return [Memory(*row) for row in self._db.rows(sql, (*values, limit))]
        if not self._file:  # one user's memories are few, and ranking them here gives the same order as in a file
            memories = self.search("", scope, type)[::-1]
            return [memories[found] for found in rank(query, [memory.text for memory in memories], limit)]
        visible = f"SELECT id FROM memories WHERE {_VISIBLE}"
        return [self.get(id) for id in _INDEX.search(self._file, query, limit, within=visible, parameters=values)]

    def digest(self, budget: int) -> str:
        """The newest memories that fit in `budget` bytes, for the system prompt."""
        newest, lines = self.search(limit=budget // 8 + 1), []
        for memory in newest:
            line = f"[{memory.id}] {memory.text}"
            if (size := len(line.encode()) + 1) <= budget:
                lines.append(line)
                budget -= size
        if len(lines) < len(newest):
            lines.append("There are more: use memory_search.")
        return "\n".join(["Remembered from earlier conversations:", *lines]) if newest else ""

    def _filter(self, scope: str = "all", type: str = "") -> tuple[Any, ...]:
        project = str(self._session.project)
        projects = {"all": (project, ""), "project": (project, project), "user": ("", "")}[scope]
        return (self._session.user, *projects, type.strip().lower())

    def _checked(self, text: str) -> str:
        text = " ".join(self._session.mask(text).replace("\0", " ").split())
        if not 0 < len(text) <= MAX_CHARS:
            raise ToolError(f"A memory takes 1 to {MAX_CHARS:,} characters, not {len(text):,}. Keep one fact in each.")
        return text


def _database(owner: Agent | Session, folder: Path) -> Database | SharedDatabase:
    if shared := owner.find_service(SharedDatabase):
        shared.migrate("memory", _SHARED_MIGRATIONS)
        return shared
    return owner.shared(_Databases).at(folder)


def move_project(session: Session, old: str) -> None:
    sql = 'UPDATE memories SET project = ? WHERE "user" = ? AND project = ?'
    _database(session.agent, session.settings.state_dir).rows(sql, (str(session.project), session.user, old))
