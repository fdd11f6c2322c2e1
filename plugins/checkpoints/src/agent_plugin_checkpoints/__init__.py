"""Snapshots files around every call that may change them, so that /undo rewinds files and conversation together."""

from __future__ import annotations

from collections.abc import Awaitable, Callable

from agent_core import Command, Session, Setting, Tool, ToolCall, ToolResult, hookimpl


@hookimpl
def register_settings() -> list[Setting]:
    return [
        Setting("checkpoints", bool, True, "Snapshot files around changes, for /undo."),
        Setting("checkpoint_max_file_mb", float, 10.0, "Larger files are left out of snapshots."),
        Setting("checkpoint_days", float, 30.0, "Days for which automatic snapshots are kept.", minimum=1),
    ]


@hookimpl
async def wrap_execute(
    session: Session, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]
) -> ToolResult:
    if tool.read_only or not session.settings["checkpoints"]:
        return await proceed()
    from .capture import capture

    return await capture(session, call, tool, proceed)


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS
