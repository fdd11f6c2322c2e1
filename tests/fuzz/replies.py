"""Whatever events a server sends, the result is a well-typed message or a `ProviderError`.

The input's bytes choose a protocol, its events, and values to put in place of some of theirs.
"""

import orjson
from agent_core import ProviderError
from agent_core.wire.chat_reply import ChatReply
from agent_core.wire.failures import UNREADABLE
from agent_core.wire.model import checked_message
from agent_plugin_providers.anthropic_reply import AnthropicReply
from agent_plugin_providers.responses_reply import ResponsesReply


def chat(**delta):
    return {"choices": [{"delta": delta, "finish_reason": None}]}


def block(**fields):
    return {"type": "content_block_start", "index": 0, "content_block": fields}


def done(**item):
    return {"type": "response.output_item.done", "item": item}


CALL = {"index": 0, "id": "a", "function": {"name": "read", "arguments": '{"path":'}, "extra_content": {"k": 1}}
ERROR = {"type": "error", "error": {"message": "busy", "code": 503, "param": "x", "metadata": {"raw": "r"}}}
USAGE = {"input_tokens": 3, "output_tokens": 1, "input_tokens_details": {"cached_tokens": 1}}
EVENTS = {
    ChatReply: [
        chat(content="Hi"),
        chat(content=[{"text": "Hi"}], reasoning_content="hm"),
        chat(tool_calls=[CALL]),
        chat(tool_calls=[{"index": 0, "function": {"arguments": '"a"}'}}]),
        chat(reasoning_details=[{"type": "reasoning.text", "index": 0, "text": "t"}]),
        {"choices": [{"message": {"content": "Hi", "tool_calls": [CALL]}, "finish_reason": "stop"}]},
        {"choices": [], "usage": {"prompt_tokens": 3, "cost": 0.1, "prompt_tokens_details": {"cached_tokens": 1}}},
        ERROR,
    ],
    AnthropicReply: [
        {"type": "message_start", "message": {"usage": USAGE}},
        block(type="text", text=""),
        block(type="tool_use", id="a", name="read", input={}),
        block(type="thinking", thinking="hm", signature="s"),
        {"type": "content_block_delta", "index": 0, "delta": {"text": "Hi", "partial_json": "{}"}},
        {"type": "message", "content": [{"type": "redacted_thinking", "data": "x"}]},
        {"type": "message_delta", "delta": {"stop_reason": "max_tokens"}, "usage": USAGE},
        ERROR,
    ],
    ResponsesReply: [
        {"type": "response.output_text.delta", "delta": "Hi"},
        {"type": "response.reasoning_text.delta", "delta": "hm"},
        done(type="message", content=[{"text": "Hi"}], phase="final"),
        done(type="function_call", call_id="a", name="read", arguments="{}", status="completed"),
        done(type="reasoning", summary=[{"text": "hm"}], encrypted_content="e"),
        {"type": "response.incomplete", "response": {"incomplete_details": {"reason": "content_filter"}}},
        {"type": "response.completed", "response": {"output": [{"type": "message"}], "usage": USAGE}},
        ERROR,
    ],
}
VALUES = [None, "", "b", "7", "²", "{", 0, 1, -1, 1.5, True, [], ["x"], [{}], {}, {"text": 1}]
SEEDS = [bytes([protocol, *range(7)]) for protocol in range(3)]


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def check(data):
    choices, shown, sent = iter(data[:40]), [], []
    kind = list(EVENTS)[next(choices, 0) % 3]
    for choice in choices:
        sent.append(event := orjson.loads(orjson.dumps(EVENTS[kind][choice % 8])))
        if choice >= 128:
            places = list(slots(event))
            holder, key = places[next(choices, 0) % len(places)]
            holder[key] = orjson.loads(orjson.dumps(VALUES[next(choices, 0) % len(VALUES)]))
    reply = kind(shown.append, "host")
    try:
        for event in sent:
            reply.add(event)
    except (ProviderError, *UNREADABLE):  # the HTTP client reports these as a reply that cannot be read
        return
    try:
        message = checked_message(reply, "host")
    except ProviderError:
        return
    assert isinstance(message.text + message.reasoning, str), sent
    for call in message.calls:
        assert isinstance(call.id, str) and isinstance(call.name, str), sent
        assert isinstance(call.arguments, dict) and not (call.malformed and call.arguments), sent
    if usage := message.usage:
        assert (usage + usage).input_tokens == 2 * usage.input_tokens >= 0, sent
