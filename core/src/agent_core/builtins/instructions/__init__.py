"""Standing instructions: the user's own, the project's, and a subfolder's once work reaches it."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from agent_core import (
    Command,
    Effect,
    EntryKind,
    InstructionFile,
    PromptSection,
    Session,
    Tool,
    ToolCall,
    ToolResult,
    command,
    config_dir,
    core_settings,
    hookimpl,
    hookspec,
    resolve,
)

from .standing import REACHED_ENTRY, Standing

_NAMES = ("AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md")


class Hooks:
    @staticmethod
    @hookspec
    def register_instruction_files(session: Session, folder: Path | None) -> Iterable[InstructionFile]:
        """The files that belong to a folder of the project, or with None to the user. Asked once a run for each."""
        return ()


@hookimpl
def register_hookspecs() -> list[Any]:
    return [Hooks]


@hookimpl
def register_instruction_files(folder: Path | None) -> list[InstructionFile]:
    if folder is None:
        return [InstructionFile(config_dir() / "AGENTS.md")]
    return [InstructionFile(folder / name) for name in _NAMES]


def _is_on(session: Session) -> bool:
    asked_for = session.settings.origin(core_settings.CONTEXT_FILES).kind in ("session", "argument", "env")
    return session.settings[core_settings.CONTEXT_FILES] and (asked_for or session.system_prompt.describes_host)


@hookimpl
async def lifespan(session: Session) -> AsyncIterator[None]:
    if session.ui.interactive and not session.parent and _is_on(session):
        await Standing.of(session).sections()  # so that the person sees them listed before the first prompt
    yield


@hookimpl
async def register_prompt_sections(session: Session) -> list[PromptSection]:
    return await Standing.of(session).sections() if _is_on(session) else []


@hookimpl
async def wrap_execute(
    session: Session,
    call: ToolCall,
    tool: Tool,
    effects: Sequence[Effect],
    proceed: Callable[[], Awaitable[ToolResult]],
) -> ToolResult:
    if not (tool.effects and _is_on(session) and session.running):
        return await proceed()
    folder = await resolve(tool.folder(session, call.arguments)) if tool.folder else None
    await Standing.of(session).notice(effects, folder)
    result = await proceed()
    if isinstance(quoted := (result.details or {}).get("quoted_files"), list):  # the next step may well edit them
        await Standing.of(session).notice([Effect("read", str(path)) for path in quoted])
    return result


@command
async def instructions(session: Session, args: str) -> None:
    """List the instruction files that the model has."""
    loaded = await Standing.of(session).loaded() if _is_on(session) else []
    if loaded:
        session.ui.table(("FILE", "CHARACTERS"), [(each.name, f"{len(each.text):,}") for each in loaded])
    else:
        session.ui.print("No instruction file is loaded. /init writes an AGENTS.md for this project.")


@hookimpl(tryfirst=True)  # so that a template or skill of that name wins
def register_commands() -> list[Command]:
    return [instructions]


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [REACHED_ENTRY]
