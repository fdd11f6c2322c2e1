"""The /sandbox command."""

from __future__ import annotations

import os
import sys
from datetime import datetime

from agent_core import ConfigError, Confiner, Executor, Session

from . import SANDBOX, SANDBOX_NETWORK
from .executor import require_support
from .mechanisms import LANDLOCK, looking_mechanism
from .vault import earlier_versions, restore


async def run(session: Session, args: str) -> None:
    verb, _, name = args.strip().partition(" ")
    if verb in ("on", "off") and not name:
        await _switch(session, verb == "on")
    elif verb == "restore":
        _restore(session, name.strip())
        return
    elif verb:
        raise ConfigError("Usage: /sandbox, /sandbox on, /sandbox off or /sandbox restore [PATH|NUMBER].")
    session.ui.print(await _status(session))


async def _switch(session: Session, wanted: bool) -> None:
    if wanted:
        require_support(session)
    if wanted != session.service(Executor).confined:
        session.agent.settings.apply({SANDBOX.name: wanted})
        await session.reload()  # The executor is chosen as the agent loads, and earlier jobs must not run on.


async def _status(session: Session) -> str:
    if session.service(Executor).confined:
        hosts = "any host" if session.settings[SANDBOX_NETWORK] else "only the hosts that you grant"
        return f"The sandbox is on: commands run unasked, write only the workspace, and reach {hosts}."
    if await session.service(Confiner).prepare(session):
        tool = "Seatbelt" if sys.platform == "darwin" else "bubblewrap"
        unasked = f"confined to looking by {'Landlock' if looking_mechanism(session) == LANDLOCK else tool}"
    else:
        unasked = "only if they are on a list, since they cannot be confined here"
    return f"The sandbox is off. Commands run unasked {unasked}. /sandbox on lets them write the workspace too."


def _restore(session: Session, name: str) -> None:
    versions = earlier_versions(session)
    if not name:
        rows = [
            [
                str(number),
                os.path.relpath(path, session.cwd),
                f"{datetime.fromtimestamp(facts.st_mtime):%b %d %H:%M}",
                f"{facts.st_size:,}",
            ]
            for number, (path, facts) in enumerate(((path, copy.lstat()) for copy, path in versions[:40]), 1)
        ]
        if not rows:
            return session.ui.print("No sandboxed command has replaced an ignored file.")
        return session.ui.table(["number", "file", "written", "bytes"], rows)
    matching = (
        each for number, each in enumerate(versions, 1) if name == str(number) or each[1] == session.resolve(name)
    )
    if (found := next(matching, None)) is None:
        raise ConfigError(f"No earlier version of {name} is kept. /sandbox restore lists those that are.")
    if not restore(session, *found):
        raise ConfigError(f"Something is in the way of {found[1]}. Its earlier version is {found[0]}.")
    return session.ui.print(f"Restored {os.path.relpath(found[1], session.cwd)}. What it replaced is kept too.")
