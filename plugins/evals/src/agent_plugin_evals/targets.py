"""Objects of the user's program, named as `module:name` or `file.py:name`."""

from __future__ import annotations

import pkgutil
import sys
from pathlib import Path
from typing import Any

from agent_core import Agent, ConfigError, core_settings, describe_error


def find(target: str) -> Any:
    source, _, name = target.rpartition(":")
    if not (source and name):
        raise ConfigError(f"{target} names no object. Write module:name or file.py:name.")
    folder = Path.cwd()
    if source.endswith(".py"):
        if not (path := Path(source).expanduser().resolve()).is_file():
            raise ConfigError(f"There is no file {path}.")
        folder, source = path.parent, path.stem
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        return pkgutil.resolve_name(f"{source}:{name}")
    except Exception as error:
        raise ConfigError(f"{target} failed to load: {describe_error(error)}") from error


def agent_under_test(target: str | None, command: Agent) -> Agent:
    """The command's own agent, or else the named one with the command's flags on top."""
    if not target:
        return command
    found = find(target)
    if not isinstance(found, Agent) and hasattr(found, "as_agent"):  # a bare graph has no plugins of its own
        found = found.as_agent(plugins=command.settings[core_settings.PLUGINS])
    if not isinstance(found, Agent):
        raise ConfigError(f"{target} is a {type(found).__name__}, not an Agent or a compiled workflow.")
    found.settings.overlay(command.settings.arguments)
    return found
