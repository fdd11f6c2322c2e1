"""`max_cost` for a whole set."""

from __future__ import annotations

import contextlib
from collections.abc import Awaitable, Callable, Iterator

from agent_core import AgentError, Message, Request, Session, hookimpl


class BudgetSpent(AgentError):
    pass


class Spending:
    """Also a plugin of each agent under test."""

    def __init__(self, limit: float | None) -> None:
        self._limit, self._settled = limit, 0.0
        self._running: list[Session] = []

    @contextlib.contextmanager
    def counting(self, session: Session) -> Iterator[None]:
        self._running.append(session)
        try:
            yield
        finally:
            self._running.remove(session)
            self._settled += session.log.usage.cost or 0

    @hookimpl
    def wrap_model(self, request: Request, proceed: Callable[[Request], Awaitable[Message]]) -> Awaitable[Message]:
        self.check()
        return proceed(request)

    def check(self) -> None:
        spent = self._settled + sum(session.log.usage.cost or 0 for session in self._running)
        if self._limit is not None and spent >= self._limit:
            raise BudgetSpent(
                f"Stopped after ${spent:.2f}: max_cost allows ${self._limit:g} for the whole set. "
                "Raise it with --max-cost, or choose fewer cases with --case."
            )
