"""Our data under the names of OpenTelemetry's GenAI conventions."""

from __future__ import annotations

import json
from collections.abc import Iterable
from typing import Any

from agent_core import Json, Message, Usage, to_json

LONGEST_TEXT = 20_000  # characters of one text; collectors refuse large batches
MOST_MESSAGES = 50
_PROVIDERS = {
    "gemini": "gcp.gemini",
    "vertex_ai": "gcp.vertex_ai",
    "bedrock": "aws.bedrock",
    "azure": "azure.ai.openai",
    "azure_ai": "azure.ai.inference",
    "xai": "x_ai",
    "mistral": "mistral_ai",
    "watsonx": "ibm.watsonx.ai",
}


def model_attributes(model: str) -> Json:
    """A name with no provider before it is reported under the protocol that serves it."""
    provider, slash, name = model.partition("/")
    if not slash:
        provider, name = "anthropic" if model.startswith("claude") else "openai", model
    return {"gen_ai.provider.name": _PROVIDERS.get(provider, provider), "gen_ai.request.model": name}


def usage_attributes(usage: Usage) -> Json:
    extras = {
        "gen_ai.usage.cache_read.input_tokens": usage.cache_read_tokens,
        "gen_ai.usage.cache_creation.input_tokens": usage.cache_write_tokens,
        "gen_ai.usage.reasoning.output_tokens": usage.reasoning_tokens,
        "gen_ai.usage.cost": usage.cost,
    }
    counts = {"gen_ai.usage.input_tokens": usage.input_tokens, "gen_ai.usage.output_tokens": usage.output_tokens}
    return counts | {name: value for name, value in extras.items() if value}


def finish_reason(reply: Message) -> str:
    return "length" if reply.truncated else "tool_call" if reply.calls else "stop"


def text_part(text: str) -> Json:
    return {"type": "text", "content": text}


def chat_messages(messages: Iterable[Message]) -> list[Json]:
    return [{"role": message.role, "parts": _parts(message)} for message in list(messages)[-MOST_MESSAGES:]]


def output_messages(reply: Message) -> list[Json]:
    return [chat_messages([reply])[0] | {"finish_reason": finish_reason(reply)}]


def _parts(message: Message) -> list[Json]:
    if message.role == "tool":
        return [{"type": "tool_call_response", "id": message.call_id, "response": message.text}]
    calls = [{"type": "tool_call", "id": c.id, "name": c.name, "arguments": c.arguments} for c in message.calls]
    return [text_part(message.text), *calls] if message.text else calls


def encoded(value: Any) -> str:
    shortened = _shortened(to_json(value))
    text = shortened if isinstance(shortened, str) else json.dumps(shortened, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def _shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    return value[:LONGEST_TEXT] if isinstance(value, str) else value
