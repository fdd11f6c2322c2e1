"""Edges that are more than a pair of names."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from agent_core import ConfigError

from .values import END, Send


class Branch(NamedTuple):
    source: str
    router: Callable[[Any], Any]
    routes: dict[Any, str] | None  # None where the router names nodes itself
    is_async: bool

    def targets(self, choice: Any) -> list[str | Send]:
        labels = list(choice) if isinstance(choice, list | tuple | set) else [choice]
        if (routes := self.routes) is None:
            return labels
        for label in labels:
            if not (isinstance(label, Send) or label in routes or label == END):
                known = ", ".join(map(repr, routes))
                raise ConfigError(f"The router after {self.source} chose {label!r:.100}, but its routes are {known}.")
        return [label if isinstance(label, Send) else routes.get(label, END) for label in labels]


class Join(NamedTuple):
    sources: tuple[str, ...]
    target: str

    @property
    def name(self) -> str:
        return f"{' + '.join(self.sources)} -> {self.target}"


class Arrow(NamedTuple):
    """An edge as it is checked and drawn.

    Attributes:
        source: A node or START.
        target: A node or END.
        label: The router's label for it, "join", or empty.
        conditional: Whether a router or a `Command` decides if it is taken.
    """

    source: str
    target: str
    label: str = ""
    conditional: bool = False
