"""A whole provider: `-m acme/big` talks to an API of its own shape, with tools, usage and errors."""

from collections.abc import Callable

from agent_core import (
    Endpoint,
    Event,
    Json,
    Message,
    ModelInfo,
    Provider,
    Request,
    Settings,
    TextDelta,
    ToolCall,
    Usage,
    WireProtocol,
    hookimpl,
)
from agent_core.wire import WireModel, ended, failure_of, provider_key

INFO = ModelInfo(context_window=200_000, input_price=1, output_price=4, max_images=0, structured_output=False)


class AcmeReply:
    """Reads the events of one reply: {"say": TEXT}, {"call": {...}}, {"error": {...}} and {"end": REASON, ...}."""

    def __init__(self, emit: Callable[[Event], None], host: str) -> None:
        self.emit, self.host = emit, host
        self.text, self.calls, self.last = "", list[ToolCall](), Json()

    @property
    def finished(self) -> bool:
        return bool(self.last)  # a stream that breaks off sooner is retried

    def add(self, event: Json) -> None:
        if "error" in event:
            raise failure_of(200, event, {}, self.host)  # which tells a rate limit from an overflow, and so on
        if "say" in event:
            self.text += event["say"]
            self.emit(TextDelta(event["say"]))
        if call := event.get("call"):
            self.calls.append(ToolCall(call["id"], call["tool"], call["input"]))
        if "end" in event:
            self.last = event

    def message(self) -> Message:
        usage = Usage(self.last["read"], self.last["written"])  # all input and all output, cached or reasoning too
        reply = Message("assistant", self.text, calls=tuple(self.calls), usage=usage)
        return ended(reply, self.last["end"], self.host)  # raises unless the reply is whole or can be continued


class AcmeModel(WireModel):
    path = "/converse"

    def key_headers(self, key: str) -> dict[str, str]:
        return {"X-Acme-Key": key}

    def body(self, request: Request) -> Json:
        return {
            "model": self.wire_name,
            "rules": request.system,
            "tools": [{"name": tool.name, "about": tool.description, "input": tool.schema} for tool in request.tools],
            "turns": [turn(message) for message in request.messages],
        }

    def reply(self, emit: Callable[[Event], None]) -> AcmeReply:
        return AcmeReply(emit, self.host)


def turn(message: Message) -> Json:
    if message.role == "tool":
        return {"result_of": message.call_id, "text": message.text, "failed": message.is_error}
    calls = [{"id": call.id, "tool": call.name, "input": call.arguments} for call in message.calls]
    return {"from": message.role, "text": message.text, "calls": calls}


def is_own(name: str) -> bool:
    return name.startswith("acme/")


def resolve(name: str, settings: Settings) -> Endpoint | None:
    if not is_own(name):
        return None
    url = settings.environ.get("ACME_BASE_URL", "https://api.acme.example/v1")
    key = provider_key("acme", ["ACME_API_KEY"], is_own, settings)
    return Endpoint(url, key, "acme", owner="acme", wire_name=name.removeprefix("acme/"), info=INFO)


@hookimpl
def register_providers() -> list[Provider]:
    return [Provider("acme", resolve, key_variables=("ACME_API_KEY",))]


@hookimpl
def register_protocols() -> list[WireProtocol]:
    return [WireProtocol("acme", AcmeModel)]
