"""Messages as plain text of a bounded size. Sizes are in UTF-8 bytes, which follow tokens in any script."""

from __future__ import annotations

import json
from collections.abc import Iterable

from agent_core import Entry, Message

BYTES_PER_TOKEN = 4


def encode(text: str) -> bytes:
    return text.encode(errors="replace")


def decode(data: bytes) -> str:
    """A character that a cut has split is dropped."""
    return data.decode(errors="ignore")


def clip(text: str, size: int, entry_id: str = "") -> str:
    """Both ends of a text that is too long."""
    if len(data := encode(text)) <= size:
        return text
    half = max(size // 2, 1)
    where = f"; history_read id={entry_id} offset={half} has them" if entry_id else ""
    return f"{decode(data[:half])}\n[{len(data) - 2 * half:,} bytes left out{where}]\n{decode(data[-half:])}"


def speaker(message: Message) -> str:
    if message.role == "tool":
        return f"{'error from' if message.is_error else 'result of'} {message.tool}"
    return f"note from {message.origin}" if message.origin else message.role


def body(message: Message) -> str:
    calls = [f"Called {call.name} {json.dumps(call.arguments, ensure_ascii=False)}" for call in message.calls]
    files = [f"Attached {each.name or each.media_type}" for each in message.attachments]
    return "\n".join(filter(None, (message.text, *calls, *files)))


def transcript(entries: Iterable[Entry], tool_size: int, said_size: int | None = None) -> str:
    """Calls and results are clipped to `tool_size`, and other messages to `said_size` if that is given."""
    parts = []
    for entry in entries:
        message = entry.data
        size = tool_size if message.role == "tool" or message.calls else said_size or tool_size
        parts.append(f"[{speaker(message)}]\n{clip(body(message), size, entry.id)}")
    return "\n\n".join(parts)
