"""The SDK's entry point."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncGenerator, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from .._base.errors import AgentError, ConfigError, ToolError
from .._config.core_settings import SETTINGS
from .._config.secrets import Secrets
from .._config.settings import Settings
from .._contracts.models import Model
from .._contracts.providers import Provider
from .._contracts.tools import Tool, ToolContext, as_tool
from .._host.plugins import Plugins
from .._host.providers import Providers
from .._permissions.rules import parse_rules
from .log import MemoryStore, SessionStore
from .services import Services, ServiceUser
from .session import Session

if TYPE_CHECKING:
    from .._base.events import Event, RunResult
    from .._contracts.ui import UI
    from .attachments import File
    from .calls.gate import Approver


class Agent(ServiceUser):
    """Plugins, settings and services, shared by any number of sessions.

    `plugins` takes names, "all", modules and objects. Every installed provider is loaded besides; with
    `plugins=None` the setting of that name decides. Any other keyword is a setting.
    """

    def __init__(
        self,
        model: str | Model | None = None,
        *,
        tools: Iterable[Any] = (),
        plugins: str | Iterable[Any] | None = (),
        cwd: str | os.PathLike[str] | None = None,
        name: str = "agent",
        description: str = "",
        approver: Approver | None = None,
        ui: UI | None = None,
        store: SessionStore | None = None,
        services: Mapping[Any, Any] | None = None,
        import_patience: float | None = None,
        **settings: Any,
    ) -> None:
        self.name, self.description, self.approver, self.ui = name, description, approver, ui
        self.tools = [as_tool(tool) for tool in tools]
        self.cwd = Path(os.path.realpath(os.path.expanduser(cwd or ".")))
        if not self.cwd.is_dir():
            raise ConfigError(f"The working folder {self.cwd} does not exist.")
        self.fixed_model = model if isinstance(model, Model) else None
        self.memory_store: MemoryStore = MemoryStore()
        self.given_services = {**(services or {}), **({} if store is None else {SessionStore: store})}
        chosen = [plugins] if isinstance(plugins, str) else list(plugins or ())
        self._plugin_objects = [plugin for plugin in chosen if not isinstance(plugin, str)]
        settings["plugins"] = None if plugins is None else [plugin for plugin in chosen if isinstance(plugin, str)]
        settings["model"] = None if self.fixed_model else model
        self._by_loop: dict[asyncio.AbstractEventLoop | None, Services] = {}
        self._closers: dict[asyncio.AbstractEventLoop, AsyncGenerator[None, None]] = {}
        self.check_tool_names = False  # the command line sets it
        self._reported: set[str] = set()
        self.settings, self.plugins = self._load(settings, import_patience)

    def _load(self, arguments: Mapping[str, Any], patience: float | None = None) -> tuple[Settings, Plugins]:
        settings = Settings(self.cwd, SETTINGS, arguments)
        plugins = Plugins(settings, self._plugin_objects, patience)
        settings.declared |= {setting.name: setting for setting in plugins.collect_now("register_settings")}
        settings.apply({})
        for key in ("allowed_tools", "disallowed_tools", "allow_permissions"):
            parse_rules(map(str, settings[key]))
        return settings, plugins

    def load_again(self) -> tuple[Settings, Plugins]:
        """Read settings and plugins anew, without using them yet. Fails if a working plugin has broken."""
        settings, plugins = self._load(self.settings.arguments)
        for info in plugins.infos:
            if info.status == "failed" and info.name in self.plugins:
                raise ConfigError(f"Nothing was reloaded, because the plugin {info.name} fails: {info.error}")
        return settings, plugins

    async def adopt(self, settings: Settings, plugins: Plugins) -> None:
        """Switch to what `load_again` gave. No session may be open but the one that is reloading."""
        await self.aclose()
        self.settings, self.plugins = settings, plugins
        for derived in ("_providers", "secrets"):
            vars(self).pop(derived, None)

    @cached_property
    def _providers(self) -> Providers:
        return Providers(self.plugins)

    @property
    def providers(self) -> list[Provider]:
        return self._providers.all

    @cached_property
    def secrets(self) -> Secrets:
        return Secrets(self.settings, self._providers.key_variables())

    def resolve_model(self, name: str = "") -> Model:
        """The model of that name, or else this agent's own."""
        if self.fixed_model and not name:
            return self.fixed_model
        return self._services.model(name or self.settings["model"], self.settings)

    def unreported_warnings(self) -> list[str]:
        fresh = [text for text in self.plugins.warnings if text not in self._reported]
        self._reported.update(fresh)
        return fresh

    # Conversations

    def session(self, id: str | None = None, **options: Any) -> Session:
        """The stored conversation with that id, or a new one. `Session` lists the options; any setting is one."""
        return Session(self, id, **options)

    async def selected_session(self) -> str | None:
        """For front ends: the conversation that flags ask to continue, if any."""
        await self.open_services()
        return next(iter(await self.plugins.call("select_session", agent=self)), None)

    async def run(
        self, prompt: str, *, files: Iterable[File] = (), output_type: Any = None, **options: Any
    ) -> RunResult:
        """Run a prompt in a new conversation."""
        session, paused = self.session(**options), False
        try:
            async with session:
                result = await session.run(prompt, files=files, output_type=output_type)
            paused = result.status == "paused"
            return result
        finally:
            if not paused and "id" not in options:  # nobody can come back to it, and a service must not grow
                self.memory_store.discard(session.user, session.id)

    def run_sync(self, prompt: str, **options: Any) -> RunResult:
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            raise AgentError("run_sync cannot be used while an event loop is running. Use `await agent.run(...)`.")

        async def run_and_close() -> RunResult:
            async with self:
                return await self.run(prompt, **options)

        return asyncio.run(run_and_close())

    async def stream(self, prompt: str, **options: Any) -> AsyncGenerator[Event, None]:
        """The events of a run in a new conversation. The options are those of `Session.run`."""
        session = self.session()
        try:
            async with session:
                async for event in session.stream(prompt, **options):
                    yield event
        finally:
            if not (hasattr(session, "log") and session.pending):
                self.memory_store.discard(session.user, session.id)

    def as_tool(self, name: str = "", description: str = "") -> Tool:
        """This agent as another's tool. It spends the caller's budget and never has more rights than the caller."""

        async def ask(context: ToolContext, request: str) -> str:
            result = await context.delegate(tool.name, request, agent=self)
            if not result.text:
                raise ToolError(f"{tool.name} finished without an answer.")
            return result.text

        about = description or self.description or f"Hand a request to the agent {self.name} and get its answer."
        tool = Tool(ask, name=name or self.name, description=about, parallel=True, effects=lambda *_: ())
        return tool

    # Services

    @property
    def _services(self) -> Services:
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        return self._by_loop.get(loop) or self._by_loop.setdefault(loop, Services(self))

    async def open_services(self) -> Services:
        loop = asyncio.get_running_loop()
        if loop not in self._closers:
            self._closers[loop] = self._close_with(loop)
            await anext(self._closers[loop])
        return self._services

    async def _close_with(self, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
        """A loop finalises its async generators as it shuts down, so an agent that nobody closes leaks nothing."""
        try:
            yield
        finally:
            await self.aclose()
            self._by_loop.pop(loop, None)
            self._closers.pop(loop, None)

    async def aclose(self) -> None:
        """Close every open service. Using the agent again opens them anew."""
        for key in (asyncio.get_running_loop(), None):
            if services := self._by_loop.get(key):
                await services.aclose()

    async def __aenter__(self) -> Self:
        await self.open_services()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
