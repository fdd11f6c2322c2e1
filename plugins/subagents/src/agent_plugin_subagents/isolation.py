"""A sub-agent in a git worktree of its own."""

from __future__ import annotations

import re
import zlib
from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent_core import AgentError, Json, Notice, Session, ToolContext, ToolResult


def worktree_name(context: ToolContext, description: str) -> str:
    """The same when a paused call goes on, and different for every other call."""
    words = re.findall(r"[a-z0-9]+", description.lower())[:4]
    call = f"{context.session.id} {context.call.id} {context.call.arguments['prompt']}"
    return "-".join((*words, f"{zlib.crc32(call.encode(errors='replace')):08x}"))


async def in_worktree(
    parent: Session, name: str, options: Json, work: Callable[[], Awaitable[ToolResult]]
) -> ToolResult:
    """Do the work, whose child session is made with `options`. Its report then says where the changes are."""
    from agent_plugin_git import Worktree

    try:
        # Inside the parent's workspace, since a child never has more rights than its parent.
        worktree = await Worktree.enter(parent.agent, name, under=parent.cwd)
    except AgentError as error:
        return ToolResult.error(f"The sub-agent did not start. {error}")
    where = f"{worktree.folder.relative_to(parent.cwd)}, on the branch {worktree.branch}"
    try:
        helper = worktree.agent_for(parent, runner=None, output_type=None, output_validators=(), handoffs=())
        options["agent"] = helper
        options.setdefault("model", parent.model)
        async with helper:
            result = await work()
    finally:
        if not (removed := await worktree.leave()):
            parent.emit(Notice(f"A sub-agent's work is in {where}.", "info"))
    note = "It changed nothing, so its worktree was removed." if removed else f"Its work is in {where}, and not merged."
    return replace(result, text=f"{result.text}\n\n{note}")
