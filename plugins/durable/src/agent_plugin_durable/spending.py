"""What a job has spent, read from its log, so that its limits hold across pauses and takeovers."""

from __future__ import annotations

from collections.abc import Awaitable

from agent_core import ChildEvent, Entry, Event, Json, Session, ToolEnded, Usage, to_json

_CALL, _LIMIT = "job_call", "job_limit"


def count_calls(session: Session) -> None:
    """Calls of sub-agents and nodes are not in the job's own log. Noting them costs a write, so only under a limit."""

    def note(event: Event) -> Awaitable[Entry] | None:
        while isinstance(event, ChildEvent):
            event = event.event
        return session.append(_CALL, {}) if isinstance(event, ToolEnded) else None

    if session.settings["max_tool_calls"] is not None:
        session.subscribe(note)


async def start_anew(session: Session) -> None:
    """Once a limit has failed the job, only a person's retry goes on with it, and that grants the same again."""
    await session.append(_LIMIT, {})


async def spent(session: Session) -> Json:
    steps, calls, usage = 0, 0, Usage()
    for entry in await session.history():
        if entry.kind == _LIMIT:
            steps, calls, usage = 0, 0, Usage()
        elif entry.kind == _CALL:
            calls += 1
        elif entry.kind == "usage":
            usage += Usage(**entry.data)
        elif entry.kind == "message" and entry.data.role == "assistant":
            steps, usage = steps + 1, usage + (entry.data.usage or Usage())
    return {"steps": steps, "tool_calls": calls, "usage": to_json(usage)}
