"""Providers say where a model is served, and wire protocols how to talk to it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._config.settings import Settings
from .models import Model, ModelInfo


class Endpoint(NamedTuple):
    """Where a model is served, and the one key that may be sent there.

    Attributes:
        url: The API's base URL, such as `https://api.openai.com/v1`.
        key: The key for this URL, or empty. A protocol sends no other, and sends this one nowhere else.
        protocol: The name of a `WireProtocol`.
        owner: The name of the provider whose server this is. Empty for a URL of the user's own.
        wire_name: What the server calls the model. Empty if that is the name that the user gave.
        quirks: How the server is known to differ from its protocol. `agent_core.wire.WireModel` lists them.
        full_name: The model's full name, under which it is recorded and priced, if the user gave a short one.
        info: The model's window and prices, if they override the catalog.
        cache_header: A header that takes the conversation's id, so that its requests reach the same cache.
    """

    url: str
    key: str = ""
    protocol: str = "openai"
    owner: str = ""
    wire_name: str = ""
    quirks: tuple[str, ...] = ()
    full_name: str = ""
    info: ModelInfo | None = None
    cache_header: str = ""

    def __repr__(self) -> str:
        return f"<Endpoint of {self.owner or 'the user'} over {self.protocol}>"  # a URL may hold a key too


class WireProtocol(NamedTuple):
    """A way to talk to an endpoint. A plugin returns these from `register_protocols`.

    Attributes:
        name: What `-P` and `Endpoint.protocol` call it. Letter case is ignored.
        build: `build(name, endpoint)` makes the model that users call `name`. A subclass of
            `agent_core.wire.WireModel` is such a callable.
    """

    name: str
    build: Callable[[str, Endpoint], Model]


class Provider(NamedTuple):
    """Who serves the models of certain names. A plugin returns these from `register_providers`.

    Attributes:
        name: Shown by `/setup`, and the name of its entry in the setting `api_keys`.
        resolve: `resolve(name, settings)` returns an `Endpoint`, a ready `Model`, or None for a name that is
            not its own. It raises `ConfigError` if the name is its own but cannot be used, as with no key.
        default_model: `default_model(settings)` names the model to use when none is set, if its key is present.
        key_variables: Environment variables that hold its keys. They are masked, and kept from child processes.
        priority: Providers with a higher one are asked first.
        models: `models(settings)` gives names to offer in pickers.
    """

    name: str
    resolve: Callable[[str, Settings], Endpoint | Model | None]
    default_model: Callable[[Settings], str | None] | None = None
    key_variables: tuple[str, ...] = ()
    priority: int = 0
    models: Callable[[Settings], Iterable[str]] | None = None
