"""A Chat Completions server on loopback that plays a script."""

from __future__ import annotations

import contextlib
import json
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self

from agent_core import AgentError, Json, ToolCall, Usage

from .scripted import Reply, Script


class Received(NamedTuple):
    """A request that a `ScriptedServer` got.

    Attributes:
        path: The path, with any query.
        headers: The headers, with names in lower case.
        body: The parsed JSON.
    """

    path: str
    headers: dict[str, str]
    body: Json


class ScriptedServer(Script):
    """A Chat Completions server on loopback that plays a script. It serves inside a `with` block.

    Args:
        steps: The replies in turn. Each is text, a `call`, a list of calls, a `Reply`, an exception to raise, or a
            function from the `Received` request to one of these. One function in place of the list answers every
            request.

    Attributes:
        url: Its base URL, ending in `/v1`.
        requests: Each POST that it got, with `path`, `headers` and `body`.
        pages: What to answer a GET with, by path: JSON, or HTML as bytes.
    """

    def __init__(self, steps: Iterable[Any] | Callable[[Any], Any] = ()) -> None:
        super().__init__(steps)
        self.requests: list[Received] = []
        self.pages: dict[str, Any] = {}
        self._stopped = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.script = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._stopped.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    script: ScriptedServer


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        page = self.server.script.pages.get(self.path)
        headers = {"Content-Type": "text/html"} if isinstance(page, bytes) else {}
        self._send(Reply(status=404 if page is None else 200, headers=headers), page or {})

    def do_POST(self) -> None:
        script = self.server.script
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        received = Received(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        script.requests.append(received)
        try:
            reply = script.next_reply(received)
        except AgentError as error:
            reply = Reply(str(error), status=400)
        script._stopped.wait(reply.delay)
        usage = reply.usage or Usage(int(self.headers["Content-Length"]) // 4, 10)
        if reply.body is not None:
            self._send(reply, reply.body)
        elif reply.status != 200:
            self._send(reply, {"error": {"message": reply.text or "scripted failure"}})
        elif reply.chunks is not None or body.get("stream"):
            self._stream(reply, _events(reply, usage) if reply.chunks is None else reply.chunks)
        else:
            self._send(reply, _whole(reply, usage))

    def _begin(self, reply: Reply, headers: dict[str, str]) -> None:
        self.send_response(reply.status)
        for name, value in (headers | dict(reply.headers)).items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, reply: Reply, body: Any) -> None:
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self._begin(reply, {"Content-Type": "application/json", "Content-Length": str(len(data))})
        self.wfile.write(data)

    def _stream(self, reply: Reply, chunks: Iterable[Any]) -> None:
        self._begin(reply, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for chunk in chunks:
            if isinstance(chunk, int | float):
                self.server.script._stopped.wait(chunk)
            elif data := chunk if isinstance(chunk, bytes) else f"data: {json.dumps(chunk)}\n\n".encode():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": call.malformed or json.dumps(call.arguments)}
    return {"id": call.id, "type": "function", "function": function}


def _usage(usage: Usage) -> Json:
    return {
        "prompt_tokens": usage.input_tokens,
        "completion_tokens": usage.output_tokens,
        "total_tokens": usage.total_tokens,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read_tokens},
    }


def _whole(reply: Reply, usage: Usage) -> Json:
    message: Json = {"role": "assistant", "content": reply.text or None}
    message |= {"tool_calls": [_call(call) for call in reply.calls]} if reply.calls else {}
    message |= {"reasoning_content": reply.reasoning} if reply.reasoning else {}
    choice = {"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}
    return {"id": "scripted", "object": "chat.completion", "choices": [choice], "usage": _usage(usage)}


def _events(reply: Reply, usage: Usage) -> Iterator[Any]:
    def event(delta: Json, finish: str | None = None) -> Json:
        choice = {"index": 0, "delta": delta, "finish_reason": finish}
        return {"id": "scripted", "object": "chat.completion.chunk", "choices": [choice]}

    if reply.reasoning:
        yield event({"reasoning_content": reply.reasoning})
    for word in re.findall(r"\S+\s*|\s+", reply.text):
        yield event({"content": word})
        if reply.pace:
            yield reply.pace
    for index, call in enumerate(reply.calls):
        yield event({"tool_calls": [_call(call) | {"index": index}]})
    yield event({}, "tool_calls" if reply.calls else "stop")
    yield {"id": "scripted", "object": "chat.completion.chunk", "choices": [], "usage": _usage(usage)}
    yield b"data: [DONE]\n\n"
