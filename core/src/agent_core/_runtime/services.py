"""What an agent has open. Sockets and tasks belong to an event loop, so there is one set for each loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Hashable
from typing import TYPE_CHECKING, Any, TypeVar

from .._base.awaiting import resolve
from .._base.effects import CommandParser, WholeLineParser
from .._base.errors import ConfigError
from .._contracts.executor import Executor
from .._contracts.models import Model
from .._host.plugins import describe
from .log import SessionStore

if TYPE_CHECKING:
    from .._config.settings import Settings
    from .agent import Agent

T = TypeVar("T")
_STARTS_PER_TURN = 32


def _local_executor(agent: Agent) -> Executor:
    from ..kit.process import LocalExecutor

    return LocalExecutor()


_DEFAULTS: dict[Any, Callable[[Agent], Any]] = {
    SessionStore: lambda agent: agent.memory_store,
    Executor: _local_executor,
    CommandParser: lambda agent: WholeLineParser(),
}


class Services:
    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._open: dict[Hashable, Any] = {}
        self._starting = asyncio.Semaphore(_STARTS_PER_TURN)
        self._lock = threading.RLock()  # sync tools ask from their threads
        self._factories: dict[Any, Callable[[Agent], Any]] | None = None

    async def take_turn(self) -> None:
        """Start a burst of sessions a few at a time, so that the first requests are under way while the rest set up."""
        async with self._starting:
            await asyncio.sleep(0)

    def find(self, protocol: Any) -> Any:
        if protocol in self._agent.given_services:  # the caller's own, so not ours to close
            return self._agent.given_services[protocol]
        if self._factories is None:
            registered = self._agent.plugins.collect_now("register_services", agent=self._agent)
            self._factories = _DEFAULTS | dict(registered)
        factory = self._factories.get(protocol)
        return self.once(("service", protocol), lambda: factory(self._agent)) if factory else None

    def once(self, key: Hashable, create: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._open:
                self._open[key] = create()
            return self._open[key]  # type: ignore[no-any-return]

    def model(self, name: str, settings: Settings) -> Model:
        key = ("model", name, settings["api_url"], settings["api_key"], settings["protocol"])
        return self.once(key, lambda: self._agent._providers.resolve(name, settings))

    def shared(self, factory: Callable[[Agent], T]) -> T:
        return self.once(factory, lambda: factory(self._agent))

    async def aclose(self) -> None:
        closed: list[Any] = []
        while self._open:
            _, service = self._open.popitem()  # newest first
            close = getattr(service, "aclose", None) or getattr(service, "close", None)
            if close and not any(service is each for each in closed):
                closed.append(service)
                try:
                    await resolve(close())
                except Exception as error:
                    self._agent.plugins.warn(f"{type(service).__name__} failed to close: {describe(error)}")
        self._factories = None


class ServiceUser:
    """How agents and sessions reach services."""

    @property
    def _services(self) -> Services:
        raise NotImplementedError

    def find_service(self, protocol: Callable[..., T]) -> T | None:
        service: T | None = self._services.find(protocol)
        return service

    def service(self, protocol: Callable[..., T]) -> T:
        if (service := self.find_service(protocol)) is None:
            raise ConfigError(f"No enabled plugin provides {protocol.__name__}.")
        return service

    def shared(self, factory: Callable[[Agent], T]) -> T:
        """`factory(agent)`, made once for all sessions and closed with the agent."""
        return self._services.shared(factory)
