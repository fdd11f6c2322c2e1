"""What each file held when the model last saw it.

The record travels in the log, so it follows the conversation through resuming, branching and undoing.
"""

from __future__ import annotations

import zlib
from pathlib import Path
from typing import NamedTuple

from agent_core import Json, Session, ToolContext

from . import SEEN_ENTRY

ABSENT = "absent"
_DETAIL = "file_seen"  # the same record, in a result's details


class Seen(NamedTuple):
    path: str
    stamp: str
    encoding: str = ""
    whole: bool = False  # the model has seen all of it, not just a page or the text around an edit


def stamp_of(data: bytes | None) -> str:
    return ABSENT if data is None else f"{len(data)}:{zlib.crc32(data):08x}"


def remember(context: ToolContext, seen: Seen) -> Json:
    """Returns what the result's details must carry."""
    if not context.session.log.has_call(context.call.id):  # A plugin's call leaves no message.
        context.session.state.setdefault("builtin_tools", {})[seen.path] = seen
    return {_DETAIL: seen._asdict()}


async def remember_shown(session: Session, seen: Seen) -> None:
    """Record the content that a person is being asked about."""
    await session.append(SEEN_ENTRY, seen._asdict())


async def last_seen(session: Session, path: Path, context: ToolContext | None = None) -> Seen | None:
    by_model = context is not None and session.log.has_call(context.call.id)
    unlogged: Seen | None = session.state.get("builtin_tools", {}).get(str(path))
    if unlogged and not by_model:
        return unlogged
    for entry in reversed(await session.log.branch() if session.entries("summary") else session.entries()):
        record = (
            (entry.data.details or {}).get(_DETAIL)
            if entry.kind == "message"
            else entry.kind == SEEN_ENTRY and entry.data
        )
        if record and record["path"] == str(path):
            return Seen(record["path"], record["stamp"], record["encoding"], record.get("whole", False))
    return unlogged
