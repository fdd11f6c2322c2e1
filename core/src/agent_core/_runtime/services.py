"""What an agent has open. Sockets and tasks belong to an event loop, so there is one set for each loop."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Hashable, Mapping
from typing import Any, TypeVar

from .._base.awaiting import resolve
from .._base.errors import ConfigError, describe_error
from .._config import core_settings
from .._config.settings import Settings
from .._contracts.models import Model
from .._host.plugins import Plugins
from .._host.providers import Providers

T = TypeVar("T")
Factory = Callable[[Any], Any]
_STARTS_PER_TURN = 32
_ENDPOINT_SETTINGS = (core_settings.API_URL, core_settings.API_KEY, core_settings.PROTOCOL)


class Services:
    """`agent` is only handed to the factories. What the caller has `given` is not ours to close."""

    def __init__(
        self,
        agent: object,
        plugins: Plugins,
        providers: Providers,
        given: Mapping[Any, Any],
        defaults: Mapping[Any, Factory],
    ) -> None:
        self._agent, self.plugins, self._given, self._defaults = agent, plugins, given, defaults
        self.providers = providers
        self._open: dict[Hashable, Any] = {}
        self._starting = asyncio.Semaphore(_STARTS_PER_TURN)
        self._lock = threading.RLock()  # sync tools ask from their threads
        self._factories: dict[Any, Factory] | None = None

    async def take_turn(self) -> None:
        """Start a burst of sessions a few at a time, so that the first requests are under way while the rest set up."""
        async with self._starting:
            await asyncio.sleep(0)

    def find(self, protocol: Any) -> Any:
        if protocol in self._given:
            return self._given[protocol]
        if self._factories is None:
            registered = self.plugins.collect_now("register_services", agent=self._agent)
            self._factories = {**self._defaults, **dict(registered)}
        factory = self._factories.get(protocol)
        return self.once(("service", protocol), lambda: factory(self._agent)) if factory else None

    def once(self, key: Hashable, create: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._open:
                self._open[key] = create()
            return self._open[key]  # type: ignore[no-any-return]

    def model(self, name: str, settings: Settings) -> Model:
        key = ("model", name, *(settings[setting] for setting in _ENDPOINT_SETTINGS))
        return self.once(key, lambda: self.providers.resolve(name, settings))

    def shared(self, factory: Callable[[Any], T]) -> T:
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
                    self.plugins.warn(f"{type(service).__name__} failed to close: {describe_error(error)}")
        self._factories = None


class ServiceUser:
    """How agents and sessions reach services."""

    @property
    def _services(self) -> Services:
        raise NotImplementedError

    def find_service(self, protocol: Callable[..., T]) -> T | None:
        """The service for a protocol, opened on first use, or None if no plugin provides it."""
        service: T | None = self._services.find(protocol)
        return service

    def service(self, protocol: Callable[..., T]) -> T:
        """The service for a protocol, opened on first use. Raises `ConfigError` if no plugin provides it."""
        if (service := self.find_service(protocol)) is None:
            raise ConfigError(f"No enabled plugin provides {protocol.__name__}.")
        return service

    def shared(self, factory: Callable[[Any], T]) -> T:
        """`factory(agent)`, made once for all sessions and closed with the agent."""
        return self._services.shared(factory)
