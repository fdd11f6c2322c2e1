"""Providers: who serves a model of a given name."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

from .._config.settings import Settings
from .models import Model


class Endpoint(NamedTuple):
    """Where a model is served, and the key that may be sent there."""

    url: str
    key: str
    protocol: str
    owner: str


class WireProtocol(NamedTuple):
    """A way to talk to an endpoint, chosen with `-P NAME`."""

    name: str
    build: Callable[[str, Endpoint], Model]


class Provider(NamedTuple):
    """`resolve(name, settings)` returns None for a name that is not its own. Higher priorities are asked first."""

    name: str
    resolve: Callable[[str, Settings], Model | None]
    default_model: Callable[[Settings], str | None] | None = None  # given when its key is present
    key_variables: tuple[str, ...] = ()  # masked, and kept from child processes
    priority: int = 0
    models: Callable[[Settings], Iterable[str]] | None = None  # names to offer in pickers
