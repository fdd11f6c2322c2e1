"""What a job has spent, read from its log, so that its limits hold across pauses and takeovers."""

from __future__ import annotations

from collections.abc import Awaitable

from agent_core import Entry, Event, Json, Session, ToolEnded, Usage, core_settings, to_json

from . import CALL_ENTRY, LIMIT_ENTRY


def count_calls(session: Session) -> None:
    """Calls of sub-agents and nodes are not in the job's own log. Noting them costs a write, so only under a limit."""

    def note(event: Event) -> Awaitable[Entry] | None:
        return session.append(CALL_ENTRY, {}) if isinstance(event.unwrapped, ToolEnded) else None

    if session.settings[core_settings.MAX_TOOL_CALLS] is not None:
        session.events.subscribe(note)


async def start_anew(session: Session) -> None:
    """Once a limit has failed the job, only a person's retry goes on with it, and that grants the same again."""
    await session.append(LIMIT_ENTRY, {})


async def spent(session: Session) -> Json:
    steps, calls, usage = 0, 0, Usage()
    for entry in await session.log.branch():
        if entry.kind == LIMIT_ENTRY:
            steps, calls, usage = 0, 0, Usage()
        elif entry.kind == CALL_ENTRY:
            calls += 1
        elif entry.kind == "usage":
            usage += Usage(**entry.data)
        elif entry.kind == "message" and entry.data.role == "assistant":
            steps, usage = steps + 1, usage + (entry.data.usage or Usage())
    return {"steps": steps, "tool_calls": calls, "usage": to_json(usage)}
