"""How one `bash` call will run: confined to looking, or with the rights that the gate must first agree to."""

from __future__ import annotations

import asyncio
import os
import re
from pathlib import Path
from typing import NamedTuple

from agent_core import Confiner, Effect, Executor, Session

from .parser import LineReader


class Plan(NamedTuple):
    effects: list[Effect]
    folder: Path
    looking: bool = False
    listed: bool = False
    """All of it is on the list of commands that only read."""
    tame_git: bool = False
    moves: bool = False
    """It may end in another folder."""
    vetted: bool = False
    """Nothing in it but git's checked queries can read git's objects and settings."""


def is_read_only(session: Session) -> bool:
    return any(restriction.read_only for restriction in session.rights.restrictions)


async def make_plan(session: Session, reader: LineReader, *, wants_more: bool) -> Plan:
    if reader.queries:
        await asyncio.to_thread(reader.ask_git)
    listed = all(effect.harmless for effect in reader.effects())
    granted = all(session.permits(effect._replace(harmless=False)) for effect in reader.effects())
    tame_git = reader.runs_git and not (granted and session.settings.trust.trusted)
    moves = re.search(r"\b(cd|pushd|popd)\b", reader.line) is not None
    if await _is_confined(session, reader, listed=listed, granted=granted, wants_more=wants_more):
        looking = [
            each._replace(harmless=True, looking=True) for each in reader.effects() if each not in reader.temporary
        ]
        return Plan(
            looking or [Effect("command", reader.line, harmless=True, looking=True)],
            reader.cwd,
            True,
            listed,
            tame_git,
            moves,
            vetted=listed and reader.runs_git and not reader.reaches_git_files,
        )
    if reader.searches and not granted:
        await asyncio.to_thread(reader.check_searches)
    return Plan(reader.effects(), reader.cwd, False, listed, tame_git, moves)


async def _is_confined(session: Session, reader: LineReader, *, listed: bool, granted: bool, wants_more: bool) -> bool:
    effects = [effect for effect in reader.effects() if effect not in reader.temporary]
    if reader.needs_more or any(effect.kind != "command" or effect.sensitive for effect in effects):
        return False
    if not is_read_only(session):
        if wants_more or session.service(Executor).confined:
            return False
        # A listed search loses nothing by being confined, and then passes over the secrets files.
        if (granted and not reader.searches) if listed else all(map(session.permits, reader.effects())):
            return False
    if reader.confinable is None:
        confiner = session.find_service(Confiner)
        reader.confinable = (
            confiner is not None
            and await confiner.prepare(session)
            and all(confiner.shows(session, path) for path in reader.elsewhere if os.path.exists(path))
        )
    return reader.confinable
