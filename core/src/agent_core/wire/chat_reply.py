"""Assembling a Chat Completions reply, streamed or whole, from what servers really send."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import orjson

from .._base.calls import parse_call
from .._base.errors import ProviderError
from .._base.events import Event, ReasoningDelta, TextDelta
from .._base.messages import Json, Message, Usage
from .failures import failure_of


class _Call:
    def __init__(self, call_id: str) -> None:
        self.id, self.name = call_id, ""
        self.arguments: list[str] = []
        self.extra: Json = {}

    def is_whole(self) -> bool:
        text = "".join(self.arguments)
        return bool(text.strip()) and not parse_call("", "", text).malformed


class ChatReply:
    """The `ReplyReader` of Chat Completions. Override `add_state` and `state` to keep more of a server's fields.

    Args:
        emit: Receives text and reasoning deltas.
        host: Who answers, for errors.
    """

    def __init__(self, emit: Callable[[Event], None], host: str) -> None:
        self._emit, self._host = emit, host
        self._finish_reason = ""
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._returns_reasoning = False
        self._calls: list[_Call] = []
        self._by_index: dict[Any, _Call] = {}
        self._usage: Json | None = None
        self._saw_choice = False
        self._details: list[Json] = []

    @property
    def finished(self) -> bool:
        """Whether the server has given a finish reason."""
        return bool(self._finish_reason)

    def add(self, chunk: Json) -> None:
        """Take in one chunk of a stream, or the whole body, and emit its deltas.

        Raises:
            ProviderError: The chunk reports an error.
        """
        if chunk.get("error") or chunk.get("object") == "error":
            raise failure_of(200, chunk, {}, self._host)
        self._usage = chunk.get("usage") or self._usage  # running totals: the latest is the whole
        for choice in (chunk.get("choices") or ())[:1]:
            self._saw_choice = True
            if choice.get("error") or choice.get("finish_reason") == "error":
                raise failure_of(200, choice.get("error") or "the reply failed midway", {}, self._host)
            self._finish_reason = choice.get("finish_reason") or self._finish_reason
            delta = choice.get("delta") or choice.get("message") or {}
            self.add_state(delta)
            if reasoning := delta.get("reasoning_content") or delta.get("reasoning"):
                self._returns_reasoning = self._returns_reasoning or bool(delta.get("reasoning_content"))
                self._reasoning.append(reasoning)
                self._emit(ReasoningDelta(reasoning))
            if text := _text_of(delta.get("content") or delta.get("refusal")):
                self._text.append(text)
                self._emit(TextDelta(text))
            for fragment in delta.get("tool_calls") or ():
                self._add_fragment(fragment, whole="delta" not in choice)

    def add_state(self, delta: Json) -> None:
        """Keep what of a delta must go back later, such as the signed reasoning that OpenRouter streams in pieces."""
        for piece in delta.get("reasoning_details") or ():
            last = self._details[-1] if self._details else {}
            field = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(piece.get("type"))
            if field and all(piece.get(key) == last.get(key) for key in ("type", "index")):
                joined = (last.get(field) or "") + (piece.get(field) or "")
                last |= {key: value for key, value in piece.items() if value} | {field: joined}
            else:
                self._details.append(dict(piece))

    def state(self) -> Json:
        """The fields that go back with the assistant's message."""
        state: Json = {"reasoning_content": "".join(self._reasoning)} if self._returns_reasoning else {}
        return state | ({"reasoning_details": self._details} if self._details else {})

    def _add_fragment(self, fragment: Json, whole: bool) -> None:
        function = fragment.get("function") or {}
        call_id, name, arguments = fragment.get("id") or "", function.get("name"), function.get("arguments")
        call = None if whole else self._continued(call_id, fragment.get("index"), name, arguments)
        if call is None:
            self._calls.append(call := _Call(call_id))
        self._by_index[fragment.get("index")] = call
        call.name = call.name or name or ""
        if arguments is not None:
            call.arguments.append(arguments if isinstance(arguments, str) else orjson.dumps(arguments).decode())
        for key in ("extra_content", "provider_specific_fields"):  # Gemini's thought signature, direct or by litellm
            if fragment.get(key):
                call.extra[key] = fragment[key]

    def _continued(self, call_id: str, index: int | None, name: str | None, arguments: Any) -> _Call | None:
        """The call that a fragment extends. Servers omit or repeat `index`, `id` and `name`, so none is enough."""
        latest = self._calls[-1] if self._calls else None
        call = latest if index is None else self._by_index.get(index)
        if call is None:
            return None if call_id or name else latest
        if call_id and call_id != call.id:
            return next((each for each in reversed(self._calls) if each.id == call_id), None)
        if name and call.name and (name != call.name or ((arguments or not call_id) and call.is_whole())):
            return None
        return call

    def message(self) -> Message:
        """The assistant's message, once every chunk has been added.

        Raises:
            ProviderError: The reply held no message, or a content filter withheld it.
        """
        if not self._saw_choice:
            raise ProviderError(f"{self._host} sent a reply with no message in it.", "unavailable")
        if self._finish_reason == "content_filter" and not (self._text or self._calls):
            raise ProviderError(f"The content filter of {self._host} withheld the reply. Rephrase the request.")
        reasoning = "".join(self._reasoning)
        state: Json = {"message": fields} if (fields := self.state()) else {}
        if any(call.extra for call in self._calls):
            state["calls"] = [call.extra for call in self._calls]
        return Message(
            "assistant",
            "".join(self._text),
            calls=tuple(parse_call(call.id, call.name or "unnamed", "".join(call.arguments)) for call in self._calls),
            reasoning=reasoning,
            state=state or None,
            usage=_usage_of(self._usage) if self._usage else None,
            truncated=self._finish_reason == "length",
        )


def _text_of(content: Any) -> str:
    return "".join(part.get("text") or "" for part in content) if isinstance(content, list) else content or ""


def _usage_of(usage: Json) -> Usage:
    prompt, completion = usage.get("prompt_tokens_details") or {}, usage.get("completion_tokens_details") or {}
    return Usage(
        usage.get("prompt_tokens") or 0,
        usage.get("completion_tokens") or 0,
        prompt.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or 0,
        prompt.get("cache_write_tokens") or usage.get("cache_creation_input_tokens") or 0,
        completion.get("reasoning_tokens") or 0,
        cost if isinstance(cost := usage.get("cost"), int | float) else None,
    )
