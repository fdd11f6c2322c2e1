"""The remote agents of the `a2a_agents` setting, as tools. The A2A library loads at the first call."""

from __future__ import annotations

from typing import Any

from agent_core import Agent, ConfigError, Tool, ToolContext

from . import A2A_AGENTS

_KEYS = ("url", "token_env", "description")


def configured_tools(agent: Agent) -> list[Tool]:
    return [_tool(name, entry) for name, entry in agent.settings[A2A_AGENTS].items()]


def _tool(name: str, entry: Any) -> Tool:
    entry = {"url": entry} if isinstance(entry, str) else entry
    well_formed = isinstance(entry, dict) and all(key in _KEYS and isinstance(entry[key], str) for key in entry)
    if not (well_formed and entry.get("url")):
        raise ConfigError(f"a2a_agents.{name} must be a URL, or an object with the keys {', '.join(_KEYS)}.")

    def connect(agent: Agent) -> Agent:
        from .remote import RemoteAgent

        variable = entry.get("token_env")
        if variable and not agent.settings.environ.get(variable):
            raise ConfigError(f"The remote agent {name} needs its token in the variable {variable}, which is unset.")
        return RemoteAgent(entry["url"], token=agent.settings.environ.get(variable or "", ""), name=name, cwd=agent.cwd)

    async def ask(context: ToolContext, request: str) -> str:
        return (await context.delegate(name, request, agent=context.session.shared(connect))).text

    description = entry.get("description") or f"Hand a request to the remote agent {name} and get its answer."
    return Tool(ask, name=name, description=description, parallel=True)
