import asyncio
import contextlib
import json
import os
import re
import socket
import subprocess
from pathlib import Path

import httpx
import pytest
import uvicorn
from agent_core import new_id, tool
from agent_core.testing import require_program
from agent_plugin_serve import create_app

ROOT = Path(__file__).resolve().parents[3]
NODE = ROOT / "tests/node/serve"
ADA, BOB = "ada-token-0123456789", "bob-token-0123456789"


@tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    return f"Refunded {order}"


class Hanging:
    """A tool that never returns, and says when it starts and is cancelled."""

    def __init__(self):
        self.started, self.cancelled = asyncio.Event(), asyncio.Event()

    async def hang(self) -> str:
        """Wait."""
        self.started.set()
        try:
            await asyncio.Event().wait()
        finally:
            self.cancelled.set()


def user(text, id=None):
    return {"id": id or new_id(), "role": "user", "content": text}


def events_in(response):
    assert response.status_code == 200, response.text
    return [json.loads(line[6:]) for line in response.text.split("\n") if line.startswith("data: ")]


def of_type(events, type):
    return [event for event in events if event["type"] == type]


def said(events):
    return "".join(event["delta"] for event in of_type(events, "TEXT_MESSAGE_CONTENT"))


def results(events):
    return [event["content"] for event in of_type(events, "TOOL_CALL_RESULT")]


def approval_of(events, payload=True):
    interrupts = events[-1]["outcome"]["interrupts"]
    return [{"interruptId": each["id"], "status": "resolved", "payload": payload} for each in interrupts]


class Client(httpx.AsyncClient):
    def __init__(self, url, token=ADA):
        headers = {"Authorization": f"Bearer {token}", "A2A-Version": "1.0"}
        super().__init__(base_url=url, headers=headers, timeout=60, trust_env=False, verify=False)
        self.url = url

    def ask(self, text="", thread="t", **body):
        messages = [user(text)] if text else []
        return self.post("/ag-ui", json={"threadId": thread, "runId": new_id(), "messages": messages, **body})

    async def run(self, *args, **body):
        return events_in(await self.ask(*args, **body))

    async def detach(self, text="", **body):
        """Start a run, and leave."""
        body |= {"threadId": "t", "runId": new_id(), "messages": [user(text)] if text else []}
        async with self.stream("POST", "/ag-ui", json=body | {"forwardedProps": {"detach": True}}) as response:
            assert response.status_code == 200

    async def attach(self, then=lambda: None, route="/ag-ui/attach"):
        """All that the route sends. `then` is called once it has begun."""
        async with self.stream("POST", route, json={"threadId": "t"}) as response:
            then()
            await response.aread()
        return events_in(response)

    async def history(self, thread="t"):
        return events_in(await self.post("/ag-ui/history", json={"threadId": thread}))

    async def rpc(self, method, **params):
        reply = (await self.post("/a2a", json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})).json()
        return reply.get("result") or reply["error"]

    async def send_task(self, text, configuration=None, **ids):
        reply = await self.rpc("SendMessage", message=a2a_message(text, **ids), configuration=configuration or {})
        return reply.get("task", reply)


def a2a_message(text, **ids):
    return {"messageId": new_id(), "role": "ROLE_USER", "parts": [{"text": text}], **ids}


class _Server(uvicorn.Server):
    capture_signals = staticmethod(contextlib.nullcontext)


@contextlib.asynccontextmanager
async def running(app):
    with socket.create_server(("127.0.0.1", 0)) as listening:
        server = _Server(uvicorn.Config(app, log_config=None, ws="none"))
        task = asyncio.create_task(server.serve([listening]))
        try:
            async with Client(f"http://127.0.0.1:{listening.getsockname()[1]}") as client:
                yield client
        finally:
            server.should_exit = True
            await task


def serving(agent, **settings):
    return running(create_app(agent, **{"serve_tokens": {"ada": ADA, "bob": BOB}, "serve_drain_seconds": 0} | settings))


@contextlib.contextmanager
def command(agent_cli, *args, **options):
    """The real `agent serve`. Yields its process, URL and generated token."""
    agent_cli.plugins = ["serve", *agent_cli.plugins]
    with agent_cli.start("serve", "--port", 0, *args, **options) as process:
        try:
            lines = []
            while "Chat" not in (line := process.stderr.readline()):
                lines.append(line)
                assert line, lines
            yield process, *re.search(r"(http://\S+)/(?:#token=(\S+))?", line).groups()
        finally:
            process.kill()


def node_program():
    if not (NODE / "node_modules").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Run: npm install --prefix tests/node/serve")
    return require_program("node")


def node(script, *args, env=None):
    argv = [node_program(), NODE / script, *map(str, args)]
    done = subprocess.run(argv, capture_output=True, text=True, env=env, timeout=100)
    assert done.returncode == 0, done.stderr
    assert "[ag-ui]" not in done.stderr  # the client warns of events that it had to mend
    return json.loads(done.stdout)
