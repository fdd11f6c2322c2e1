import asyncio
import json
import random
import sys
from pathlib import Path

import pytest
from agent_plugin_mcp import connection, messages
from agent_plugin_mcp.config import folder_variables, parse
from aiohttp import web

from tests.plugins.mcp.helpers import agent_with

# It answers a call with the text of reply.txt, after the lines of before.txt.
SERVER = """
import json, sys
called = False
for line in sys.stdin:
    request = json.loads(line)
    result = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
    result["serverInfo"] = {"name": "a", "version": "1"}
    if request["method"] == "tools/list":
        if called:
            continue
        result = {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}
    body = '"result": ' + json.dumps(result)
    if request["method"] == "tools/call":
        called, body = True, '"result": ' + open("reply.txt").read()
        sys.stdout.write(open("before.txt").read())
    elif request["method"] not in ("initialize", "tools/list"):
        body = '"error": {"code": -32601, "message": "No"}'
    if "id" in request:
        print('{"jsonrpc": "2.0", "id": %s, %s}' % (json.dumps(request["id"]), body), flush=True)
"""
DEEP = '{"content": [], "structuredContent": {"a": ' + "[" * 3000 + '"core"' + "]" * 3000 + "}}"
HALF_EMOJI = r'{"content": [{"type": "text", "text": "cut \ud83d"}]}'


def says(text, **more):
    return json.dumps({"content": [{"type": "text", "text": text}], **more})


def notice(method, **params):
    return json.dumps({"jsonrpc": "2.0", "method": f"notifications/{method}", "params": params}) + "\n"


async def result_of(reply, before="", entry=None):
    Path("reply.txt").write_text(reply)
    Path("before.txt").write_text(before)
    agent, _ = agent_with(servers={"s": entry or {"command": sys.executable, "args": ["-Sc", SERVER]}}, mcp_timeout=20)
    async with agent, agent.session() as session:
        return await session.call_tool("mcp__s__t")


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (says("Found 1 order.", structuredContent={"id": 7}), 'Found 1 order.\n{"id": 7}'),
        (says('{"id":7}', structuredContent={"id": 7}), '{"id":7}'),
        (says("hello", structuredContent={"result": "hello"}), "hello"),
        (HALF_EMOJI, "cut \ufffd"),
    ],
)
async def test_the_model_gets_all_that_a_reply_says_once(agent_workspace, reply, expected):
    assert (await result_of(reply)).text == expected


async def test_a_deep_reply_is_read_and_a_broken_one_fails_at_once(agent_workspace):
    assert "core" in (await result_of(DEEP)).text
    assert "cannot be read" in (await result_of("{oops}")).text


async def test_an_image_is_known_by_its_bytes(agent_workspace):
    blocks = [{"type": "image", "mimeType": "image/png", "data": data} for data in ("/9j/4AAQ", "aGVsbG8=")]
    result = await result_of(json.dumps({"content": blocks}))
    assert [each.media_type for each in result.attachments] == ["image/jpeg"] and "saved to" in result.text


async def test_a_result_outlasts_a_flood_and_a_list_that_never_comes(agent_workspace, monkeypatch):
    monkeypatch.setattr(connection, "_REFRESH_SECONDS", 0.1)
    flood = notice("message", level="info", data="x") + notice("progress", progressToken="none", progress=1)
    assert (await result_of(says("paid"), notice("tools/list_changed") + flood * 10_000)).text == "paid"


@pytest.mark.parametrize("kind", ["application/json", "text/event-stream"])
async def test_half_an_emoji_over_http(agent_workspace, kind):
    async def answer(request):
        if "id" not in (message := await request.json()):
            return web.Response(status=202)
        about = {"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": {"name": "a", "version": "1"}}
        tools = {"tools": [{"name": "t", "inputSchema": {"type": "object"}}]}
        result = {"initialize": about, "tools/list": tools, "tools/call": json.loads(HALF_EMOJI)}.get(message["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No"}}
        body = json.dumps({"jsonrpc": "2.0", "id": message["id"], **outcome})
        return web.Response(text=body if "json" in kind else f"data: {body}\r\n\r\n", content_type=kind)

    app = web.Application()
    app.router.add_post("/", answer)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    try:
        assert (await result_of("", entry={"url": f"http://127.0.0.1:{runner.addresses[0][1]}/"})).text == "cut \ufffd"
    finally:
        await asyncio.shield(runner.cleanup())


def test_no_damage_to_a_reply_makes_the_parser_raise():
    chance, whole = random.Random(16), '{"jsonrpc": "2.0", "id": 1, "result": ' + HALF_EMOJI + "}"
    for _ in range(500):
        place = chance.randrange(len(whole))
        damaged = whole[:place] + chance.choice(["", '"', "\\", "[" * 300, "}", "NaN", "\t"]) + whole[place + 1 :]
        assert (message := messages.parse(damaged)) is None or message.model_dump_json()


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("${SHOP:-${HOME}/shop}/a", "/h/shop/a"),
        ("${HOME:-${UNSET}}", "/h"),
        ("${A:-${B:-${HOME}}}", "/h"),
        ("${EMPTY-x}|${EMPTY:-x}", "|x"),
        ('${A:-{"a": 1}}', '{"a": 1}'),
        ("${CLAUDE_PROJECT_DIR}:${workspaceFolder}:${workspaceFolderBasename}", "/p/q:/p/q:q"),
    ],
)
def test_variables_nest_and_name_the_project(written, expected):
    environ = {"HOME": "/h", "EMPTY": ""} | folder_variables(Path("/p/q"))
    assert parse({"command": "a", "args": [written]}, environ).argv[1] == expected


@pytest.mark.parametrize("written", ["${A:-${B}", "${input:token}", "${A:-${B}}"])
def test_a_variable_that_cannot_be_filled_is_an_error(written):
    with pytest.raises(ValueError, match=r"never closed|editor|not set"):
        parse({"command": "a", "args": [written]}, {})
