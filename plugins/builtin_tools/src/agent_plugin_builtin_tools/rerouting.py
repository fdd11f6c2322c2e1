"""Calls that stand for other calls. Each of those passes hooks and rules as if the model had sent it."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent_core import Session, Tool, ToolCall, ToolError, ToolResult

from . import spellings, tools

MOST_PATHS = 20


def _is_for(session: Session, call: ToolCall, ours: Tool) -> bool:
    """Another plugin's tool of the same name has its own arguments."""
    known = session.toolbox.get(call.name) if call.name == ours.name else None
    return known is not None and known.function is ours.function


def as_editor_command(session: Session, call: ToolCall) -> ToolCall:
    """The call that a command of `str_replace_editor`, an alias of edit, stands for."""
    if "command" not in call.arguments or not _is_for(session, call, tools.edit):
        return call
    arguments = dict(call.arguments)
    match arguments.pop("command"):
        case "str_replace":
            return replace(call, arguments={"new_string": ""} | arguments)
        case "view":
            return replace(call, name=tools.read.name, arguments=spellings.read_arguments(arguments))
        case "create":
            return replace(call, name=tools.write.name, arguments=spellings.renamed(arguments, spellings.WRITE))
        case "insert" | "undo_edit":
            raise ToolError("Nothing changed. Call edit with path, old_string (text that is there now) and new_string.")
    return call


def searched_paths(session: Session, call: ToolCall) -> list[str]:
    """The paths of a grep or find that gives a list of them."""
    paths = call.arguments.get("path")
    if not (isinstance(paths, list) and any(_is_for(session, call, each) for each in (tools.grep, tools.find))):
        return []
    if len(paths) > MOST_PATHS:
        raise ToolError(f"Give at most {MOST_PATHS} paths, or their folder and a glob.")
    return list(dict.fromkeys(paths)) if all(isinstance(path, str) for path in paths) else []


async def search_each(
    paths: list[str], call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]
) -> ToolResult:
    results = [await proceed(replace(call, arguments=call.arguments | {"path": path})) for path in paths]
    if len(results) == 1:
        return results[0]
    text = "\n".join(f"[In {path}]\n{result.text}" for path, result in zip(paths, results, strict=True))
    if all(result.is_error for result in results):
        return replace(results[0], text=text)
    quoted = [name for result in results for name in (result.details or {}).get("quoted_files", ())]
    return ToolResult(text, details={"summary": f"{len(paths)} paths", "quoted_files": quoted})
