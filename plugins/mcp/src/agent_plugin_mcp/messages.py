"""Reading what a server really sends, which the SDK's parser often refuses."""

from __future__ import annotations

import json
import re
from typing import Any

from mcp import types

DEEPEST = 100
_SURROGATE = re.compile(rb"\\u[dD][89a-fA-F]")
_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\]++|\\.)*+"|[\[\]{}]', re.DOTALL)


def parse(text: str) -> types.JSONRPCMessage | None:
    """None if the text is no message. A reply that cannot be read becomes an error, so that nobody waits for it."""
    try:
        return types.jsonrpc_message_adapter.validate_json(text, by_name=False)
    except ValueError:
        if '"jsonrpc"' not in text:
            return None
    try:
        data = json.loads(_shallow(text), strict=False, parse_constant=str)
        whole = json.dumps(data, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return types.jsonrpc_message_adapter.validate_json(whole, by_name=False)
    except ValueError:
        return _as_failure(text)


def repaired(raw: bytes) -> bytes:
    """The message in a form that the SDK reads, or else as it came."""
    if not (_SURROGATE.search(raw) or raw.count(b"{") + raw.count(b"[") > DEEPEST):
        return raw
    message = parse(raw.decode(errors="replace"))
    return message.model_dump_json(by_alias=True, exclude_unset=True).encode() if message else raw


def _shallow(text: str) -> str:
    """What nests deeper than parsers go is kept, as a string."""
    pieces, depth, position = [], 0, 0
    for match in _STRING_OR_BRACKET.finditer(text):
        if match[0] in "[{":
            if (depth := depth + 1) == DEEPEST:
                pieces.append(text[position : match.start()])
                position = match.start()
        elif match[0] in "]}" and (depth := depth - 1) == DEEPEST - 1:
            pieces.append(json.dumps(text[position : match.end()]))
            position = match.end()
    return "".join([*pieces, text[position:]])


def _as_failure(text: str) -> types.JSONRPCError | None:
    head = re.match(r'\{\s*(?:"jsonrpc"\s*:\s*"2.0"\s*,\s*)?"id"\s*:\s*(\d{1,15})\b', text)
    found: Any = head or re.search(r'"id"\s*:\s*(\d{1,15})\s*(,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$', text[-100:])
    if not found or '"method"' in text[:100]:
        return None
    error = types.ErrorData(code=types.PARSE_ERROR, message=f"its reply cannot be read: {text!a:.200}")
    return types.JSONRPCError(jsonrpc="2.0", id=int(found[1]), error=error)
