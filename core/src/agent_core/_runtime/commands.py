"""Slash-command dispatch."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .._base.awaiting import resolve
from .._base.errors import AgentError, ConfigError, suggestion
from .._host.plugins import describe

if TYPE_CHECKING:
    from .._contracts.contributions import Command
    from .session import Session

# A first word with a second slash in it is a path, and so part of a prompt.
_COMMAND = r"\s*/(\w[\w:.-]*)(?:\s+(.*))?"


def split_command(line: str) -> tuple[str, str] | None:
    """The name and arguments, if the line is a slash command."""
    match = re.fullmatch(_COMMAND, line, re.DOTALL) if "/" in line else None
    return (match[1], (match[2] or "").strip()) if match else None


def first_word(args: str) -> tuple[str, str]:
    """A command's first argument, and the rest. Either may be empty."""
    word, rest, *_ = *args.split(maxsplit=1), "", ""
    return word, rest


async def all_commands(session: Session) -> dict[str, Command]:
    found = session.plugins.by_name("command", await session.plugins.collect("register_commands", session=session))
    session.report_warnings()
    return found


async def dispatch(session: Session, name: str, args: str) -> str | None:
    """Run a command, and return the prompt that it gives, if any."""
    commands = await all_commands(session)
    spellings = {alias.lower(): each for each in commands.values() for alias in each.aliases}
    spellings |= {each.name.lower(): each for each in commands.values()}
    if not (command := commands.get(name) or spellings.get(name.lower())):
        hint = suggestion(f"/{name}", (f"/{each}" for each in spellings))
        raise ConfigError(f"There is no command /{name}.{hint} /help lists them.")
    try:
        prompt = await resolve(command.function(session, args))
    except AgentError:
        raise
    except Exception as error:
        raise AgentError(f"/{name} failed: {describe(error)}") from error
    return prompt or None
