"""Keeping entry modules light."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any


def lazy_names(package: str, /, **modules: Iterable[str]) -> Callable[[str], Any]:
    """A module-level `__getattr__` that imports a package's names on first use.

    Args:
        package: The package's `__name__`.
        **modules: For each module in it, the names that it holds.
    """
    homes = {name: module for module, names in modules.items() for name in names}

    def find(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        return getattr(import_module(f"{package}.{homes[name]}"), name)

    return find
