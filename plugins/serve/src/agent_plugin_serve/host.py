"""The runs of one server, whatever protocol started them: their limits, cancelling and draining."""

from __future__ import annotations

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable

from agent_core import (
    Agent,
    AgentError,
    Event,
    RunResult,
    Session,
    SessionStore,
    Settings,
    cancel_and_wait,
    describe_error,
)
from agent_core.kit.sql import SharedDatabase
from agent_plugin_sessions import NO_SESSION, SqliteStore

from . import SERVE_DRAIN_SECONDS, SERVE_MAX_RUNS
from .access import Rejected
from .rights import Rights

LONGEST_SILENCE = 15  # seconds; proxies drop a stream that stays idle
_CONVERSATION_ID = re.compile(r"[\w-][\w.:@-]{0,127}", re.ASCII)
Work = Callable[[Session], Awaitable[RunResult]]


class Run:
    """One piece of work in an open session. It has a task of its own, so that a slow reader never holds it up."""

    def __init__(self, session: Session, work: Work) -> None:
        self.session = session
        self.result = RunResult(status="cancelled")
        self.rejection: Rejected | None = None
        self._unread: list[Event] = []
        self._news = asyncio.Event()
        self._cancelled = False
        session.events.subscribe(self._note)
        self.task = asyncio.create_task(self._perform(work))
        self.task.add_done_callback(lambda _: self._news.set())

    async def _perform(self, work: Work) -> None:
        try:
            async with self.session:
                self.result = await work(self.session)
        except Exception as error:
            self.rejection = error if isinstance(error, Rejected) else None
            if not isinstance(error, AgentError):
                logging.getLogger(__name__).exception("A run failed")
            self.result = RunResult(status="failed", error=self.session.mask(describe_error(error)))

    def _note(self, event: Event) -> None:
        self._unread.append(event)
        self._news.set()

    async def batches(self) -> AsyncIterator[list[Event]]:
        """All that has happened since the reader last looked. After a long silence that is nothing."""
        while self._unread or not self.task.done():
            if not self._unread:
                self._news.clear()
                alarm = asyncio.get_running_loop().call_later(LONGEST_SILENCE, self._news.set)
                try:
                    await self._news.wait()
                finally:
                    alarm.cancel()
            batch, self._unread = self._unread, []
            yield batch

    def cancel(self) -> None:
        if not self._cancelled:  # a second cancel would interrupt the clean-up after the first
            self._cancelled = True
            self.task.cancel()

    async def stop(self) -> None:
        self.cancel()
        await asyncio.wait([self.task])


def _database_url(settings: Settings) -> str:
    return str(settings["database_url"]) if "database_url" in settings.declared else ""


class Host:
    def __init__(self, agent: Agent, settings: Settings, rights: Rights) -> None:
        self.agent, self.settings, self._rights = agent, settings, rights
        self.runs: dict[tuple[str, str], Run] = {}
        self.draining = False
        self.saves = not (settings.get(NO_SESSION) or agent.settings.get(NO_SESSION))
        self._store = SqliteStore()
        # The server's database also serves an agent that was built without one.
        url = "" if _database_url(agent.settings) else _database_url(settings)
        self._keeper = Agent(plugins=["postgres"], database_url=url, cwd=agent.cwd) if url else agent

    @property
    def database(self) -> SharedDatabase | None:
        """What this process shares with the other servers, if anything."""
        return self._keeper.find_service(SharedDatabase) if self.saves else None

    def _replacement_store(self) -> SessionStore | None:
        if not self.saves or SessionStore in self.agent.given_services:
            return None
        is_local = not self.agent.has_store or isinstance(self.agent.service(SessionStore), SqliteStore)
        if is_local and self._keeper is not self.agent:
            return self._keeper.service(SessionStore)
        # An agent with no store of its own would forget its pending approvals, and grow without end.
        return None if self.agent.has_store else self._store

    def session(self, user: str, conversation: str) -> Session:
        if not _CONVERSATION_ID.fullmatch(conversation):
            raise Rejected(400, "A conversation's id takes up to 128 letters, digits and the signs - _ . : @.")
        session = self.agent.session(
            conversation,
            user=user,
            approver=self._rights.approve,
            attended=self.saves,  # an answer comes with a later request
            store=self._replacement_store(),
            **self._rights.settings,
        )
        return self._rights.confine(session)

    def start(self, user: str, conversation: str, work: Work) -> Run:
        key = (user, conversation)
        if self.draining:
            raise Rejected(503, "The server is shutting down. Try again shortly.")
        if key in self.runs:
            raise Rejected(409, "This conversation has a run in progress. Wait for it, or cancel it.")
        if len(self.runs) >= self.settings[SERVE_MAX_RUNS]:
            raise Rejected(429, f"The server is busy with {len(self.runs)} runs (serve_max_runs). Try again shortly.")
        run = self.runs[key] = Run(self.session(user, conversation), work)
        run.task.add_done_callback(lambda _: self.runs.pop(key))
        return run

    async def drain(self, seconds: float) -> None:
        """Take no more runs, give those in progress some time, and cancel the rest."""
        self.draining = True
        if self.runs:
            await asyncio.wait([run.task for run in self.runs.values()], timeout=seconds)
            await asyncio.gather(*(run.stop() for run in self.runs.values()))

    async def aclose(self) -> None:
        await self.drain(self.settings[SERVE_DRAIN_SECONDS])
        await self.agent.aclose()
        await self._keeper.aclose()
        self._store.close()


async def while_connected(receive: Callable[[], Awaitable[object]], work: Awaitable[None]) -> None:
    """Await `work`, and cancel it if the client goes. The request's body must have been read."""
    working, gone = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    try:
        await asyncio.wait([working, gone], return_when=asyncio.FIRST_COMPLETED)
        if working.done():
            working.result()
    finally:
        await cancel_and_wait(working, gone)
