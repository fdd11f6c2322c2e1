"""The file tools: read, write, edit, grep and find."""

from __future__ import annotations

import os
from collections.abc import Sequence

from agent_core import (
    Effect,
    EntryKind,
    Json,
    Message,
    PromptSection,
    RuleAlias,
    Session,
    Tool,
    ToolContext,
    ToolResult,
    hookimpl,
    tool,
)

from . import guidance
from .asking import ask_user, is_answerable

SEEN_ENTRY = EntryKind("file_seen")


def _existing(session: Session, path: str) -> str:
    """The path itself or, if there is no such file, the one that looks the same."""
    if os.path.exists(os.path.join(session.cwd, os.path.expanduser(path))):
        return path
    from .lookalikes import lookalike

    return lookalike(session.cwd, path) or path


def _reads_file(session: Session, arguments: Json) -> list[Effect]:
    return [Effect("read", _existing(session, arguments["path"]))]


def _searches(session: Session, arguments: Json) -> list[Effect]:
    return [Effect("read", arguments["path"] or ".")]


def _writes(session: Session, arguments: Json) -> list[Effect]:
    return [Effect("write", arguments["path"])]


def _edits(session: Session, arguments: Json) -> list[Effect]:
    # A failed edit quotes the file, so what may not be read may not be edited.
    reading = Effect("read", arguments["path"])
    denied = session.rights.judge(reading).action == "refuse"
    return [*_writes(session, arguments), *([reading] if denied else [])]


async def _preview(session: Session, arguments: Json) -> str:
    from .changing import preview

    return await preview(session, arguments)


@tool(read_only=True, effects=_reads_file)
async def read(context: ToolContext, path: str, offset: int = 0, limit: int = 0, encoding: str = "") -> ToolResult:
    """Read a text file (numbered lines, 2000 at most), an image or a PDF, or list a folder.

    Args:
        offset: First line, from 1
        limit: Number of lines
        encoding: Only if not UTF-8
    """
    from .reading import read_path

    return await read_path(context, path, _existing(context.session, path), offset, limit, encoding)


@tool(effects=_writes, preview=_preview)
async def write(context: ToolContext, path: str, content: str) -> ToolResult:
    """Create a file, with its folders, or replace all its content. To change part of a file, use edit."""
    from .changing import apply

    return await apply(context, {"path": path, "content": content})


@tool(aliases=["multi_edit", "notebook_edit"], effects=_edits, preview=_preview)
async def edit(
    context: ToolContext, path: str, old_string: str, new_string: str, replace_all: bool = False
) -> ToolResult:
    """Replace text in a file. Copy old_string exactly, without line numbers; it must be unique unless replace_all."""
    from .changing import apply

    change = {"path": path, "old_string": old_string, "new_string": new_string, "replace_all": replace_all}
    return await apply(context, change)


@tool(read_only=True, effects=_searches, timeout=120)
async def grep(session: Session, pattern: str, path: str = "", glob: str = "") -> ToolResult:
    """Search file contents by regex; (?i) ignores case. Gives file:line:text. Skips git-ignored and secret files.

    Args:
        path: File or folder
        glob: Such as *.py
    """
    from .searching import search_contents

    return await search_contents(session, pattern, path, glob)


@tool(read_only=True, effects=_searches, timeout=120, aliases=["glob", "ls"])
async def find(session: Session, glob: str, path: str = "") -> ToolResult:
    """List files by name, such as *.py or src/**/*.{ts,tsx}. Skips git-ignored and secret files."""
    from .searching import search_names

    return await search_names(session, glob, path)


@hookimpl(tryfirst=True)
def register_tools(session: Session) -> list[Tool]:
    return [read, write, edit, grep, find, *([ask_user] if is_answerable(session) else [])]


@hookimpl
async def register_prompt_sections(session: Session) -> list[PromptSection]:
    return await guidance.sections(session)


@hookimpl(optionalhook=True)
def working_state(dropped: Sequence[Message]) -> str:
    return guidance.recently_changed(dropped)


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [SEEN_ENTRY, guidance.UNCOMMITTED_ENTRY]


@hookimpl
def register_policy() -> list[RuleAlias]:
    return [RuleAlias("edit", "write")]
