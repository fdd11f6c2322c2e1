"""Slash-command dispatch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from .._base.awaiting import resolve
from .._base.errors import AgentError, ConfigError, describe_error, suggestion
from .._contracts.contributions import Command


async def dispatch(commands: Mapping[str, Command], session: Any, name: str, args: str) -> str | None:
    """Run a command, and return the prompt that it gives, if any."""
    spellings = {alias.lower(): each for each in commands.values() for alias in each.aliases}
    named = {each.name: each for each in commands.values() if not (each.fallback and each.name in spellings)}
    spellings |= {each.name.lower(): each for each in named.values()}
    if not (command := named.get(name) or spellings.get(name.lower())):
        hint = suggestion(f"/{name}", (f"/{each}" for each in spellings))
        raise ConfigError(f"There is no command /{name}.{hint} /help lists them.")
    try:
        prompt = await resolve(command.function(session, args))
    except AgentError:
        raise
    except Exception as error:
        raise AgentError(f"/{name} failed: {describe_error(error)}") from error
    return prompt or None
