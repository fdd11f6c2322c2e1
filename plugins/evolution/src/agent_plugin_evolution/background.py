"""Queuing a conversation as it closes, and reviewing it without holding anybody up."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from contextlib import closing, contextmanager

from agent_core import Agent, AgentError, Event, RunEnded, Session, cancel_and_wait, describe_error

from . import EVOLUTION_MIN_TOOL_CALLS, EVOLUTION_WAIT, home_of
from .library import WAITING, Library
from .transcript import is_worth_a_review, transcript


@contextmanager
def watch(session: Session) -> Iterator[None]:
    earlier, statuses = len(session.messages), []
    project = str(session.project)

    def observe(event: Event) -> None:
        if isinstance(event, RunEnded):
            statuses.append(event.result.status)

    if session.ui.interactive and home_of(session.user).is_dir():
        _catch_up(session)
    unsubscribe = session.events.subscribe(observe)
    try:
        yield
    finally:
        unsubscribe()
    messages = session.messages
    start = earlier if earlier <= len(messages) else 0  # a summary has shortened the history
    if statuses[-1:] not in ([], ["paused"]) and is_worth_a_review(
        messages, start, session.settings[EVOLUTION_MIN_TOOL_CALLS]
    ):
        with closing(Library(session.user)) as library:
            library.enqueue(session.id, project, session.mask(transcript(messages)), statuses[-1] != "done")
        session.shared(Reviews).request(session.user)
        if session.ui.interactive:
            session.ui.print("Reviewing the conversation for skills. See what comes of it: agent evolve list", "dim")


def _catch_up(session: Session) -> None:
    """A trouble with the library must not keep a conversation from opening."""
    try:
        with closing(Library(session.user)) as library:
            if waiting := len(library.revisions(*WAITING)):
                session.ui.print(
                    f"Learned skills that wait for you: {waiting}. See them with: agent evolve list", "dim"
                )
            if library.queued(str(session.project)):
                session.shared(Reviews).request(session.user)
    except AgentError as error:
        session.warn(str(error))


class Reviews:
    """An agent's reviews, one at a time. What has not finished when the agent closes stays in the queue."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._users: list[str] = []
        self._task: asyncio.Task[None] | None = None

    def request(self, user: str) -> None:
        self._users += [] if user in self._users[1:] else [user]
        self._start()

    def _start(self) -> asyncio.Task[None]:
        if not self._task or self._task.done():
            self._task = asyncio.create_task(self._work())
        return self._task

    async def _work(self) -> None:
        from .evolution import Evolution

        while self._users:
            try:
                await Evolution(self._agent, self._users[0]).review()
            except Exception as error:
                self._agent.plugins.warn(f"A conversation could not be reviewed: {describe_error(error)}")
            del self._users[0]

    async def aclose(self) -> None:
        task = self._start()  # the end of `asyncio.run` cancels every task before it closes the agent
        try:
            await asyncio.wait([task], timeout=self._agent.settings[EVOLUTION_WAIT])
        finally:
            await cancel_and_wait(task)
