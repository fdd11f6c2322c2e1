"""From a model's name to a model, through the plugins' providers."""

from __future__ import annotations

from collections.abc import Iterable

from .._base.errors import ConfigError
from .._config.settings import Settings
from .._contracts.models import Model
from .._contracts.providers import Provider
from .plugins import Plugins


class Providers:
    def __init__(self, plugins: Plugins) -> None:
        self.all: list[Provider] = sorted(plugins.collect_now("register_providers"), key=lambda each: each.priority)[
            ::-1
        ]

    def key_variables(self) -> Iterable[str]:
        return (name for provider in self.all for name in provider.key_variables)

    def resolve(self, name: str, settings: Settings) -> Model:
        providers = self.all
        defaults = (each.default_model(settings) for each in providers if each.default_model)
        name = name or next(filter(None, defaults), "")
        if not name:
            raise ConfigError(
                "No model is set. Pass -m NAME, set a provider's key such as OPENAI_API_KEY, "
                "or use -m local, which needs the local plugin and no key."
            )
        for provider in providers:
            if model := provider.resolve(name, settings):
                return model
        raise ConfigError(
            f"No installed provider serves the model {name!r}. Write it as PROVIDER/NAME, give its server with -u URL, "
            "or add its plugin, as in `agent plugins install local`."
        )
