"""Snapshots files around every call that may change them, so that /undo rewinds files and conversation together."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from agent_core import Command, Entry, EntryKind, Session, Setting, Tool, ToolCall, ToolResult, hookimpl

SNAPSHOTS_ENTRY = EntryKind("snapshots")
REWIND_ENTRY = EntryKind("rewind")


CHECKPOINTS = Setting("checkpoints", bool, True, "Snapshot files around changes, for /undo.")
CHECKPOINT_MAX_FILE_MB = Setting("checkpoint_max_file_mb", float, 10.0, "Larger files are left out of snapshots.")
CHECKPOINT_DAYS = Setting("checkpoint_days", float, 30.0, "Days for which automatic snapshots are kept.", minimum=1)


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [CHECKPOINTS, CHECKPOINT_MAX_FILE_MB, CHECKPOINT_DAYS]


@hookimpl
async def wrap_execute(
    session: Session, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]
) -> ToolResult:
    if tool.read_only or not session.settings[CHECKPOINTS]:
        return await proceed()
    from .capture import capture

    return await capture(session, call, tool, proceed)


@hookimpl(optionalhook=True)
async def original_files(session: Session, entries: Sequence[Entry]) -> dict[str, bytes | None] | None:
    """For a plugin that replays a conversation from the files that it began with."""
    from . import plan
    from .shadow import Shadow
    from .steps import steps_in

    return await plan.original_files(Shadow(session), steps_in(entries))


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS


@hookimpl(optionalhook=True)
def project_moved(session: Session, old: str) -> None:
    from .shadow import folder_for

    source, target = folder_for(session.user, old), folder_for(session.user, str(session.project))
    if source.exists() and not target.exists():
        source.rename(target)


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [SNAPSHOTS_ENTRY, REWIND_ENTRY]
