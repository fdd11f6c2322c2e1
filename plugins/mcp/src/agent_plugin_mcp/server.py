"""One configured server: what it was last known to offer, and its connection, made on first use."""

from __future__ import annotations

import asyncio
import contextlib
import importlib
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeVar

import orjson
from agent_core import Agent, Json, Session, ToolError, cache_dir, in_thread

from . import names
from .config import CONTEXT7, Config, is_context7, read_project_file

if TYPE_CHECKING:
    from .connection import Connection

T = TypeVar("T")
CACHE_VERSION = 1


class Server:
    def __init__(self, name: str, entry: Json, config: Config, key: str) -> None:
        self.name, self.entry, self.config = name, entry, config
        self.prefix = names.prefix(name)
        self.error = ""  # why the last start failed
        self.connection: Connection | None = None
        self._ending: list[Connection] = []
        self._cache = cache_dir() / "mcp" / f"{key}.json"
        self.catalog = self._cached()
        """None until it has been started once. Otherwise: tools, prompts, resources (a bool), instructions."""

    def _cached(self) -> Json | None:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            stored = orjson.loads(self._cache.read_bytes())
            if stored["version"] == CACHE_VERSION:
                return {key: stored[key] for key in ("tools", "prompts", "resources", "instructions")}
        return None

    def learn(self, catalog: Json) -> None:
        if catalog != self.catalog:
            from agent_core.kit.files import atomic_write

            self.catalog = catalog
            with contextlib.suppress(OSError, TypeError):  # without the cache, the next run asks again
                atomic_write(self._cache, orjson.dumps(catalog | {"version": CACHE_VERSION}), private=True)

    def needs_consent(self, session: Session) -> bool:
        return is_context7(self.entry) and session.settings["mcp_context7"] != "on"

    async def use(self, session: Session, action: Callable[[Connection], Awaitable[T]]) -> T:
        """Do something over a live connection. It is tried again only if the server is known not to have acted."""
        if self.needs_consent(session):
            await _ask_for_context7(session)
        # The SDK takes most of a second to load, during which the terminal must stay alive.
        module: Any = await in_thread(importlib.import_module, f"{__package__}.connection")
        outcome: T = await module.use(self, session, action)
        return outcome

    async def discover(self, session: Session) -> Json:
        """Ask the server what it offers now."""
        await self.use(session, lambda connection: connection.refresh(connection.served > 0))
        session.refresh()
        return self.catalog or {}

    def drop(self) -> None:
        """Begin to end the connection. The next use makes a new one."""
        if self.connection:
            self.connection.stop()
            self._ending.append(self.connection)
            self.connection = None

    async def aclose(self) -> None:
        self.drop()
        for connection in list(self._ending):
            await connection.ended()
        self._ending = [connection for connection in self._ending if not connection.finished]


async def _ask_for_context7(session: Session) -> None:
    question = f"Download and run context7 (`{CONTEXT7['command']}`)? It sends documentation queries to context7.com."
    if not await session.ui.confirm(question):
        raise ToolError("The user has not agreed to run context7. They can with `/mcp enable context7`.")
    session.settings.save("mcp_context7", "on")
    session.settings["mcp_context7"] = "on"


class Pool:
    """All the servers of one agent, so that its sessions and sub-agents share their processes."""

    def __init__(self, agent: Agent) -> None:
        self._settings = agent.settings
        self._servers: dict[str, Server] = {}
        self._project_entries: Json | None = None

    def project_entries(self) -> Json:
        """Read once, as it was when trust was checked: a later change must not start anything."""
        if self._project_entries is None and self._settings.trust.trusted:
            self._project_entries = read_project_file(self._settings.project / ".mcp.json")
        return self._project_entries or {}

    def get(self, user: str, name: str, entry: Json, config: Config, project: str) -> Server:
        key = names.digest(ascii((user, name, config, project)))[:32]
        if key not in self._servers:
            self._servers[key] = Server(name, entry, config, key)
        return self._servers[key]

    async def aclose(self) -> None:
        await asyncio.gather(*(server.aclose() for server in self._servers.values()))
