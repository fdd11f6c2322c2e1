"""One agent's plugins: pluggy registers and validates them, and this dispatcher calls them."""

from __future__ import annotations

import contextlib
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import pluggy

from .._base.awaiting import resolve
from .._base.errors import AgentError, ConfigError, Suspend, suggestion
from .._contracts import hookspecs
from .discovery import Candidate, discover, plugin_name

if TYPE_CHECKING:
    from .._config.settings import Settings

T = TypeVar("T")


class PluginInfo(NamedTuple):
    name: str
    source: str
    distribution: str
    version: str
    status: str  # loaded, disabled, failed or slow
    error: str = ""
    seconds: float = 0.0
    plugin: Any = None


class Implementation(NamedTuple):
    plugin: str
    function: Callable[..., Any]
    argnames: tuple[str, ...]

    def __call__(self, arguments: dict[str, Any]) -> Any:
        return self.function(*[arguments[name] for name in self.argnames])


class Plugins:
    """`patience` is how many seconds to wait for an import, where an incomplete set of plugins will do."""

    def __init__(self, settings: Settings, objects: Iterable[Any] = (), patience: float | None = None) -> None:
        self.infos: list[PluginInfo] = []
        self.warnings: list[str] = []
        self.broken_hooks: dict[tuple[str, str], str] = {}  # (plugin, hook) -> its error
        self._manager = pluggy.PluginManager("agent")
        self._manager.add_hookspecs(hookspecs)
        self._ordered: dict[str, list[Implementation]] = {}
        candidates = discover(settings) + [Candidate(_name_of(each), "object", each) for each in objects]
        named, disabled, required = (
            {plugin_name(name) for name in settings[key]} for key in ("plugins", "disabled_plugins", "required_plugins")
        )
        names = [candidate.name for candidate in candidates]
        for missing in sorted((named | required) - {"all", *names}):
            raise ConfigError(f"The plugin {missing} is not installed.{suggestion(missing, names)}")
        if patience is None:
            named |= _needed_by(
                [each for each in candidates if each.name in named - disabled or each.source == "object"]
            )
        for candidate in candidates:
            wanted = bool({"all", candidate.name} & (named | required)) or candidate.source in ("path", "object")
            if candidate.name in disabled or (not wanted and candidate.source in ("user", "project")):
                info = self._info(candidate, "disabled")
            else:
                info = self._load(candidate, wanted or candidate.source == "built-in", patience)
            if info.status in ("failed", "disabled") and candidate.name in required:
                raise ConfigError(f"The required plugin {info.name} is not loaded: {info.error or 'it is disabled'}")
            self.infos.append(info)
        for specs in self.collect_now("register_hookspecs"):
            try:
                self._manager.add_hookspecs(specs)
            except (ValueError, pluggy.PluginValidationError) as error:
                self.warn(f"The hooks in {specs!r} do not fit their implementations: {error}")
        self._warn_of_misspelt_hooks()

    def __contains__(self, name: str) -> bool:
        return self._manager.has_plugin(name)

    def warn(self, text: str) -> None:
        if text not in self.warnings:
            self.warnings.append(text)

    def implementations(self, hook: str) -> list[Implementation]:
        if hook not in self._ordered:
            caller = getattr(self._manager.hook, hook, None)
            order = [name for name, _ in self._manager.list_name_plugin()]
            found = sorted(
                caller.get_hookimpls() if caller else (),
                key=lambda each: (each.trylast - each.tryfirst, order.index(each.plugin_name)),
            )
            self._ordered[hook] = [Implementation(each.plugin_name, each.function, each.argnames) for each in found]
        return self._ordered[hook]

    def collect_now(self, hook: str, **arguments: Any) -> list[Any]:
        """All that a sync `register_*` hook gives. A plugin whose hook fails is named and left out."""
        items: list[Any] = []
        for implementation in self.implementations(hook):
            try:
                items += implementation(arguments) or ()
            except Exception as error:
                self._hook_failed(implementation, hook, error)
        return items

    async def collect(self, hook: str, **arguments: Any) -> list[tuple[str, Any]]:
        """The same for a hook that may be async, each item with the name of its plugin."""
        items: list[tuple[str, Any]] = []
        for implementation in self.implementations(hook):
            try:
                given = implementation(arguments)
                if given and not isinstance(given, list | tuple):
                    given = await resolve(given)
                items += [(implementation.plugin, item) for item in given or ()]
            except Exception as error:
                self._hook_failed(implementation, hook, error)
        return items

    def by_name(self, what: str, items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """Resolve clashes: the later wins, with a warning."""
        winners: dict[str, tuple[str, Any]] = {}
        for plugin, item in items:
            if item.name in winners and (loser := winners[item.name][0]) != plugin:
                self.warn(f"Both {loser} and {plugin} supply the {what} {item.name}; the one from {plugin} is used.")
            winners[item.name] = (plugin, item)
        return {name: item for name, (_, item) in winners.items()}

    async def call(self, hook: str, **arguments: Any) -> list[Any]:
        """Call each implementation in turn, and return the results that are not None. Errors propagate."""
        results = [await resolve(implementation(arguments)) for implementation in self.implementations(hook)]
        return [result for result in results if result is not None]

    def wrap(self, hook: str, subject: str, innermost: Callable[..., Awaitable[T]], **arguments: Any) -> Awaitable[T]:
        """Run middleware around `innermost`. What `proceed` is given replaces the argument named `subject`."""
        layers = self.implementations(hook)

        async def enter(depth: int, value: Any) -> T:
            if depth == len(layers):
                return await innermost(value)

            def proceed(changed: Any = value) -> Awaitable[T]:
                return enter(depth + 1, changed)

            result: T | None = await resolve(layers[depth](arguments | {subject: value, "proceed": proceed}))
            if result is None:
                raise AgentError(f"{hook} of the plugin {layers[depth].plugin} must return what `proceed` returns.")
            return result

        return enter(0, arguments[subject]) if layers else innermost(arguments[subject])

    def _hook_failed(self, implementation: Implementation, hook: str, error: Exception) -> None:
        if isinstance(error, ConfigError | Suspend):
            raise error
        self.broken_hooks[implementation.plugin, hook] = describe(error)
        self.warn(f"The plugin {implementation.plugin} failed in {hook}: {describe(error)}")

    def _load(self, candidate: Candidate, wanted: bool, patience: float | None) -> PluginInfo:
        started = time.perf_counter()
        plugin = None
        try:
            plugin = candidate.load() if patience is None else _load_within(candidate, patience)
            if plugin is None:
                return self._info(candidate, "slow", f"still importing after {patience:g} s")
            if not (wanted or hasattr(plugin, "register_providers") or hasattr(plugin, "register_protocols")):
                return self._info(candidate, "disabled")
            self._register(plugin, candidate.name)
        except (Exception, SystemExit) as error:
            if not wanted:
                return self._info(candidate, "disabled")
            if candidate.source == "object" or getattr(plugin, "required", False) is True:
                raise ConfigError(f"The plugin {candidate.name} failed to load: {describe(error)}") from error
            self.warn(f"The plugin {candidate.name} failed to load and is skipped: {describe(error)}")
            return self._info(candidate, "failed", describe(error))
        return self._info(candidate, "loaded")._replace(seconds=time.perf_counter() - started, plugin=plugin)

    def _register(self, plugin: Any, name: str) -> None:
        while name in self:  # two instances of one class
            name += "_"
        try:
            self._manager.register(plugin, name)
            for caller in self._manager.get_hookcallers(plugin) or ():
                for each in caller.get_hookimpls():
                    if each.plugin is plugin and (each.wrapper or each.hookwrapper):
                        raise ValueError(f"{caller.name} is a pluggy wrapper; use a wrap_ hook and `proceed`")
        except Exception:
            if name in self:  # pluggy leaves the hooks that it had accepted
                self._manager.unregister(name=name)
            raise

    def _warn_of_misspelt_hooks(self) -> None:
        """An unknown hook may belong to a plugin that is absent, so only one close to a core hook is reported."""
        for hook, plugin in self._unknown_hooks():
            import difflib

            if close := difflib.get_close_matches(hook, dir(hookspecs), n=1, cutoff=0.88):
                self.warn(f"The plugin {plugin} implements {hook}, which is no hook. Did you mean {close[0]}?")

    def _unknown_hooks(self) -> Iterator[tuple[str, str]]:
        for hook, caller in vars(self._manager.hook).items():
            if not caller.has_spec():
                yield from ((hook, each.plugin_name) for each in caller.get_hookimpls() if not each.optionalhook)

    @staticmethod
    def _info(candidate: Candidate, status: str, error: str = "") -> PluginInfo:
        return PluginInfo(candidate.name, candidate.source, candidate.distribution, candidate.version, status, error)


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, AgentError) else f"{type(error).__name__}: {error}"


def _needed_by(candidates: Iterable[Candidate]) -> set[str]:
    """A plugin's `requires` names others that come with it."""
    needed: set[str] = set()
    for candidate in candidates:
        if candidate.source in ("installed", "object"):
            with contextlib.suppress(Exception, SystemExit):  # loading it for real reports the failure
                needed.update(map(plugin_name, getattr(candidate.load(), "requires", ())))
    return needed


def _name_of(plugin: Any) -> str:
    return plugin_name(getattr(plugin, "__name__", type(plugin).__name__).rpartition(".")[2])


def _load_within(candidate: Candidate, seconds: float) -> Any:
    from concurrent.futures import Future, wait

    outcome: Future[Any] = Future()

    def load() -> None:
        try:
            outcome.set_result(candidate.load())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=load, daemon=True).start()
    return outcome.result() if wait([outcome], seconds).done else None


def lazy_names(package: str, /, **modules: Iterable[str]) -> Callable[[str], Any]:
    """A `__getattr__` for an entry module. Each keyword lists the names of a module that loads on first use."""
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find
