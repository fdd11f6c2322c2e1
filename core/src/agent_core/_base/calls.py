"""Reading the calls that a model writes."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import orjson

from .messages import Json, ToolCall

INDIRECT_CALL = "tool_call"  # the tool through which deferred ones are called
_DEEPEST_ARGUMENTS = 100


def unwrap_call(call: ToolCall) -> ToolCall:
    """The call that a `tool_call` stands for. Any other call is returned as it is."""
    if call.name != INDIRECT_CALL or not isinstance(name := call.arguments.get("name"), str):
        return call
    arguments = call.arguments.get("arguments") or {}
    if isinstance(arguments, str):
        return parse_call(call.id, name, arguments)
    return replace(call, name=name, arguments=arguments) if isinstance(arguments, dict) else call


def parse_call(call_id: str, name: str, arguments: str | None) -> ToolCall:
    """A call from the JSON text that a model wrote for its arguments.

    Broken text is never repaired: it is kept in `malformed`, and the model is asked to send the call again.
    """
    try:
        parsed = orjson.loads(arguments) if arguments and arguments.strip() else None
    except orjson.JSONDecodeError:
        parsed = arguments
    if parsed is None or (isinstance(parsed, dict) and not _too_deep(parsed)):
        return ToolCall(call_id, name, parsed or {})
    return ToolCall(call_id, name, malformed=arguments or "")


def _too_deep(arguments: Json) -> bool:
    """orjson reads 1,024 levels but writes 255, so such a call could be neither stored nor sent back."""
    level: list[Any] = [arguments]
    for _ in range(_DEEPEST_ARGUMENTS):
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        if not (level := [item for item in inside if isinstance(item, dict | list)]):
            return False
    return True
