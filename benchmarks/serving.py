"""`agent serve` under 500 streaming conversations, and its CPU per run beside pydantic-ai's AG-UI app.

The peer is a virtual environment at $PEERS_ROOT/pydantic-ai-ag-ui with pydantic-ai-slim[openai,ag-ui], uvicorn and
httptools. Both servers get the same script over HTTP: one tool call, then an answer in 40 pieces. Needs Linux.
"""

import asyncio
import contextlib
import json
import os
import resource
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import aiohttp
from aiohttp import web

PEER = Path(os.environ.get("PEERS_ROOT", f"{tempfile.gettempdir()}/peers"), "pydantic-ai-ag-ui/bin/python")
CONVERSATIONS, ROUNDS, PIECES, TIMED_RUNS = 500, 10, 40, 150
TOKEN = "a-token-for-the-benchmark"
TOOL = '''
async def look_up(key: str) -> str:
    """Look a key up."""
    return f"value-of-{key}"
'''
OURS = f"from agent_core import Agent\n{TOOL}\nagent = Agent('scripted', tools=[look_up])"
THEIRS = f"""
import sys, uvicorn
from pydantic_ai import Agent
from pydantic_ai.ui.ag_ui import AGUIAdapter
from starlette.applications import Starlette
from starlette.routing import Route
{TOOL}
agent = Agent("openai-chat:scripted", tools=[look_up])

async def run(request):
    return await AGUIAdapter.dispatch_request(request, agent=agent)

uvicorn.run(Starlette(routes=[Route("/ag-ui", run, methods=["POST"])]), port=int(sys.argv[1]), log_level="warning")
"""


class Model:
    """With a barrier, no answer gets past its first piece until every conversation has one."""

    barrier = None
    pace = 0.0

    async def reply(self, request):
        last = (await request.json())["messages"][-1]
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)

        async def send(delta, finish=None):
            choice = {"index": 0, "delta": delta, "finish_reason": finish}
            chunk = {
                "id": "c",
                "object": "chat.completion.chunk",
                "created": 1,
                "model": "scripted",
                "choices": [choice],
            }
            await response.write(f"data: {json.dumps(chunk)}\n\n".encode())

        if last["role"] == "user":
            function = {"name": "look_up", "arguments": json.dumps({"key": last["content"]})}
            await send({"tool_calls": [{"index": 0, "id": "call1", "type": "function", "function": function}]})
            await send({}, "tool_calls")
        else:
            for number in range(PIECES):
                await send({"content": f"{last['content']} "})
                if self.barrier and not number:
                    await self.barrier.wait()
                if self.pace:
                    await asyncio.sleep(self.pace)
            await send({}, "stop")
        await response.write_eof(b"data: [DONE]\n\n")
        return response


async def converse(http, url, key):
    """Whether the run came back whole, with its own words and no others."""
    message = {"id": key, "role": "user", "content": key}
    body = {
        "threadId": key,
        "runId": key,
        "messages": [message],
        "state": {},
        "tools": [],
        "context": [],
        "forwardedProps": {},
    }
    async with http.post(f"{url}/ag-ui", json=body) as response:
        events = [json.loads(line[6:]) for line in (await response.text()).split("\n") if line.startswith("data: ")]
    text = "".join(event["delta"] for event in events if event["type"] == "TEXT_MESSAGE_CONTENT")
    return text == f"value-of-{key} " * PIECES and (events[-1]["type"], events[-1]["threadId"]) == ("RUN_FINISHED", key)


@contextlib.asynccontextmanager
async def server(http, argv, folder, env):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with subprocess.Popen([*argv, str(port)], cwd=folder, env=env, stderr=subprocess.DEVNULL) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            while process.poll() is None:
                with contextlib.suppress(aiohttp.ClientConnectorError):
                    assert await converse(http, url, "warm"), f"{argv} gave a wrong answer"
                    break
                await asyncio.sleep(0.1)
            yield process.pid, url
        finally:
            process.terminate()


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid):
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


async def cpu_per_run(http, model, pid, url):
    """The pieces come apart in time, as a real model's do, so that neither server gains by joining them."""
    model.pace, before = 0.01, cpu_seconds(pid)
    for start in range(0, TIMED_RUNS, 10):
        assert all(await asyncio.gather(*(converse(http, url, f"cpu{start + n}") for n in range(10))))
    model.pace = 0
    return (cpu_seconds(pid) - before) / TIMED_RUNS * 1000


async def load(http, model, pid, url):
    model.barrier, whole, memory = asyncio.Barrier(CONVERSATIONS), 0, []
    for round in range(ROUNDS):
        whole += sum(await asyncio.gather(*(converse(http, url, f"r{round}n{n}") for n in range(CONVERSATIONS))))
        memory.append(megabytes(pid))
    model.barrier = None
    total = CONVERSATIONS * ROUNDS
    print(f"{CONVERSATIONS} streaming at once, {ROUNDS} rounds: {total - whole} of {total} lost or mixed up (target 0)")
    print(f"Memory after each round, MB: {' '.join(f'{each:.0f}' for each in memory)} (target: flat)")


async def main(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    model, app = Model(), web.Application()
    app.router.add_post("/v1/chat/completions", model.reply)
    await (runner := web.AppRunner(app, access_log=None)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, backlog=2048).start()
    env = {"HOME": folder, "OPENAI_BASE_URL": f"http://127.0.0.1:{runner.addresses[0][1]}/v1", "OPENAI_API_KEY": "none"}
    Path(folder, "ours.py").write_text(OURS)
    ours = [sys.executable, "-m", "agent_core", "serve", "ours:agent", "--port"]
    headers = {"Authorization": f"Bearer {TOKEN}"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), headers=headers) as http:
        async with server(http, ours, folder, env | {"AGENT_SERVE_TOKEN": TOKEN}) as (pid, url):
            cost = await cpu_per_run(http, model, pid, url)
            await load(http, model, pid, url)
        print(f"CPU per run, saving to SQLite included: {cost:.1f} ms")
        if PEER.exists():
            async with server(http, [PEER, "-c", THEIRS], folder, env) as (pid, url):
                theirs = await cpu_per_run(http, model, pid, url)
            print(f"pydantic-ai: {theirs:.1f} ms, so ours is {cost / theirs:.2f}x (target at most 0.5x)")
        else:
            print(f"No comparison: there is no {PEER}.")
    await runner.cleanup()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(temporary))
