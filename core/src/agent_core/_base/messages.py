"""What is said in a conversation, independent of any provider."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from typing import Any, Literal

Json = dict[str, Any]
NO_RESULT = "No result was recorded for this call, so its outcome is unknown. Check before repeating it."


@dataclass(frozen=True)
class Attachment:
    """An image or other binary input; `data` is base64."""

    media_type: str
    data: str = field(repr=False)
    name: str = ""


@dataclass(frozen=True)
class ToolCall:
    """`malformed` holds the model's text when that was no JSON object; such a call never runs."""

    id: str
    name: str
    arguments: Json = field(default_factory=dict)
    malformed: str = ""


@dataclass(frozen=True)
class Usage:
    """`input_tokens` includes cache reads and writes. `cost` is in US dollars, or None with no known price."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: float | None = None

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            self.reasoning_tokens + other.reasoning_tokens,
            other.cost if self.cost is None else self.cost + (other.cost or 0),
        )


@dataclass(frozen=True)
class Message:
    role: Literal["user", "assistant", "tool"]
    text: str = ""
    attachments: tuple[Attachment, ...] = ()
    origin: str = ""  # the plugin that wrote a user message; empty when a person did
    # Assistant messages.
    calls: tuple[ToolCall, ...] = ()
    reasoning: str = ""
    model: str = ""
    state: Json | None = None  # signatures and the like, for `model` alone
    usage: Usage | None = None
    truncated: bool = False  # the output limit cut it short
    # Tool messages.
    call_id: str = ""
    tool: str = ""
    is_error: bool = False
    details: Json | None = None  # for front ends, never sent to a model
    # Providers keep their encoding here, so that a message is encoded once however often it is sent.
    wire: dict[str, Any] = field(default_factory=dict, init=False, compare=False, repr=False)

    def to_json(self) -> Json:
        return {name: to_json(value) for name in _STORED_FIELDS if (value := getattr(self, name))}

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> Message:
        known = {name: data[name] for name in _STORED_FIELDS if name in data}
        known["attachments"] = tuple(Attachment(**item) for item in data.get("attachments", ()))
        known["calls"] = tuple(ToolCall(**item) for item in data.get("calls", ()))
        known["usage"] = Usage(**data["usage"]) if data.get("usage") else None
        return cls(**known)


_STORED_FIELDS = tuple(item.name for item in fields(Message) if item.init)


def to_json(value: Any) -> Any:
    """Plain JSON data for messages, events, results and anything that pydantic can serialise."""
    if value is None or type(value) in (str, int, float, bool):
        return value
    if isinstance(value, Message):
        return value.to_json()
    if isinstance(value, dict):
        return {str(key): to_json(item) for key, item in value.items()}
    if hasattr(value, "_asdict"):
        return to_json(value._asdict())
    if isinstance(value, list | tuple):
        return [to_json(item) for item in value]
    if is_dataclass(value):
        return {item.name: to_json(getattr(value, item.name)) for item in fields(value)}
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, fallback=str)


def encodable(text: str) -> str:
    """Replace lone surrogates, which odd file names and arguments bring and no encoder accepts."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def valid_history(messages: Iterable[Message]) -> list[Message]:
    """The history as every provider demands it: unique call ids, and right after each call exactly one result."""
    history: list[Message] = []
    used: set[str] = set()
    slots: dict[str, list[tuple[int, str]]] = {}  # recorded id -> where its results go, under which id
    for message in messages:
        if message.role == "tool":
            if waiting := slots.get(message.call_id):
                index, call_id = waiting.pop(0)
                history[index] = message if call_id == message.call_id else replace(message, call_id=call_id)
        elif message.calls:
            calls = with_unique_ids(message.calls, used)
            history.append(message if calls is message.calls else replace(message, calls=calls))
            _fill(history, slots)
            for recorded, call in zip(message.calls, calls, strict=True):
                slots.setdefault(recorded.id, []).append((len(history), call.id))
                history.append(message)  # holds the place until its result or `_fill` takes it
        elif message.text or message.attachments:
            history.append(message)
    _fill(history, slots)
    return history


def _fill(history: list[Message], slots: dict[str, list[tuple[int, str]]]) -> None:
    for waiting in slots.values():
        for index, call_id in waiting:
            history[index] = Message("tool", NO_RESULT, call_id=call_id, is_error=True)
    slots.clear()


def with_unique_ids(calls: tuple[ToolCall, ...], used: set[str]) -> tuple[ToolCall, ...]:
    """Rename calls whose id is missing or in `used`, and add the ids to it. Returns `calls` itself if none was."""
    unique = calls
    for index, call in enumerate(calls):
        call_id, number = call.id, len(used)
        while not call_id or call_id in used:
            call_id, number = f"call{number:05}", number + 1
        used.add(call_id)
        if call_id != call.id:
            unique = (*unique[:index], replace(call, id=call_id), *unique[index + 1 :])
    return unique
