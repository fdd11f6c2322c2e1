"""Typed graphs of functions, agents and tools. `api.py` lists the public names, which load on first use."""

from importlib import import_module
from typing import TYPE_CHECKING

from agent_core import EntryKind, Subcommand, hookimpl

if TYPE_CHECKING:
    from .api import *  # noqa: F403
else:

    def __getattr__(name):
        probed = name in ("required", "requires", "register_providers")  # by the plugin loader, on every start
        if probed or (name.startswith("_") and name != "__all__"):
            raise AttributeError(name)
        api = import_module(".api", __name__)
        if name not in (*api.__all__, "__all__"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(api, name)


CHECKPOINT_ENTRY = EntryKind("checkpoint")


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("workflow", "agent_plugin_workflows.cli:app", "Run, resume and draw workflows.")]


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [CHECKPOINT_ENTRY]
