"""From a model's name to a model, through the plugins' providers and wire protocols."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from .._base.errors import ConfigError, suggestion
from .._config import core_settings
from .._config.settings import Settings
from .._contracts.models import Model
from .._contracts.providers import Endpoint, Provider, WireProtocol
from .plugins import Plugins


class Providers:
    def __init__(self, plugins: Plugins, agent: object) -> None:
        self._plugins, self._agent = plugins, agent
        # Among equals, the one registered last is asked first.
        self.all: list[Provider] = plugins.collect_now("register_providers")[::-1]
        self.all.sort(key=lambda each: -each.priority)

    @cached_property
    def protocols(self) -> dict[str, WireProtocol]:
        return {each.name.lower(): each for each in self._plugins.collect_now("register_protocols")}

    def key_variables(self) -> Iterable[str]:
        return (name for provider in self.all for name in provider.key_variables)

    def check_protocol(self, settings: Settings) -> None:
        """Refuse an unknown `-P`, even if the model in use would ignore it."""
        if settings[core_settings.PROTOCOL]:
            self._protocol(settings[core_settings.PROTOCOL], settings.origin(core_settings.PROTOCOL))

    def resolve(self, name: str, settings: Settings) -> Model:
        self.check_protocol(settings)
        name = name or self._default_model(settings)
        for provider in self.all:
            found = provider.resolve(name, settings)
            if isinstance(found, Endpoint):
                protocol = self._protocol(found.protocol, f"provider {provider.name}")
                model = protocol.build(found.full_name or name, found)
                if found.info:
                    model.info = found.info
                return model
            if found:
                return found
        advice = " ".join(self._plugins.collect_now("explain_missing", agent=self._agent, name=name.partition("/")[0]))
        usual = "Write it as PROVIDER/NAME, give its server with -u URL, or install the plugin that serves it."
        raise ConfigError(f"No installed provider serves the model {name!r}. {advice or usual}")

    def _protocol(self, name: str, source: object) -> WireProtocol:
        if protocol := self.protocols.get(name.lower()):
            return protocol
        hint = suggestion(name.lower(), self.protocols) or " Is the plugin that has it installed and enabled?"
        known = ", ".join(sorted(self.protocols)) or "none"
        raise ConfigError(f"There is no protocol called {name} ({source}).{hint} Available: {known}.")

    def _default_model(self, settings: Settings) -> str:
        for provider in self.all:
            if provider.default_model and (name := provider.default_model(settings)):
                return name
        keyless = (
            name for each in self.all if each.models and not each.key_variables for name in each.models(settings)
        )
        offer = f" -m {name} needs no key." if (name := next(keyless, None)) else ""
        raise ConfigError(f"No model is set. Pass -m NAME, or set a provider's key such as OPENAI_API_KEY.{offer}")
