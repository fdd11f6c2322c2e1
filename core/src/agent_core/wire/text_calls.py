"""Tool calling for models that have none: tools go into the prompt, and calls are read from the reply's text."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import orjson

from .._base.calls import parse_call
from .._base.messages import Message, ToolCall

if TYPE_CHECKING:
    from .._contracts.models import Request
    from .._contracts.tools import Tool

_INSTRUCTIONS = """To use a tool, write this and stop. Its result comes in the next message.
<tool_call>{"name": "TOOL", "arguments": {...}}</tool_call>
The tools:"""


def as_text(request: Request) -> Request:
    lines = (f"{tool.name}: {tool.description} {orjson.dumps(tool.schema).decode()}" for tool in request.tools)
    system = "\n".join([request.system, "", _INSTRUCTIONS, *lines]).strip() if request.tools else request.system
    return replace(request, system=system, tools=(), messages=[_as_text(message) for message in request.messages])


def _as_text(message: Message) -> Message:
    if message.role == "tool" and "as text" not in message.wire:
        text = f"<tool_result>\n{message.text}\n</tool_result>"
        message.wire["as text"] = Message("user", text, message.attachments)
    elif message.calls and "as text" not in message.wire:
        calls = (orjson.dumps({"name": call.name, "arguments": call.arguments}).decode() for call in message.calls)
        text = "\n".join([message.text, *(f"<tool_call>{call}</tool_call>" for call in calls)]).strip()
        message.wire["as text"] = Message("assistant", text)
    converted: Message = message.wire.get("as text", message)
    return converted


def with_parsed_calls(reply: Message, tools: Sequence[Tool]) -> Message:
    """Tagged calls count anywhere. Bare or fenced JSON counts only as the whole reply, since it may be an example."""
    text, *tagged = re.split(r"<tool_call>(?=\s*\{)", reply.text)
    if tagged:
        calls = [_call(part.rpartition("</tool_call>")[0] or part) for part in tagged]
        return replace(reply, text=text.strip(), calls=(*reply.calls, *calls))
    call = _call(text.strip().removeprefix("```").removeprefix("json").removesuffix("```"))
    if call.malformed or call.name not in {tool.name for tool in tools}:
        return reply
    return replace(reply, text="", calls=(*reply.calls, call))


def _call(text: str) -> ToolCall:
    written = parse_call("", "", text).arguments
    arguments = written.get("arguments", written.get("parameters"))
    if not isinstance(name := written.get("name"), str) or (arguments is None and len(written) > 1):
        named = re.search(r'"name"\s*:\s*"([\w-]+)"', text)
        return ToolCall("", named[1] if named else "unnamed", malformed=text)
    return parse_call("", name, arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode())
