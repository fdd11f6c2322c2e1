"""One scripted turn in each vendor's wire format, and checks of requests against the vendors' own SDK types."""

# ruff: noqa: RUF012
import functools
import json
import types
import typing
from collections.abc import Iterable
from dataclasses import dataclass

import typing_extensions
from agent_core import Agent, Notice
from agent_core.testing import Reply

KEY = "test-key-0123456789abcdef"
SIGNATURE = "c2lnbmVkK/+=="


@dataclass
class Turn:
    """Every turn uses 100 input tokens, 60 of them cached, and 7 output tokens. A call is (id, name, JSON text)."""

    text: str = ""
    calls: tuple = ()
    reasoning: str = ""
    truncated: bool = False
    refused: bool = False


def halves(text):
    return [part for part in (text[: len(text) // 2], text[len(text) // 2 :]) if part]


def named(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class Adapter:
    first_text = 1  # how many events it takes to show some text

    def agent(self, server, **options):
        defaults = {"model": self.model, "api_url": server.url, "api_key": KEY, "retry_delay": 0.001}
        return Agent(**defaults | self.settings | options)

    def step(self, *args, **fields):
        turn = Turn(*args, **fields)
        return lambda got: Reply(chunks=self.events(turn)) if got.body.get("stream") else Reply(body=self.whole(turn))

    def error(self, status, message, kind="invalid_request_error", **headers):
        return Reply(
            status=status, body={"type": "error", "error": {"type": kind, "message": message}}, headers=headers
        )


class Chat(Adapter):
    name, model, settings, path = "chat", "gpt-5.5", {"protocol": "openai"}, "/v1/chat/completions"
    overloaded = {"error": {"message": "Overloaded", "code": 503}}
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}

    def _calls(self, turn):
        return [{"id": i, "type": "function", "function": {"name": n, "arguments": a}} for i, n, a in turn.calls]

    def _finish(self, turn):
        return "length" if turn.truncated else "tool_calls" if turn.calls else "stop"

    def whole(self, turn):
        message = {"role": "assistant", "content": turn.text, "tool_calls": self._calls(turn)}
        message["reasoning_content"] = turn.reasoning
        return {"choices": [{"index": 0, "message": message, "finish_reason": self._finish(turn)}], "usage": self.usage}

    def events(self, turn):
        deltas = [{"reasoning_content": part} for part in halves(turn.reasoning)]
        deltas += [{"content": part} for part in halves(turn.text)]
        for index, (call_id, name, arguments) in enumerate(turn.calls):
            deltas.append({"tool_calls": [{"index": index, "id": call_id, "function": {"name": name}}]})
            deltas += [{"tool_calls": [{"index": index, "function": {"arguments": p}}]} for p in halves(arguments)]
        events = [{"choices": [{"index": 0, "delta": delta}]} for delta in deltas]
        events.append({"choices": [{"index": 0, "delta": {}, "finish_reason": self._finish(turn)}]})
        return [*events, {"choices": [], "usage": self.usage}, b"data: [DONE]\n\n"]

    def results(self, body):
        return [(m["tool_call_id"], m["content"]) for m in body["messages"] if m["role"] == "tool"]

    def state(self, thought):
        return {"reasoning_content": thought}

    def request_type(self):
        from openai.types.chat.completion_create_params import CompletionCreateParams

        return CompletionCreateParams


class Anthropic(Adapter):
    name, model, settings, path = "anthropic", "anthropic/claude-sonnet-4-6", {}, "/v1/messages"
    first_text = 3
    overloaded = named({"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}})

    def _message(self, **fields):
        usage = {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 7 if fields["content"] else 1}
        return {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "usage": usage, **fields}

    def _stop(self, turn):
        return "max_tokens" if turn.truncated else "tool_use" if turn.calls else "end_turn"

    def whole(self, turn):
        content = [self.state(turn.reasoning)] if turn.reasoning else []
        content += [{"type": "text", "text": turn.text}] if turn.text else []
        content += [{"type": "tool_use", "id": i, "name": n, "input": json.loads(a or "{}")} for i, n, a in turn.calls]
        return self._message(content=content, stop_reason=self._stop(turn))

    def events(self, turn):
        blocks = []
        if turn.reasoning:
            deltas = [{"type": "thinking_delta", "thinking": part} for part in halves(turn.reasoning)]
            deltas.append({"type": "signature_delta", "signature": SIGNATURE})
            blocks.append(({"type": "thinking", "thinking": ""}, deltas))
        if turn.text:
            blocks.append(
                ({"type": "text", "text": ""}, [{"type": "text_delta", "text": p} for p in halves(turn.text)])
            )
        for call_id, name, arguments in turn.calls:
            deltas = [{"type": "input_json_delta", "partial_json": part} for part in ["", *halves(arguments)]]
            blocks.append(({"type": "tool_use", "id": call_id, "name": name, "input": {}}, deltas))
        events = [{"type": "message_start", "message": self._message(content=[], stop_reason=None)}]
        for index, (start, deltas) in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": start})
            events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
            events.append({"type": "content_block_stop", "index": index})
        end = {"type": "message_delta", "delta": {"stop_reason": self._stop(turn)}, "usage": {"output_tokens": 7}}
        return [named(event) for event in (*events, end, {"type": "message_stop"})]

    def results(self, body):
        blocks = [block for block in body["messages"][-1]["content"] if block["type"] == "tool_result"]
        return [(b["tool_use_id"], c if isinstance(c := b["content"], str) else c[0]["text"]) for b in blocks]

    def state(self, thought):
        return {"type": "thinking", "thinking": thought, "signature": SIGNATURE}

    def request_type(self):
        from anthropic.types.beta.message_create_params import MessageCreateParams

        return MessageCreateParams


class Responses(Adapter):
    name, model, settings, path = "responses", "gpt-5.5", {"protocol": "responses"}, "/v1/responses"
    overloaded = named({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Busy"}}})

    def whole(self, turn):
        output = [self.state(turn.reasoning)] if turn.reasoning else []
        if turn.text:
            output.append({"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": turn.text}]})
        output += [{"type": "function_call", "call_id": i, "name": n, "arguments": a} for i, n, a in turn.calls]
        usage = {"input_tokens": 100, "output_tokens": 7, "input_tokens_details": {"cached_tokens": 60}}
        details = {"reason": "max_output_tokens"} if turn.truncated else None
        whole = {"id": "resp_1", "created_at": 0, "object": "response", "error": None, "incomplete_details": details}
        return whole | {"output": output, "usage": usage}

    def events(self, turn):
        whole = self.whole(turn)
        events = [{"type": "response.reasoning_summary_text.delta", "delta": p} for p in halves(turn.reasoning)]
        events += [{"type": "response.output_text.delta", "delta": part} for part in halves(turn.text)]
        for _, name, arguments in turn.calls:
            events.append({"type": "response.output_item.added", "item": {"type": "function_call", "name": name}})
            events += [{"type": "response.function_call_arguments.delta", "delta": part} for part in halves(arguments)]
        events += [{"type": "response.output_item.done", "item": item} for item in whole["output"]]
        events.append({"type": "response.incomplete" if turn.truncated else "response.completed", "response": whole})
        return [named(event) for event in events]

    def results(self, body):
        return [(item["call_id"], item["output"]) for item in body["input"] if item["type"] == "function_call_output"]

    def state(self, thought):
        summary = [{"type": "summary_text", "text": thought}]
        return {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE}

    def request_type(self):
        from openai.types.responses.response_create_params import ResponseCreateParams

        return ResponseCreateParams


class LiteLLM(Anthropic):
    """litellm's own translation to Messages, which it also uses for Claude at Vertex AI and Azure."""

    name, model = "litellm", "litellm/anthropic/claude-sonnet-4-6"

    def agent(self, server, **options):
        return super().agent(server, **{"api_url": f"{server.url}/messages"} | options)


CHAT, ANTHROPIC, RESPONSES, LITELLM = Chat(), Anthropic(), Responses(), LiteLLM()
DIRECT = (CHAT, ANTHROPIC, RESPONSES)


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def holds(data, part):
    """Whether some object inside `data` has all the fields of `part`."""
    if isinstance(data, dict):
        return part.items() <= data.items() or any(holds(value, part) for value in data.values())
    return isinstance(data, list) and any(holds(value, part) for value in data)


_fields = functools.cache(functools.partial(typing_extensions.get_type_hints, include_extras=True))


def fits(value, kind):
    """Stricter than pydantic on these types: it refuses unknown keys, and looks inside `Iterable` fields."""
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, each) for each in arguments)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin is typing.Literal:
        return value in arguments
    if typing_extensions.is_typeddict(kind):
        fields = _fields(kind)
        required = {name for name, each in fields.items() if typing.get_origin(each) is typing.Required}
        known = isinstance(value, dict) and required <= value.keys() <= fields.keys()
        return known and all(fits(item, fields[name]) for name, item in value.items())
    if origin is dict:
        return isinstance(value, dict)
    if origin is not None and (origin is list or issubclass(origin, Iterable)):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    return isinstance(kind, type) and isinstance(value, (int, float) if kind is float else kind)
