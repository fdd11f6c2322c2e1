"""What scripts written for Claude Code expect, where that differs from our own names."""

from __future__ import annotations

import json
import os
import re
import shlex
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from agent_core import Effect, Json, Session, ToolCall, ToolResult
from agent_core.kit.files import atomic_write

# The first name is the one that a script is told; a matcher may use any.
CLAUDE_TOOLS = {
    "bash": ("Bash",),
    "skill_run": ("Bash",),
    "skill_exec": ("Bash",),
    "bash_output": ("BashOutput",),
    "kill_bash": ("KillShell",),
    "read": ("Read",),
    "write": ("Write",),
    "edit": ("Edit", "MultiEdit", "NotebookEdit"),
    "grep": ("Grep",),
    "find": ("Glob", "LS"),
    "todo": ("TodoWrite",),
    "task": ("Task", "Agent"),
    "skill_load": ("Skill",),
    "webfetch": ("WebFetch",),
    "websearch": ("WebSearch",),
}
_ARGUMENTS = {
    **dict.fromkeys(("read", "write", "edit"), ("path", "file_path")),
    "find": ("glob", "pattern"),
    "bash": ("timeout_ms", "timeout"),
    "task": ("agent", "subagent_type"),
}
PROJECT_VARIABLES = ("AGENT_PROJECT_DIR", "PIGO_PROJECT_DIR", "CLAUDE_PROJECT_DIR")
_NAMES = "|".join(name for names in CLAUDE_TOOLS.values() for name in names)
_CLAUDE_SIGNS = rf"""["'|(]({_NAMES})["'|)]|[\s=]({_NAMES})(\)|\s+\])|hook_event_name|hookSpecificOutput|CLAUDE_"""
_LONGEST_SCRIPT = 200_000


def source_text(command: str, project: Path) -> str:
    """The command, and the text of the scripts that it names."""
    texts = [command]
    with suppress(ValueError):
        for word in shlex.split(command):
            word = re.sub(rf"\$\{{?({'|'.join(PROJECT_VARIABLES)})\}}?/", "", word)
            if os.path.isfile(path := project / os.path.expandvars(os.path.expanduser(word))):
                with suppress(OSError, UnicodeError), path.open(encoding="utf-8") as file:
                    texts.append(file.read(_LONGEST_SCRIPT))
    return "\n".join(texts)


def is_for_claude(matcher: str, source: str) -> bool:
    """`tool_name` can be spelled only one way, so it follows the matcher, or else the script."""
    if re.search(rf"\b({_NAMES})\b", matcher):
        return True
    if re.search(rf"\b({'|'.join(CLAUDE_TOOLS)})\b", matcher) or re.search(r"\bevent_type\b|PIGO_", source):
        return False
    return bool(re.search(_CLAUDE_SIGNS, source))


def agent_type(child: Session) -> str:
    """A sub-agent's own name is its task's description."""
    name: str = child.settings["active_agent"] if "active_agent" in child.settings.declared else ""
    return "general-purpose" if name == "default" else name or child.name


def tool_input(session: Session, call: ToolCall) -> Json:
    """The arguments under both names."""
    ours, theirs = _ARGUMENTS.get(call.name, ("", ""))
    if ours not in call.arguments:
        return call.arguments
    value = call.arguments[ours]
    return call.arguments | {theirs: str(session.resolve(str(value))) if theirs == "file_path" else value}


def seen_as(call: ToolCall, effects: list[Effect]) -> list[ToolCall]:
    """The calls of `bash` or `edit` that would do the same, since a guard on those must not be got round."""
    if commands := [effect.target for effect in effects if effect.kind == "command"]:
        is_shell = call.arguments.get("language") == "shell"
        line = call.arguments.get("command") or (is_shell and call.arguments.get("code")) or "\n".join(commands)
        return [replace(call, name="bash", arguments=call.arguments | {"command": line})]
    if call.name in CLAUDE_TOOLS:
        return []
    paths = dict.fromkeys(effect.target for effect in effects if effect.kind == "write")
    return [
        replace(call, name=name, arguments=call.arguments | {"path": path})
        for path in paths
        for name in ("edit", "write")
    ]


def output_text(updated: object, original: str) -> str:
    """What a hook gives in place of a tool's output, in any of the shapes that tools have there."""
    if isinstance(updated, str):
        return updated
    if isinstance(updated, list) and all(isinstance(block, dict) and "text" in block for block in updated):
        return "\n".join(str(block["text"]) for block in updated)
    if isinstance(updated, dict):
        # It was given the text as both `stdout` and `content`, and may have changed only one.
        if "stdout" in updated and (updated["stdout"] != original or "content" not in updated):
            return "\n".join(str(updated[key]) for key in ("stdout", "stderr") if updated.get(key))
        for key in ("content", "file"):
            if key in updated:
                return output_text(updated[key], original)
    return json.dumps(updated, ensure_ascii=False)


def arguments_from(session: Session, call: ToolCall, updated: Json) -> Json:
    """A rewritten input under our names. Of two spellings, the one that the script changed counts."""
    ours, theirs = _ARGUMENTS.get(call.name, ("", ""))
    arguments = dict(updated)
    if theirs and theirs in arguments:
        value = arguments.pop(theirs)
        if ours not in arguments or value != tool_input(session, call).get(theirs):
            arguments[ours] = value
    return arguments


def tool_response(session: Session, call: ToolCall, result: ToolResult) -> Json:
    response = {"content": result.text, "is_error": result.is_error, "success": not result.is_error}
    if "Bash" in CLAUDE_TOOLS.get(call.name, ()):
        response |= {"stdout": result.text, "stderr": "", "exit_code": (result.details or {}).get("exit_code")}
    if path := tool_input(session, call).get("file_path"):
        response["filePath"] = path
    return response


def write_transcript(session: Session) -> Path:
    lines = []
    for message in session.messages:
        content: list[Json] = [{"type": "text", "text": message.text}] if message.text else []
        content += [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in message.calls]
        if message.role == "tool":
            content = [{"type": "tool_result", "tool_use_id": message.call_id, "content": message.text}]
        role = "assistant" if message.role == "assistant" else "user"
        lines.append(json.dumps({"type": role, "message": {"role": role, "content": session.mask(content)}}) + "\n")
    path = session.workspace.spill_dir / "transcript.jsonl"
    atomic_write(path, "".join(lines), private=True)
    return path
