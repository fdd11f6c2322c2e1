"""The servers' part of `agent doctor`."""

from __future__ import annotations

import os
import shutil

from agent_core import Session, ToolError

from . import MCP_FIRST_WAIT, roster_of
from .server import Server


async def check_servers(session: Session, connect: bool) -> list[tuple[str, str, str]]:
    session.settings[MCP_FIRST_WAIT] = 0  # `connect` alone decides whether a server starts
    roster = roster_of(session)
    found = [(name, "fail", problem) for name, problem in roster.problems.items()]
    for name, server in roster.servers.items():
        if not server.needs_consent(session):
            found.append((name, *await _check(session, server, connect)))
    return [(f"MCP server {name}", status, detail) for name, status, detail in found]


async def _check(session: Session, server: Server, connect: bool) -> tuple[str, str]:
    if argv := server.config.argv:
        program = str(session.cwd / server.config.cwd / argv[0]) if os.path.dirname(argv[0]) else argv[0]
        if not shutil.which(program, path=server.config.env.get("PATH")):
            return "fail", f"The program {argv[0]} was not found. Install it, or give its full path."
    if not connect:
        return "ok", "configured; not contacted"
    try:
        await server.look(session, ask=False)
    except ToolError as error:
        return "fail", str(error)
    return "ok", f"answers, with {len(server.catalog['tools']) if server.catalog else 0} tools"
