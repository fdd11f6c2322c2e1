"""Where A2A tasks are kept: in a file, or in the database that several servers share."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Sequence
from typing import Any

from a2a.types import a2a_pb2 as a2a
from agent_core import StoreError, data_dir, in_thread
from agent_core.kit.sql import SharedDatabase
from agent_core.kit.sqlite import open_database

_SILENT_SECONDS = 30  # after which the server that works on a task is taken for dead
_SCHEMA = """
CREATE TABLE tasks (
    "user" TEXT NOT NULL, id TEXT NOT NULL, context TEXT NOT NULL, state INTEGER NOT NULL, updated BIGINT NOT NULL,
    task {bytes} NOT NULL, PRIMARY KEY ("user", id)
);
CREATE INDEX tasks_recent ON tasks ("user", updated);
"""
_SHARED_MIGRATIONS = [_SCHEMA.format(bytes="BYTEA") + "ALTER TABLE tasks ADD vouched TIMESTAMPTZ DEFAULT now()"]
_ONE = '"user" = ?1 AND id = ?2'
_CHANGE = "SET context = ?3, state = ?4, updated = ?5, task = ?6"
_SAVE = f"""INSERT INTO tasks ("user", id, context, state, updated, task) VALUES (?1, ?2, ?3, ?4, ?5, ?6)
ON CONFLICT ("user", id) DO UPDATE {_CHANGE}"""
_MATCHING = """FROM tasks WHERE "user" = ? AND ? IN ('', context) AND ? IN (0, state) AND updated >= ?"""


class TaskStore:
    def __init__(self, on_disk: bool, shared: SharedDatabase | None) -> None:
        path = data_dir() / "serve/tasks.db" if on_disk else ":memory:"
        self._shared, self._file = shared, None if shared else open_database(path, [_SCHEMA.format(bytes="BLOB")])

    async def _rows(self, sql: str, values: Sequence[Any]) -> list[Any]:
        return self._file.rows(sql, values) if self._file else await in_thread(self._shared_rows, sql, values)

    def _shared_rows(self, sql: str, values: Sequence[Any]) -> list[Any]:
        assert self._shared
        self._shared.migrate("serve_tasks", _SHARED_MIGRATIONS)
        return self._shared.rows(sql, values)

    async def save(self, user: str, task: a2a.Task) -> None:
        await self._rows(_SAVE, _row(user, task))

    async def replace(self, user: str, task: a2a.Task, was: int) -> bool:
        """Save it unless somebody else has moved it on from that state."""
        vouch = ", vouched = now()" if self._shared else ""
        sql = f"UPDATE tasks {_CHANGE}{vouch} WHERE {_ONE} AND state = ?7 RETURNING 1"
        return bool(await self._rows(sql, (*_row(user, task), was)))

    async def get(self, user: str, task_id: str) -> a2a.Task | None:
        rows = [] if "\0" in task_id else await self._rows(f"SELECT task FROM tasks WHERE {_ONE}", (user, task_id))
        return a2a.Task.FromString(rows[0][0]) if rows else None

    async def search(self, user: str, query: a2a.ListTasksRequest, skip: int, limit: int) -> tuple[list[str], int]:
        """One page of ids, newest first, and how many tasks match."""
        values = (user, query.context_id, query.status, query.status_timestamp_after.ToMicroseconds())
        select = f"SELECT id {_MATCHING} ORDER BY updated DESC LIMIT ? OFFSET ?"
        page = await self._rows(select, (*values, limit, skip))
        return [id for (id,) in page], (await self._rows(f"SELECT count(*) {_MATCHING}", values))[0][0]

    async def vouch_for(self, user: str, task_id: str) -> None:
        """Until cancelled, tell the other servers that this one still works on the task."""
        while self._shared:
            await asyncio.sleep(_SILENT_SECONDS / 6)
            with contextlib.suppress(StoreError):
                await self._rows(f"UPDATE tasks SET vouched = now() WHERE {_ONE}", (user, task_id))

    async def is_vouched_for(self, user: str, task_id: str) -> bool:
        heard = "greatest(vouched, pg_postmaster_start_time())"
        sql = f"SELECT 1 FROM tasks WHERE {_ONE} AND {heard} > now() - interval '{_SILENT_SECONDS} s'"
        return bool(self._shared and await self._rows(sql, (user, task_id)))

    def close(self) -> None:
        if self._file:
            self._file.close()


def _row(user: str, task: a2a.Task) -> tuple[Any, ...]:
    updated = task.status.timestamp.ToMicroseconds()
    return user, task.id, task.context_id, task.status.state, updated, task.SerializeToString()
