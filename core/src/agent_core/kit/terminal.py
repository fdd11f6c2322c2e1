"""For sub-commands, whose result goes to stdout and all else to stderr."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from .._base.events import Event, Notice
from .._contracts.ui import UI, printable
from .._runtime.agent import Agent
from .._runtime.session import Session

T = TypeVar("T")


def aside(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def run_in_session(agent: Agent, job: Callable[[Session], Awaitable[T]], ui: UI | None = None) -> T:
    """Do one job in a new session, showing its notices, and then close the agent."""

    def show(event: Event) -> None:
        if isinstance(event, Notice):
            aside(event.text)

    async def run() -> T:
        async with agent, agent.session(ui=ui, on_event=show) as session:
            return await job(session)

    return asyncio.run(run())
