"""For sub-commands, whose result goes to stdout and all else to stderr."""

from __future__ import annotations

import asyncio
import sys
from collections.abc import Awaitable, Callable
from typing import TypeVar

from ..agent import Agent
from ..events import Event, Notice
from ..session import Session
from ..ui import UI, printable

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
