"""What server processes that share a database know of each other's runs."""

from __future__ import annotations

import asyncio
import contextlib
import json
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any

from agent_core import (
    ChildEvent,
    Event,
    Json,
    Message,
    MessageAdded,
    ReasoningDelta,
    Retrying,
    RunEnded,
    RunResult,
    RunStarted,
    StoreError,
    TextDelta,
    ToolProgress,
    Usage,
    cancel_and_wait,
    in_thread,
    new_id,
    to_json,
)
from agent_core.kit.sql import SharedDatabase

from .access import Rejected
from .feed import Feed

TICK = 0.1  # seconds
_MIGRATIONS = [
    """CREATE TABLE serve_runs (id TEXT PRIMARY KEY, "user" TEXT NOT NULL, thread TEXT NOT NULL,
        seen TIMESTAMPTZ NOT NULL DEFAULT now(), cancelled BOOLEAN NOT NULL DEFAULT false);
    CREATE INDEX ON serve_runs ("user", thread);
    CREATE TABLE serve_news (run TEXT, start INTEGER, is_last BOOLEAN, data TEXT NOT NULL,
        written TIMESTAMPTZ NOT NULL DEFAULT now(), PRIMARY KEY (run, start, is_last));
    CREATE INDEX ON serve_news (written) WHERE is_last"""
]
_ALIVE = "seen > now() - interval '6 seconds'"  # a run's process renews it every second
_OF_THREAD = f'"user" = ? AND thread = ? AND {_ALIVE}'
_RENEW = """UPDATE serve_runs SET seen = now() WHERE id = ANY(?) AND (cancelled OR seen < now() - interval '1 second')
RETURNING id, cancelled"""
_FORGET = """WITH dead AS (DELETE FROM serve_runs WHERE seen < now() - interval '10 minutes' RETURNING id)
DELETE FROM serve_news WHERE run = ANY(ARRAY(SELECT id FROM dead
    UNION SELECT run FROM serve_news WHERE is_last AND written < now() - interval '10 seconds'))"""
_WRITE = """INSERT INTO serve_news (run, start, is_last, data) VALUES (?, ?, ?, ?)
ON CONFLICT (run, start, is_last) DO UPDATE SET data = excluded.data"""
_FLAT_EVENTS = {kind.type: kind for kind in (TextDelta, ReasoningDelta, Retrying, ToolProgress, RunStarted)}


def _event(data: Json) -> Any:
    """A plugin's event, whose class is not known here, comes back as an object with the same attributes."""
    if data["type"] == ChildEvent.type:
        return ChildEvent(data["name"], data["call_id"], _event(data["event"]))
    if data["type"] == MessageAdded.type:
        return MessageAdded(Message.from_json(data["message"]))
    if data["type"] == RunEnded.type:
        return RunEnded(RunResult())
    if kind := _FLAT_EVENTS.get(data["type"]):
        return kind(**{name: value for name, value in data.items() if name != "type"})
    return SimpleNamespace(**data)


def _is_shown(event: Event) -> bool:
    return not (isinstance(event, ChildEvent) and isinstance(event.unwrapped, TextDelta | ReasoningDelta))


@dataclass
class _Own:
    feed: Feed
    cancel: Callable[[], None]
    id: str = field(default_factory=new_id)
    sent: int = 0

    def news(self, result: RunResult | None = None) -> tuple[str, int, bool, str]:
        feed = self.feed
        events = feed.since_head(self.sent, feed.events[self.sent :])
        data: Json = {"begun": feed.begun, "head": feed.head, "next": len(feed.events)}
        data["events"] = [event.to_json() for event in events if _is_shown(event)]
        if result:
            data["result"] = {"status": result.status, "error": result.error, "usage": to_json(result.usage)}
        return self.id, self.sent, bool(result), json.dumps(data)


class Cluster:
    def __init__(self, database: SharedDatabase) -> None:
        self._database = database
        self._own: dict[str, _Own] = {}
        self._publishing: asyncio.Task[None] | None = None
        self._turn = asyncio.Lock()

    async def _rows(self, sql: str, *parameters: Any) -> list[Any]:
        def query() -> list[Any]:
            self._database.migrate("serve_runs", _MIGRATIONS)
            return self._database.rows(sql, parameters)

        return await in_thread(query)

    async def join(self, user: str, thread: str, limit: int, feed: Feed, cancel: Callable[[], None]) -> str:
        """Count a run of this process, and publish its feed until `leave` gets the id that this returns."""
        own = _Own(feed, cancel)
        await in_thread(self._admit, own.id, user, thread, limit)
        self._own[own.id] = own
        if not self._publishing or self._publishing.done():
            self._publishing = asyncio.create_task(self._publish())
        return own.id

    def _admit(self, run: str, user: str, thread: str, limit: int) -> None:
        self._database.migrate("serve_runs", _MIGRATIONS)
        with self._database.exclusively("serve_runs") as database:
            database.rows(_FORGET)
            count = f'SELECT count(*), bool_or("user" = ? AND thread = ?) FROM serve_runs WHERE {_ALIVE}'
            ((running, is_taken),) = database.rows(count, (user, thread))
            if is_taken:
                raise Rejected.running()
            if running >= limit:
                raise Rejected.busy(running)
            database.rows('INSERT INTO serve_runs (id, "user", thread) VALUES (?, ?, ?)', (run, user, thread))

    async def leave(self, run: str, result: RunResult) -> None:
        async with self._turn:
            with contextlib.suppress(StoreError):  # its row then lapses
                await in_thread(self._close, self._own.pop(run).news(result))

    def _close(self, news: tuple[str, int, bool, str]) -> None:
        with self._database.transaction() as database:
            database.rows(_WRITE, news)
            database.rows("DELETE FROM serve_runs WHERE id = ?", news[:1])

    async def _publish(self) -> None:
        while self._own:
            await asyncio.sleep(TICK)
            async with self._turn:
                try:
                    await self._tick()
                except StoreError as error:
                    logging.getLogger(__name__).warning("Other servers cannot follow this one's runs: %s", error)
                    await asyncio.sleep(1)

    async def _tick(self) -> None:
        fresh = [(own, len(own.feed.events)) for own in self._own.values() if own.feed.begun]
        news = [own.news() for own, count in fresh if count > own.sent]
        for run, cancelled in await in_thread(self._write, news, list(self._own)):
            if cancelled:
                self._own[run].cancel()
        for own, count in fresh:
            own.sent = count

    def _write(self, news: list[tuple[str, int, bool, str]], runs: list[str]) -> list[Any]:
        with self._database.transaction() as database:
            for each in news:
                database.rows(_WRITE, each)
            return database.rows(_RENEW, (runs,))

    async def threads(self, user: str) -> set[str]:
        rows = await self._rows(f'SELECT thread FROM serve_runs WHERE "user" = ? AND {_ALIVE}', user)
        return {thread for (thread,) in rows}

    async def cancel(self, user: str, thread: str) -> bool:
        """Return once the run has ended."""
        runs = await self._rows(f"UPDATE serve_runs SET cancelled = true WHERE {_OF_THREAD} RETURNING id", user, thread)
        while runs and await self._is_alive(runs[0][0]):
            await asyncio.sleep(TICK)
        return bool(runs)

    async def _is_alive(self, run: str) -> bool:
        return bool(await self._rows(f"SELECT 1 FROM serve_runs WHERE id = ? AND {_ALIVE}", run))

    @contextlib.asynccontextmanager
    async def watching(self, user: str, thread: str) -> AsyncIterator[Feed | None]:
        if not (runs := await self._rows(f"SELECT id FROM serve_runs WHERE {_OF_THREAD}", user, thread)):
            yield None
            return
        feed = Feed()
        copying = asyncio.create_task(self._copy(runs[0][0], feed))
        try:
            yield feed
        finally:
            await cancel_and_wait(copying)

    async def _copy(self, run: str, feed: Feed) -> None:
        position, is_alive, result = 0, True, None
        query = "SELECT data FROM serve_news WHERE run = ? AND start >= ? ORDER BY start, is_last"
        try:
            while is_alive and not result:
                is_alive = await self._is_alive(run)  # asked first, so that its last news is not missed
                for (text,) in await self._rows(query, run, position):
                    news = json.loads(text)
                    if news["begun"] and not feed.begun:
                        feed.begin(news["head"])
                    for event in news["events"] if feed.begun else ():
                        feed.add(_event(event), None)
                    position = news["next"]
                    if ending := news.get("result"):
                        result = RunResult(**ending | {"usage": Usage(**ending["usage"])})
                await asyncio.sleep(0 if result else TICK)
        finally:
            feed.end(result)

    async def aclose(self) -> None:
        if self._publishing:
            await cancel_and_wait(self._publishing)
