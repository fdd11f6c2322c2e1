"""`/agent ...`."""

from __future__ import annotations

import shutil

from agent_core import ConfigError, Session, data_dir, new_id
from agent_core.kit.files import private_dir

from . import ACTIVE_AGENT, ROLE
from .definitions import DEFAULT, Definition, find, load_all, to_markdown
from .roles import narrow, overrides

USAGE = "Usage: /agent list | view NAME | use NAME | clear | rm NAME | studio [WHAT IT IS FOR]"


def completions(session: Session) -> list[str]:
    names = [each.name for each in load_all(session).values()]
    return ["list", "clear", "studio", *(f"{verb} {name}" for verb in ("view", "use", "rm") for name in names)]


async def run(session: Session, args: str) -> None:
    verb, *rest = args.split(maxsplit=1) or ["list"]
    match verb.lower(), rest:
        case "list", []:
            _list(session)
        case "view", [name]:
            definition = find(session, name)
            session.ui.print(f"{definition.path or 'Built in'}\n{to_markdown(definition)}".rstrip())
        case "use", [name]:
            await _use(session, find(session, name))
        case "clear", []:
            await _use(session, DEFAULT)
        case "rm" | "remove", [name]:
            await _remove(session, find(session, name))
        case "studio", _:
            from .studio import converse

            await converse(session, "".join(rest))
        case _:
            raise ConfigError(USAGE)


def _list(session: Session) -> None:
    active = session.state.get(ROLE, DEFAULT).name
    rows = [
        (each.name + " (active)" * (each.name == active), each.scope, each.model or "inherit", each.description[:70])
        for each in load_all(session).values()
    ]
    session.ui.table(("AGENT", "FROM", "MODEL", "DESCRIPTION"), rows)


async def _use(session: Session, definition: Definition) -> None:
    # An agent that cannot work must fail before the conversation is left.
    narrow(session.child("check"), definition)
    if model := overrides(session, definition).get("model"):
        session.models.resolve(model)
    session.settings[ACTIVE_AGENT] = "" if definition is DEFAULT else definition.name
    await session.switch()
    session.ui.print(f"Now running as {definition.name}, in a new conversation.")


async def _remove(session: Session, definition: Definition) -> None:
    if definition.path is None:
        raise ConfigError("The default agent is built in and cannot be deleted.")
    if definition.scope not in ("user", "project", "extra"):
        raise ConfigError(f"{definition.path} belongs to {definition.scope}, so it is left alone. Remove it there.")
    kept = private_dir(data_dir() / "removed-agents") / f"{new_id()}-{definition.path.name}"
    shutil.move(definition.path, kept)
    session.ui.print(f"Removed {definition.name}. Its file is now {kept}")
    if session.state.get(ROLE, DEFAULT).name == definition.name:
        await _use(session, DEFAULT)
