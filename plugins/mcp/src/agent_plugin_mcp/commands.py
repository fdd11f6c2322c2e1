"""Managing servers: `/mcp ...`, and the work behind `agent mcp ...`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, Literal

from agent_core import AgentError, ConfigError, Json, Session, suggestion

from . import MCP_DISABLED, MCP_SERVERS, roster_of
from .config import describe_entry, is_context7, parse, split
from .names import alias
from .server import Server

Scope = Literal["user", "project"]
ADD_USAGE = "add [--project] [-e KEY=VALUE] [-H 'Name: value'] [--transport sse] NAME COMMAND... | URL"


async def list_servers(session: Session) -> None:
    servers = roster_of(session)

    def state(name: str) -> str:
        if not (server := servers.servers.get(name)):
            return f"invalid: {servers.problems[name]}" if name in servers.problems else "disabled"
        if server.needs_consent(session):
            return "asks before its first start"
        if server.error:
            return f"failed: {server.error:.80}"
        running = "connected" if server.connection and server.connection.usable else "starts on first use"
        return f"{len(server.catalog['tools'])} tools, {running}" if server.catalog else running

    rows = [(name, source, state(name), describe_entry(entry)) for name, (source, entry) in servers.entries.items()]
    if rows:
        session.ui.table(("SERVER", "FROM", "STATE", "COMMAND OR URL"), [session.mask(list(row)) for row in rows])
    else:
        session.ui.print("No MCP servers. Add one with: /mcp add NAME COMMAND")
    if (session.project / ".mcp.json").exists() and not session.settings.trust.trusted:
        session.ui.print("This project's .mcp.json is ignored until you run `agent trust`.", "warning")


async def add(session: Session, words: Sequence[str]) -> None:
    name, entry, scope, start = _read_addition(list(words))
    if name in (stored := _stored(session, scope)) and stored[name] != entry:
        raise ConfigError(f"There is already an MCP server called {name}. Remove it first, or choose another name.")
    try:
        parse(entry, session.settings.environ)
    except ValueError as error:
        raise ConfigError(f"The MCP server {name} was not added: {error}.") from None
    session.settings.save(MCP_SERVERS, stored | {name: entry}, scope)
    _set_disabled(session, name, False)
    if is_context7(entry):
        _save(session, "mcp_context7", "on")
    session.ui.print(f"MCP server '{name}' added.")
    if start:
        try:
            await connect(session, name)
        except AgentError as error:
            session.ui.print(f"{error}\nIt stays configured; `mcp connect {name}` tries again.", "warning")


def _read_addition(words: list[str]) -> tuple[str, Json, Scope, bool]:
    """Options come before the command, whose own options are none of ours, or anywhere around a URL."""
    entry: Json = {}
    plain: list[str] = []
    flags = set()
    while words and (len(plain) < 2 or _is_url(plain[1])):
        word = words.pop(0)
        if word == "--":
            break
        if word in ("--project", "--no-connect"):
            flags.add(word)
        elif word in ("-s", "--scope") and words[:1] in (["user"], ["project"]):
            flags.add(f"--{words.pop(0)}")
        elif word in ("-t", "--transport") and words:
            entry["type"] = words.pop(0)
        elif word in ("-e", "--env", "-H", "--header") and words:
            field, separator = ("env", "=") if word in ("-e", "--env") else ("headers", ":")
            key, found, value = words.pop(0).partition(separator)
            if not found:
                raise ConfigError(f"{word} takes NAME{separator}VALUE.")
            entry.setdefault(field, {})[key.strip()] = value.strip()
        elif word.startswith("-"):
            raise ConfigError(f"{word} is not understood here. Usage: mcp {ADD_USAGE}")
        else:
            plain.append(word)
    if len(plain := plain + words) < 2:
        raise ConfigError(f"Usage: mcp {ADD_USAGE}")
    name, target, *args = plain
    if not re.fullmatch(r"\w[\w.-]{0,63}", name):
        raise ConfigError(f"{name!r} cannot name a server: use up to 64 letters, digits, dots, dashes or underscores.")
    entry = ({"url": target} if _is_url(target) else {"command": target} | ({"args": args} if args else {})) | entry
    return name, entry, "project" if "--project" in flags else "user", "--no-connect" not in flags


def _is_url(word: str) -> bool:
    return word.lower().startswith(("http://", "https://"))


async def remove(session: Session, name: str) -> None:
    source, entry = _declared(session, name)
    server = roster_of(session).servers.get(name)
    if source in ("user", "project"):
        scope: Scope = "user" if source == "user" else "project"
        kept = {other: value for other, value in _stored(session, scope).items() if other != name}
        session.settings.save(MCP_SERVERS, kept, scope)
    elif source != "built in":
        raise ConfigError(f"{name} comes from {source}. Remove it there, or use `mcp disable {name}`.")
    if name == "context7" or is_context7(entry):
        _save(session, "mcp_context7", "off")
    if server:
        await server.aclose()
    session.ui.print(f"MCP server '{name}' removed.")


async def connect(session: Session, name: str) -> None:
    server = _server(session, name)
    await server.aclose()
    catalog = await server.discover(session)
    rows = [(alias(server.prefix, tool["name"]), tool["description"][:70]) for tool in catalog["tools"]]
    rows += [(f"/{alias(server.prefix, each['name'])}", each["description"][:70]) for each in catalog["prompts"]]
    session.ui.print(f"{name} offers {len(catalog['tools'])} tools and {len(catalog['prompts'])} prompts.")
    if rows:
        session.ui.table((), session.mask([list(row) for row in rows]))


async def enable(session: Session, name: str) -> None:
    if name == "context7" or is_context7(_declared(session, name)[1]):
        _save(session, "mcp_context7", "on")
    _set_disabled(session, name, False)
    if roster_of(session).is_disabled(name):
        raise ConfigError(f"{name} is turned off in its own entry or by another source of mcp_disabled.")
    session.ui.print(f"MCP server '{name}' enabled.")


async def disable(session: Session, name: str) -> None:
    _declared(session, name)
    server = roster_of(session).servers.get(name)
    _set_disabled(session, name, True)
    if server:
        await server.aclose()
    session.ui.print(f"MCP server '{name}' disabled.")


async def login(session: Session, name: str) -> None:
    from .oauth import sign_in_now

    await sign_in_now(_remote(session, name), session)
    await connect(session, name)


async def logout(session: Session, name: str) -> None:
    from .oauth import sign_out

    await sign_out(_remote(session, name), session)
    session.ui.print(f"Signed out of {name}.")


BY_NAME = {"remove": remove, "connect": connect, "enable": enable, "disable": disable, "login": login, "logout": logout}


async def run(session: Session, args: str) -> None:
    try:
        verb, *words = split(args) or ["list"]
    except ValueError as error:
        raise ConfigError(f"The arguments of /mcp cannot be read: {error}.") from None
    verb = {"rm": "remove", "ls": "list"}.get(verb.lower(), verb.lower())
    if verb == "list" and not words:
        await list_servers(session)
    elif verb == "add":
        await add(session, words)
    elif verb in BY_NAME and len(words) == 1:
        await BY_NAME[verb](session, words[0])
    else:
        raise ConfigError(f"Usage: /mcp list, /mcp {'|'.join(BY_NAME)} NAME, or /mcp {ADD_USAGE}")


def completions(session: Session) -> list[str]:
    return ["list", "add", *(f"{verb} {name}" for verb in BY_NAME for name in roster_of(session).entries)]


def _declared(session: Session, name: str) -> tuple[str, Any]:
    if name not in (entries := roster_of(session).entries):
        raise ConfigError(f"There is no MCP server called {name}.{suggestion(name, entries)} `mcp list` shows them.")
    return entries[name]


def _server(session: Session, name: str) -> Server:
    _declared(session, name)
    if not (server := (servers := roster_of(session)).servers.get(name)):
        raise ConfigError(f"The MCP server {name} cannot be used: {servers.problems.get(name, 'it is disabled')}.")
    return server


def _remote(session: Session, name: str) -> Server:
    if not (server := _server(session, name)).config.url:
        raise ConfigError(f"{name} is a local program, with no sign-in.")
    return server


def _stored(session: Session, scope: Scope) -> Json:
    return dict(session.settings.stored(scope).get("mcp_servers") or {})


def _save(session: Session, setting: str, value: str) -> None:
    session.settings.save(setting, value)
    session.settings[setting] = value


def _set_disabled(session: Session, name: str, disabled: bool) -> None:
    names = list(session.settings.stored("user").get("mcp_disabled") or ())
    if disabled != (name in names):
        session.settings.save(MCP_DISABLED, [*names, name] if disabled else [n for n in names if n != name])
