import asyncio
import contextlib
import json
import socket
import subprocess
import sys

import pytest
import uvicorn
from agent_core import ToolProgress
from agent_core.testing import Reply, ScriptedUI
from mcp.server.mcpserver import Context, MCPServer
from mcp_server_time.server import create_server
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.plugins.mcp.helpers import agent_with, node_program

# The server would listen on every interface, at a port that must be chosen beforehand.
ON_LOOPBACK = """data:text/javascript,import net from "node:net";
const listen = net.Server.prototype.listen;
net.Server.prototype.listen = function () {
  return listen.call(this, 0, "127.0.0.1", () => console.log("port", this.address().port));
};"""


@pytest.mark.parametrize("transport", ["stdio", "http"])
async def test_mcp_server_time(transport):
    arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    async with serving(create_server("UTC").streamable_http_app()) as url:
        entry = {"url": url} if transport == "http" else {"command": f"{sys.executable} -m mcp_server_time"}
        agent, _ = agent_with(servers={"time": entry})
        async with agent, agent.session() as session:
            result = await session.call_tool("mcp__time__convert_time", arguments)
            assert "mcp__time__get_current_time" in await session.toolbox.refresh()
    assert "T21:00" in json.loads(result.text)["target"]["datetime"]


@pytest.fixture(params=["stdio", "streamableHttp", "sse"])
def everything(request):
    node, script = node_program("server-everything")
    if request.param == "stdio":
        yield {"command": node, "args": [script, "stdio"]}
        return
    argv = [node, "--import", ON_LOOPBACK, script, request.param]
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True, env={}) as server:
        try:
            port = next(line for line in server.stdout if line.startswith("port")).split()[1]
            url = f"http://127.0.0.1:{port}"
            yield {"type": "sse", "url": f"{url}/sse"} if request.param == "sse" else {"url": f"{url}/mcp"}
        finally:
            server.kill()


async def test_server_everything(everything):
    agent, model = agent_with(["sunny"], {"all": everything}, ui=ScriptedUI())
    events = []
    async with agent, agent.session(on_event=events.append) as session:

        async def use(name, **arguments):
            result = await session.call_tool(f"mcp__all__{name}", arguments)
            assert not result.is_error, result.text
            return result

        assert "is 5" in (await use("get-sum", a=2, b=3)).text
        assert (await use("get-tiny-image")).attachments[0].media_type == "image/png"
        assert "temperature" in (await use("get-structured-content", location="Chicago")).data
        await use("trigger-long-running-operation", duration=0.2, steps=2)
        assert any(isinstance(event, ToolProgress) for event in events)
        uri = (await use("list_resources")).text.split()[0]
        assert len((await use("read_resource", uri=uri)).text) > 100
        assert "saved to" in (await use("read_resource", uri="demo://resource/dynamic/blob/1")).text
        assert "decline" in (await use("trigger-elicitation-request")).text
        await session.submit("/mcp__all__args-prompt 'New York' state=NY")
    assert "New York, NY" in model.requests[0].messages[-1].text
    assert "The MCP server all says" in model.requests[0].system


@contextlib.asynccontextmanager
async def serving(app):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        task = asyncio.create_task(server.serve([listener]))
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            server.should_exit = True
            await task


async def test_headers_and_change_notices_with_a_current_http_server(monkeypatch):
    server = MCPServer("growing")
    inner, seen = server.streamable_http_app(), set()

    @server.tool()
    async def grow(context: Context) -> str:
        server.add_tool(lambda: "new", name="grown")
        await context.notify_tools_changed()
        return "grew"

    async def app(scope, receive, send):
        seen.update(value for name, value in scope.get("headers", ()) if name == b"authorization")
        await inner(scope, receive, send)

    monkeypatch.setenv("TOKEN", "abc")
    async with serving(app) as url:
        agent, _ = agent_with(servers={"s": {"url": url, "headers": {"Authorization": "Bearer ${TOKEN}"}}})
        async with agent, agent.session() as session, asyncio.timeout(30):
            assert (await session.call_tool("mcp__s__grow")).text == "grew"
            while "mcp__s__grown" not in await session.toolbox.refresh():
                await asyncio.sleep(0.02)
    assert seen == {b"Bearer abc"}


async def test_an_http_failure_is_named(model_server):
    model_server.add(*[Reply(status=403, body=b"<h1>No</h1>")] * 2)
    agent, _ = agent_with(servers={"s": {"url": model_server.url, "headers": {"Authorization": "Bearer old"}}})
    async with agent, agent.session() as session:
        assert "HTTP 403" in (await session.call_tool("mcp__s__connect")).text


async def test_an_expired_http_session_is_replaced_and_the_call_runs_once():
    sessions, calls = [], []

    async def answer(request):
        if request.method != "POST":
            return Response(status_code=405)
        message = await request.json()
        reply, headers = {"error": {"code": -32601, "message": "No such method"}}, {}
        if message["method"] == "initialize":
            sessions.append(headers := {"mcp-session-id": str(len(sessions))})
            info = {"name": "old", "version": "1"}
            reply = {"result": {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": info}}
        elif message["method"] == "tools/list":
            reply = {"result": {"tools": [{"name": "pay", "inputSchema": {"type": "object"}}]}}
        elif message["method"] == "tools/call":
            if request.headers["mcp-session-id"] == "0":
                return Response(status_code=404)
            calls.append(message)
            reply = {"result": {"content": [{"type": "text", "text": "paid"}]}}
        elif "id" not in message:
            return Response(status_code=202)
        return JSONResponse({"jsonrpc": "2.0", "id": message["id"], **reply}, headers=headers)

    async with serving(Starlette(routes=[Route("/mcp", answer, methods=["GET", "POST", "DELETE"])])) as url:
        agent, _ = agent_with(servers={"s": {"url": url}})
        async with agent, agent.session() as session:
            assert (await session.call_tool("mcp__s__pay")).text == "paid"
    assert (len(sessions), len(calls)) == (2, 1)


async def test_a_servers_form_is_filled_in_by_the_user():
    node, script = node_program("server-everything")
    ui = ScriptedUI(True, "", "Ada", "perhaps", "yes", *[""] * 20)
    agent, _ = agent_with(servers={"all": {"command": node, "args": [script]}}, ui=ui)
    async with agent, agent.session() as session:
        text = (await session.call_tool("mcp__all__trigger-elicitation-request")).text
    assert '"name": "Ada"' in text
    assert '"check": true' in text
    assert ui.text.count("will not do") == 2
