"""A model behind the Chat Completions protocol."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import orjson

from ..errors import ProviderError
from ..messages import Attachment, Json, Message
from ..models import Model, Request
from .chat_reply import ChatReply
from .endpoints import join_url
from .http import Http

if TYPE_CHECKING:
    from ..session import Session
    from ..tools import Tool


class ChatModel(Model):
    """`name` is what users call it, and `wire_name` what the server does."""

    def __init__(
        self, name: str, base_url: str, key: str = "", *, wire_name: str = "", headers: Mapping[str, str] | None = None
    ) -> None:
        self.name, self.wire_name, self.base_url = name, wire_name or name, base_url
        self.headers = {**({"Authorization": f"Bearer {key}"} if key else {}), **(headers or {})}

    async def complete(self, request: Request, session: Session) -> Message:
        url = join_url(self.base_url, "/chat/completions")
        reply = ChatReply(request.emit, url.split("/")[2].rpartition("@")[2])
        whole = await session.shared(Http).post_model_request(
            url,
            self.headers,
            orjson.dumps(self.body(request)),
            reply.add,
            idle_timeout=session.settings["idle_timeout"],
            stream=request.stream,
        )
        if not (whole or reply.finish_reason):
            raise ProviderError("The reply ended before it was complete.", "unavailable")
        return reply.message()

    def body(self, request: Request) -> Json:
        body: Json = {"model": self.wire_name}
        if request.stream:
            body |= {"stream": True, "stream_options": {"include_usage": True}}
        if request.temperature is not None:
            body["temperature"] = request.temperature
        if request.max_tokens:
            official = self.base_url.startswith("https://api.openai.com/")
            body["max_completion_tokens" if official else "max_tokens"] = request.max_tokens
        if request.tools:
            body["tools"] = [_encoded_tool(tool) for tool in request.tools]
        system = [{"role": "system", "content": request.system}] if request.system else []
        return body | {"messages": system + self._encoded(request.messages)}

    def _encoded(self, messages: Sequence[Message]) -> list[Any]:
        encoded: list[Any] = []
        key = f"chat {self.name}"
        attached: list[Attachment] = []  # a tool message holds only text, so its images follow the last result
        for message in messages:
            if attached and message.role != "tool":
                encoded.append(encode_message(Message("user", "From the tool results:", tuple(attached)), self.name))
                attached = []
            if (fragment := message.wire.get(key)) is None:
                fragment = message.wire[key] = orjson.Fragment(orjson.dumps(encode_message(message, self.name)))
            encoded.append(fragment)
            if message.attachments and message.role == "tool":
                attached += message.attachments
        if attached:
            encoded.append(encode_message(Message("user", "From the tool results:", tuple(attached)), self.name))
        return encoded


def encode_message(message: Message, model_name: str) -> Json:
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.call_id, "content": message.text or "(no output)"}
    if message.role == "user":
        if not message.attachments:
            return {"role": "user", "content": message.text}
        text = [{"type": "text", "text": message.text}] if message.text else []
        return {"role": "user", "content": text + [_part(attachment) for attachment in message.attachments]}
    state = (message.state or {}) if message.model == model_name else {}
    encoded: Json = {"role": "assistant", "content": message.text or None, **state.get("message", {})}
    if message.calls:
        extras = state.get("calls") or [{}] * len(message.calls)
        encoded["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": orjson.dumps(call.arguments).decode()},
                **extra,
            }
            for call, extra in zip(message.calls, extras, strict=False)
        ]
    return encoded


def _part(attachment: Attachment) -> Json:
    url = f"data:{attachment.media_type};base64,{attachment.data}"
    if attachment.media_type.startswith("image/"):
        return {"type": "image_url", "image_url": {"url": url}}
    return {"type": "file", "file": {"filename": attachment.name or "file", "file_data": url}}


def _encoded_tool(tool: Tool) -> Any:
    if "chat" not in tool.wire:
        function = {"name": tool.name, "description": tool.description, "parameters": tool.schema}
        tool.wire["chat"] = orjson.Fragment(orjson.dumps({"type": "function", "function": function}))
    return tool.wire["chat"]
