"""Assembling a Responses reply. Deltas are only shown: the finished items are what counts."""

from __future__ import annotations

from collections.abc import Callable

from agent_core import Event, Json, Message, ProviderError, ReasoningDelta, TextDelta, ToolCall, Usage, parse_call
from agent_core.wire import failure_of

_TEXT = ("response.output_text.delta", "response.refusal.delta")
_REASONING = ("response.reasoning_summary_text.delta", "response.reasoning_text.delta")
_LAST = ("response.completed", "response.incomplete", "response.failed")


class ResponsesReply:
    def __init__(self, emit: Callable[[Event], None], host: str) -> None:
        self._emit, self._host = emit, host
        self._items: list[Json] = []
        self._text: list[str] = []
        self._showed_reasoning = False
        self._response: Json | None = None

    @property
    def finished(self) -> bool:
        return self._response is not None

    def add(self, event: Json) -> None:
        kind = event.get("type")
        if kind in _TEXT:
            self._text.append(event["delta"])
            self._emit(TextDelta(event["delta"]))
        elif kind in _REASONING:
            self._showed_reasoning = True
            self._emit(ReasoningDelta(event["delta"]))
        elif kind == "response.reasoning_summary_part.added" and event.get("summary_index"):
            self._emit(ReasoningDelta("\n\n"))
        elif kind == "response.output_item.done":
            self._items.append(event["item"])
        elif kind == "error" or event.get("error"):
            raise failure_of(200, event, {}, self._host)
        elif kind in _LAST or (kind is None and "output" in event):
            self._response = response = event.get("response", event)
            if response.get("error") or kind == "response.failed":
                raise failure_of(200, response.get("error") or "the reply failed midway", {}, self._host)

    def message(self) -> Message:
        if self._response is None:
            raise ProviderError(f"{self._host} sent a reply with no message in it. Check the URL and -P.")
        reason = (self._response.get("incomplete_details") or {}).get("reason")
        texts: list[str] = []
        thoughts: list[str] = []
        calls: list[ToolCall] = []
        state: Json = {}
        for item in max(self._items, self._response.get("output") or [], key=len):
            parts = item.get("content") or []
            if item["type"] == "message":
                texts += filter(None, ["".join(part.get("text") or part.get("refusal") or "" for part in parts)])
                state |= {"phase": item["phase"]} if item.get("phase") else {}
            elif item["type"] == "function_call":
                cut = "{" if item.get("status") == "incomplete" else ""
                calls.append(parse_call(item.get("call_id") or "", item["name"], item.get("arguments") or cut))
            elif item["type"] == "reasoning":
                thoughts += (part["text"] for part in item.get("summary") or parts)
                if item.get("encrypted_content") or parts:  # a bare id points at nothing, as nothing was stored
                    kept = state.setdefault("reasoning", [])
                    whole = {key: value for key, value in item.items() if key != "status" and value is not None}
                    kept.append([len(kept) + len(calls) + bool(texts), whole])
        text, reasoning = "\n\n".join(texts) or "".join(self._text), "\n\n".join(thoughts)
        if reason == "content_filter" and not (text or calls):
            raise ProviderError(f"The content filter of {self._host} withheld the reply. Rephrase the request.")
        if reasoning and not self._showed_reasoning:
            self._emit(ReasoningDelta(reasoning))
        if text and not self._text:
            self._emit(TextDelta(text))
        usage = self._response.get("usage")
        return Message(
            "assistant",
            text,
            calls=tuple(calls),
            reasoning=reasoning,
            state=state or None,
            usage=_usage_of(usage) if usage else None,
            truncated=bool(reason),
        )


def _usage_of(usage: Json) -> Usage:
    prompt, output = usage.get("input_tokens_details") or {}, usage.get("output_tokens_details") or {}
    return Usage(
        usage.get("input_tokens") or 0,
        usage.get("output_tokens") or 0,
        prompt.get("cached_tokens") or 0,
        prompt.get("cache_write_tokens") or 0,
        output.get("reasoning_tokens") or 0,
    )
