"""The runs of one server, whatever protocol started them: their limits, cancelling and draining."""

from __future__ import annotations

import asyncio
import contextlib
import logging
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import cached_property

from agent_core import (
    Agent,
    AgentError,
    Conflict,
    Entry,
    Event,
    RunResult,
    Session,
    SessionStore,
    Settings,
    branch_of,
    cancel_and_wait,
    describe_error,
    printable,
)
from agent_core.kit.sql import SharedDatabase
from agent_core.kit.sql_store import SqlStore
from agent_plugin_sessions import NO_SESSION, Catalog, SqliteStore

from . import SERVE_DRAIN_SECONDS, SERVE_MAX_RUNS
from .access import Rejected
from .cluster import Cluster
from .feed import Feed
from .rights import Rights

_CONVERSATION_ID = re.compile(r"[\w-][\w.:@-]{0,127}", re.ASCII)
Work = Callable[[Session], Awaitable[RunResult]]


class Run:
    """One piece of work in an open session. It has a task of its own, so that a slow reader never holds it up."""

    def __init__(self, session: Session, work: Work, cluster: Cluster | None, limit: int) -> None:
        self.session, self.feed = session, Feed()
        self.result = RunResult(status="cancelled")
        self.rejection: Rejected | None = None
        self._cancelled = False
        self._joined: asyncio.Future[None] | None = asyncio.Future() if cluster else None
        unsubscribe = session.events.subscribe(lambda event: self.feed.add(event, session.log.head))
        self.task = asyncio.create_task(self._perform(work, cluster, limit))
        self.task.add_done_callback(lambda _: self.feed.end(self.result))
        self.task.add_done_callback(lambda _: unsubscribe())  # or the feed would wait for the garbage collector

    async def _perform(self, work: Work, cluster: Cluster | None, limit: int) -> None:
        session, joined = self.session, ""
        try:
            if cluster and self._joined:
                joined = await cluster.join(session.user, session.id, limit, self.feed, self.cancel)
                self._joined.set_result(None)
            async with session:
                self.result = await work(session)
        except Exception as error:
            self._fail(error)
        finally:
            if cluster and joined:
                self._cancelled = True  # it is too late for that
                await cluster.leave(joined, self.result)

    def _fail(self, error: Exception) -> None:
        self.result = RunResult(status="failed", error=self.session.mask(describe_error(error)))
        if isinstance(error, Rejected | Conflict):
            self.rejection = error if isinstance(error, Rejected) else Rejected(409, str(error))
        elif isinstance(error, AgentError | OSError):
            logging.getLogger(__name__).warning("A run failed: %s", " ".join(printable(self.result.error).split()))
        else:
            logging.getLogger(__name__).error("A run failed", exc_info=error)

    async def admitted(self) -> None:
        """Raise `Rejected` if the runs of other processes leave no room for this one."""
        if self._joined:
            try:
                await asyncio.wait([self._joined, self.task], return_when=asyncio.FIRST_COMPLETED)
            except asyncio.CancelledError:
                self.cancel()
                raise
            if self.rejection and not self._joined.done():
                raise self.rejection

    def batches(self) -> AsyncIterator[list[Event]]:
        return self.feed.batches()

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
        self.max_runs: int = settings[SERVE_MAX_RUNS]  # of this process, which may not have descriptors for all
        self.saves = not (settings.get(NO_SESSION) or agent.settings.get(NO_SESSION))
        self._store = SqliteStore()
        # The server's database also serves an agent that was built without one.
        url = "" if _database_url(agent.settings) else _database_url(settings)
        self._keeper = Agent(plugins=["postgres"], database_url=url, cwd=agent.cwd) if url else agent

    @property
    def database(self) -> SharedDatabase | None:
        """What this process shares with the other servers, if anything."""
        return self._keeper.find_service(SharedDatabase) if self.saves else None

    @cached_property
    def _cluster(self) -> Cluster | None:
        return Cluster(database) if (database := self.database) else None

    @property
    def store(self) -> SessionStore:
        return self._replacement_store() or self.agent.service(SessionStore)

    def catalog(self, user: str) -> Catalog | None:
        return Catalog(store, user) if isinstance(store := self.store, SqlStore) else None

    async def branch(self, user: str, conversation: str, head: str | None) -> list[Entry]:
        return branch_of(await self.store.load(user, conversation), head) if head else []

    def _replacement_store(self) -> SessionStore | None:
        if not self.saves or SessionStore in self.agent.given_services:
            return None
        is_local = not self.agent.has_store or isinstance(self.agent.service(SessionStore), SqliteStore)
        if is_local and self._keeper is not self.agent:
            return self._keeper.service(SessionStore)
        # An agent with no store of its own would forget its pending approvals, and grow without end.
        return None if self.agent.has_store else self._store

    @staticmethod
    def check_id(conversation: str) -> None:
        if not _CONVERSATION_ID.fullmatch(conversation):
            raise Rejected(400, "A conversation's id takes up to 128 letters, digits and the signs - _ . : @.")

    def session(self, user: str, conversation: str) -> Session:
        self.check_id(conversation)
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
            raise Rejected.running()
        if len(self.runs) >= self.max_runs:
            raise Rejected.busy(len(self.runs))
        run = self.runs[key] = Run(self.session(user, conversation), work, self._cluster, self.settings[SERVE_MAX_RUNS])
        run.task.add_done_callback(lambda _: self.runs.pop(key))
        return run

    @contextlib.asynccontextmanager
    async def watching(self, user: str, conversation: str) -> AsyncIterator[Feed | None]:
        """The feed of the conversation's run, in whichever process that is."""
        if (run := self.runs.get((user, conversation))) or not self._cluster:
            yield run.feed if run else None
        else:
            async with self._cluster.watching(user, conversation) as feed:
                yield feed

    async def running_threads(self, user: str) -> set[str]:
        elsewhere = await self._cluster.threads(user) if self._cluster else set()
        return elsewhere | {conversation for owner, conversation in self.runs if owner == user}

    async def cancel(self, user: str, conversation: str) -> bool:
        """Whether there was a run. It has ended when this returns."""
        if run := self.runs.get((user, conversation)):
            await run.stop()
            return True
        return await self._cluster.cancel(user, conversation) if self._cluster else False

    async def drain(self, seconds: float) -> None:
        """Take no more runs, give those in progress some time, and cancel the rest."""
        self.draining = True
        if self.runs:
            await asyncio.wait([run.task for run in self.runs.values()], timeout=seconds)
            await asyncio.gather(*(run.stop() for run in self.runs.values()))

    async def aclose(self) -> None:
        await self.drain(self.settings[SERVE_DRAIN_SECONDS])
        if cluster := vars(self).pop("_cluster", None):
            await cluster.aclose()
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
