"""A server's prompts as slash commands."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from agent_core import Command, ConfigError, Json, Session

from .config import split
from .names import alias
from .server import Server


def commands(server: Server) -> Iterator[Command]:
    for prompt in server.catalog["prompts"] if server.catalog else ():
        name = alias(server.prefix, prompt["name"])
        hint = " ".join(f"<{each}>" if required else f"[{each}]" for each, required in prompt["arguments"].items())
        run = partial(_expand, server, prompt, f"Usage: /{name} {hint}")
        yield Command(name, run, prompt["description"].partition("\n")[0], hint)


async def _expand(server: Server, prompt: Json, usage: str, session: Session, line: str) -> str:
    arguments = _arguments(list(prompt["arguments"]), line)
    if missing := [name for name, required in prompt["arguments"].items() if required and name not in arguments]:
        raise ConfigError(f"{missing[0]} is missing. {usage}")
    text = await server.use(session, lambda connection: connection.get_prompt(session, prompt["name"], arguments))
    return session.mask(text if prompt["arguments"] or not line else f"{text}\n\n{line}")


def _arguments(names: list[str], line: str) -> dict[str, str]:
    """`name=value` words, then the others in order. The last argument takes what is left."""
    try:
        words = split(line)
    except ValueError:  # an apostrophe
        words = line.split()
    given, rest = {}, []
    for word in words:
        name, equals, value = word.partition("=")
        if equals and name in names:
            given[name] = value
        else:
            rest.append(word)
    open_names = [name for name in names if name not in given]
    if len(rest) > len(open_names) > 0:
        rest[len(open_names) - 1 :] = [" ".join(rest[len(open_names) - 1 :])]
    return given | dict(zip(open_names, rest, strict=False))
