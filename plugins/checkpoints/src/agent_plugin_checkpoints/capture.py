"""Recording what one call did to the project's files."""

from __future__ import annotations

import os
import time
from collections.abc import Awaitable, Callable

from agent_core import (
    AgentError,
    Effect,
    Notice,
    Session,
    StoreError,
    Tool,
    ToolCall,
    ToolResult,
    describe_error,
    resolve,
)

from . import SNAPSHOTS_ENTRY


async def capture(
    session: Session, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]
) -> ToolResult:
    family = [session]
    while parent := family[-1].parent:
        family.append(parent)
    # Outside a run, as with `!command`, it is the person who makes the change.
    if not any(each.running for each in family) or not (effects := await _changing_effects(session, call, tool)):
        return await proceed()

    from .shadow import Shadow, TooLarge
    from .steps import Step

    root = family[-1]  # a sub-agent's changes belong to the turn that started it
    shadow, state = Shadow(root), root.state.setdefault("checkpoints", {})
    written = [session.resolve(effect.target) for effect in effects if effect.kind == "write"]
    inside = [path.relative_to(root.project).as_posix() for path in written if path.is_relative_to(root.project)]
    outside = [str(path) for path in written if not path.is_relative_to(root.project) and path.parts[1:2] != ("dev",)]
    paths = inside if all(effect.kind == "write" and not effect.indirect for effect in effects) else None
    missed = dict.fromkeys(outside, "outside the project")
    step = Step(os.urandom(4).hex(), paths=paths, missed=missed, began=time.time())

    async def give_up(why: str) -> None:
        if state.get("warned") != why:
            state["warned"] = why
            root.emit(Notice(f"/undo will not cover what {call.name} changes: {why}"))
        await root.append(SNAPSHOTS_ENTRY, Step(step.id, missed={f"whatever {call.name} changed": why.rstrip(".")}))

    before = None
    try:
        if paths is None and "too_large" in state:
            raise TooLarge(state["too_large"])
        root.ui.status("checkpoints", "" if shadow.folder.exists() else "taking the first snapshot")
        before = await shadow.snapshot(paths) if paths != [] else None
    except (AgentError, OSError) as error:
        if isinstance(error, TooLarge):
            state["too_large"] = str(error)
        await give_up(describe_error(error))
    finally:
        root.ui.status("checkpoints", "")
    if before is None:
        if paths == []:
            await root.append(SNAPSHOTS_ENTRY, step)
        return await proceed()

    # Stored first, so that even a call that is killed half-way can be undone.
    await root.append(SNAPSHOTS_ENTRY, step.beginning(before))
    try:
        return await proceed()
    finally:
        try:
            done = step.between(before, await shadow.snapshot(paths))
            shadow.remember(done)
            await root.append(SNAPSHOTS_ENTRY, done)
        except StoreError:
            raise
        except (AgentError, OSError) as error:
            root.emit(
                Notice(f"No snapshot was taken after {call.name}, so /undo will ask first: {describe_error(error)}")
            )


async def _changing_effects(session: Session, call: ToolCall, tool: Tool) -> list[Effect]:
    """A tool that declares nothing may change anything."""
    if not tool.effects:
        return [Effect("call")]
    effects = await resolve(tool.effects(session, tool.validate(call.arguments)))
    changing = (each for each in effects if each.kind in ("write", "command", "call"))
    return [each for each in changing if not (each.harmless or each.no_files)]
