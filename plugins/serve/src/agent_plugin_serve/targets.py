"""What is served: an agent or a workflow, with the server's flags on top of its own settings."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from agent_core import Agent, ConfigError, core_settings


def as_agent(target: Any) -> Agent:
    agent = target.as_agent() if hasattr(target, "as_agent") else target
    if not isinstance(agent, Agent):
        raise ConfigError(f"A {type(target).__name__} cannot be served. Give an Agent or a compiled workflow.")
    return agent


def load_target(name: str, command: Agent) -> Agent:
    """A bare graph has no plugins of its own, so its nodes get those of the command."""
    from agent_plugin_workflows import load

    found, flags = load(name), command.settings.arguments
    if not isinstance(found, Agent):
        loading = {key: flags.get(key) for key in ("trust", "plugin_paths", "disabled_plugins", "terminal")}
        found = found.as_agent(plugins=command.settings[core_settings.PLUGINS], **loading)
    return configure(found, flags)


def configure(agent: Agent, values: Mapping[str, Any]) -> Agent:
    agent.settings.overlay(values)
    return agent
