"""Choosing the conversation to go on with."""

from __future__ import annotations

import os
from pathlib import Path

from agent_core import Agent, ConfigError, Notice, Session, SessionStore, in_thread

from .catalog import Catalog, Conversation
from .declarations import CONTINUE_SESSION, PICK, RESUME
from .tree import fork

_PICKER_LENGTH = 200


async def choices(catalog: Catalog, project: Path) -> dict[str, str]:
    """A label for each recent conversation, by id. This project's come first."""
    here = await in_thread(catalog.recent, project, _PICKER_LENGTH)
    labels = {each.id: f"{each.title or each.id} · {each.age}" for each in here}
    for each in await in_thread(catalog.recent, None, _PICKER_LENGTH):
        labels.setdefault(each.id, f"{each.title or each.id} · {each.age} · {each.project}")
    return labels


async def _picked(agent: Agent) -> str | None:
    if not (agent.ui and agent.ui.interactive):
        raise ConfigError("-r needs an id here, since only the REPL has the picker. `agent -l` lists the ids.")
    labels = await choices(Catalog.of(agent), agent.settings.project)
    if not (chosen := await agent.ui.select("Resume which conversation?", labels)):
        agent.ui.print(f"{'None was chosen' if labels else 'None is stored'}, so this is a new conversation.", "dim")
    return chosen


async def selected(agent: Agent) -> str | None:
    """What `-r` or `-c` asks for."""
    settings = agent.settings
    if settings[RESUME] and settings[CONTINUE_SESSION]:
        raise ConfigError("-c and -r each choose a conversation. Pass one of them.")
    if settings[RESUME] == PICK:
        return await _picked(agent)
    if settings[RESUME]:
        return await id_of(agent, settings[RESUME])
    if not (latest := await in_thread(Catalog.of(agent).recent, settings.project, 1)):
        raise ConfigError(
            f"There is no conversation to continue in {settings.project}. Drop -c to start one. If the folder "
            "has moved, find it with `agent sessions list --all` and pass -r ID."
        )
    return latest[0].id


async def id_of(owner: Agent | Session, name: str) -> str:
    """Any store can tell a whole id; only ours knows titles and beginnings of ids."""
    user = owner.user if isinstance(owner, Session) else "local"
    if not Catalog.find_for(owner) and await owner.service(SessionStore).load(user, name):
        return name
    return (await in_thread(Catalog.of(owner).find, name)).id


async def offer_fork(session: Session) -> bool:
    """True if the session has moved to a copy of its busy conversation."""
    if session.parent or not session.ui.interactive:
        return False
    if not await session.ui.confirm("This conversation is busy with a turn elsewhere. Go on in a fork of it?"):
        return False
    entries = await session.log.tree()
    await session.switch(await fork(session, entries[-1].id if entries else None))
    session.ui.print(f"Now in the fork {session.id}. The original is unchanged.")
    return True


async def relink(session: Session, catalog: Catalog, conversation: Conversation) -> str:
    count = await in_thread(catalog.relink, conversation, session.project)
    if not os.path.isdir(conversation.project):
        await session.call_hook("project_moved", old=conversation.project)
    return f"Moved {count} conversation(s) to {session.project}."


async def offer_relink(session: Session) -> None:
    catalog = Catalog.find_for(session)
    if not (catalog and (stored := await in_thread(catalog.get, session.id))) or stored.project == str(session.project):
        return
    gone = "" if os.path.isdir(stored.project) else ", which no longer exists"
    if gone and session.ui.interactive:
        question = f"This conversation belongs to {stored.project}{gone}. Move that folder's conversations here?"
        if await session.ui.confirm(question):
            session.ui.print(await relink(session, catalog, stored))
        return
    session.emit(
        Notice(
            f"This conversation belongs to {stored.project}{gone}. It goes on in {session.project}. To move it "
            f"here, so that -c and -l find it, use /session relink or `agent sessions relink {session.id}`."
        )
    )
