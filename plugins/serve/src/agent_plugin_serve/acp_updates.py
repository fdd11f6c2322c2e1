"""The core's events and messages as ACP session updates."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, Literal

from acp import schema as acp
from agent_core import (
    Event,
    Json,
    Message,
    Notice,
    Printed,
    ReasoningDelta,
    Retrying,
    Session,
    TextDelta,
    ToolCall,
    ToolEnded,
    ToolStarted,
)

_KINDS: dict[str, acp.ToolKind] = {
    "read": "read",
    "write": "edit",
    "edit": "edit",
    "apply_patch": "edit",
    "grep": "search",
    "find": "search",
    "bash": "execute",
    "webfetch": "fetch",
    "websearch": "fetch",
    "task": "think",
}
_FILE = re.compile(r"^--- a/(.+)\n\+\+\+ (?:b/\1|/dev/null)\n", re.MULTILINE)
_HUNK = re.compile(r"^@@ -(\d+)(,\d+)? .*\n", re.MULTILINE)


def _text(text: str) -> acp.TextContentBlock:
    return acp.TextContentBlock(type="text", text=text)


def said(text: str) -> acp.AgentMessageChunk:
    return acp.AgentMessageChunk(session_update="agent_message_chunk", content=_text(text))


def call_fields(session: Session, call: ToolCall) -> Json:
    subject = next((value for value in call.arguments.values() if isinstance(value, str)), "")
    path = _path(session, call)
    return {
        "tool_call_id": call.id,
        "title": " ".join(f"{call.name} {call.arguments.get('path') or subject}"[:120].split()),
        "kind": _KINDS.get(call.name, "other"),
        "raw_input": call.arguments,
        "locations": [acp.ToolCallLocation(path=path)] if path else None,
    }


def _path(session: Session, call: ToolCall) -> str:
    path = call.arguments.get("path")
    return str(session.resolve(path)) if isinstance(path, str) and "\0" not in path else ""


def shown(session: Session, call: ToolCall, text: str) -> list[Any]:
    """A unified diff becomes one diff for each hunk, which editors draw themselves. Other text stays text."""
    if (path := _path(session, call)) and text.startswith("--- "):
        return _hunks(path, text)
    if call.name == "apply_patch" and _FILE.match(text):
        pieces = _FILE.split(text)
        files = zip(pieces[1::2], pieces[2::2], strict=True)
        return [diff for name, body in files for diff in _hunks(str(session.resolve(name)), body)]
    return [acp.ContentToolCallContent(type="content", content=_text(text))] if text else []


def _hunks(path: str, text: str) -> list[Any]:
    diffs, pieces = [], _HUNK.split(text)
    for start, hunk in zip(pieces[1::3], pieces[3::3], strict=True):
        lines = re.findall(r"([-+ ])([^\n]*)(\n\\[^\n]*)?\n?|[^\n]*\n?", hunk)
        old, new = (
            "".join(line + ("" if no_newline else "\n") for mark, line, no_newline in lines if mark in (side, " "))
            for side in "-+"
        )
        diffs.append(
            acp.FileEditToolCallContent(type="diff", path=path, old_text=old if int(start) else None, new_text=new)
        )
    return diffs


def _started(session: Session, call: ToolCall) -> acp.ToolCallStart:
    return acp.ToolCallStart(session_update="tool_call", status="in_progress", **call_fields(session, call))


def _ended(session: Session, call: ToolCall, text: str, is_error: bool, details: Json | None) -> Iterator[Any]:
    details = details or {}
    status: Literal["failed", "completed"] = "failed" if is_error else "completed"
    content = shown(session, call, details["diff"]) if details.get("diff") else shown(session, ToolCall("", ""), text)
    yield acp.ToolCallProgress(session_update="tool_call_update", tool_call_id=call.id, status=status, content=content)
    if "checklist" in details:
        entries = [
            acp.PlanEntry(
                content=item["content"],
                priority="medium",
                status=item["status"] if item["status"] in ("in_progress", "completed") else "pending",
            )
            for item in details["checklist"]
        ]
        yield acp.AgentPlanUpdate(session_update="plan", entries=entries)


def updates_of(session: Session, event: Event) -> Iterator[Any]:
    if isinstance(event, TextDelta):
        yield said(event.text)
    elif isinstance(event, ReasoningDelta):
        yield acp.AgentThoughtChunk(session_update="agent_thought_chunk", content=_text(event.text))
    elif isinstance(event, ToolStarted):
        yield _started(session, event.call)
    elif isinstance(event, ToolEnded):
        yield from _ended(session, event.call, event.result.text, event.result.is_error, event.result.details)
    elif isinstance(event, Retrying):
        yield said(f"\n\n({event.reason} Trying again.)\n\n")
    elif isinstance(event, Printed | Notice):
        yield said(f"{event.text}\n\n")


def replay(session: Session, messages: list[Message]) -> Iterator[Any]:
    calls: dict[str, ToolCall] = {}
    for message in messages:
        if message.role == "tool":
            if call := calls.get(message.call_id):
                yield from _ended(session, call, message.text, message.is_error, message.details)
        elif message.role == "assistant":
            yield from [said(message.text)] if message.text else []
            calls |= {call.id: call for call in message.calls}
            yield from (_started(session, call) for call in message.calls)
        elif not message.origin:
            yield acp.UserMessageChunk(session_update="user_message_chunk", content=_text(message.text))
