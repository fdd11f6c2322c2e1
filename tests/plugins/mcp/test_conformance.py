"""The conformance kit starts a command for each scenario. Ours hands the scenario to an `Agent` in this process."""

import asyncio
import json
import re
import subprocess
import sys
import urllib.request
import webbrowser
from pathlib import Path

import httpx2
from agent_core import UI, data_dir
from agent_core.testing import call

from tests.plugins.mcp.helpers import agent_with, node_program

KNOWN_FAILURES = {"auth/cross-app-access-complete-flow"}
TIMED = {"sse-retry"}  # it measures a delay, which a loaded machine stretches
RELAY = """
import json, os, socket, sys
with socket.create_connection(("127.0.0.1", int(sys.argv[1]))) as test:
    context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    test.sendall(json.dumps([sys.argv[2], os.environ["MCP_CONFORMANCE_SCENARIO"], context]).encode() + b"\\n")
    sys.exit(json.loads(test.makefile().readline()) or 0)
"""


class Agreeable(UI):
    interactive = True

    async def confirm(self, question):
        return True

    async def ask(self, question, *, secret=False):
        return ""


async def oauth_settings(url, scenario, context):
    """What a user would copy from the server's documentation."""
    oauth = {key: context[key] for key in ("client_id", "client_secret", "signing_algorithm") if key in context}
    if oauth:
        async with httpx2.AsyncClient(timeout=60) as client:
            metadata = await client.get(url.replace("/mcp", "/.well-known/oauth-protected-resource/mcp"))
        oauth["issuer"] = metadata.json()["authorization_servers"][0]
    if "private_key_pem" in context:
        Path("key.pem").write_text(context["private_key_pem"])
        oauth["private_key_file"] = "key.pem"
    if "client-credentials" in scenario:
        oauth["grant"] = "client_credentials"
    if scenario.endswith("oauth-metadata-backcompat"):
        oauth["check_issuer"] = False
    if "cimd" in scenario:  # only an identifier: nobody fetches it
        oauth["client_metadata_url"] = "https://conformance-test.local/client-metadata.json"
    return oauth


async def play(reader, writer):
    url, scenario, context = json.loads(await reader.readline())
    servers = {"kit": {"url": url, "oauth": await oauth_settings(url, scenario, context)}}
    agent, _ = agent_with(servers=servers, ui=Agreeable())
    async with agent, agent.session() as session:
        results = [await session.call_tool("mcp__kit__connect")]
        for name, tool in (await session.toolbox.refresh()).items():
            if not tool.deferred:
                results.append(await session.call_tool(name, dict.fromkeys(tool.schema.get("required", ()), 2)))
    writer.write(json.dumps("\n".join(result.text for result in results if result.is_error)).encode() + b"\n")
    writer.close()


async def test_the_client_scenarios(monkeypatch):
    kit = node_program("conformance", oldest_node=22)
    monkeypatch.setattr(webbrowser, "open", lambda url: urllib.request.urlopen(url).close())
    Path("relay.py").write_text(RELAY)
    async with await asyncio.start_server(play, "127.0.0.1", 0) as server:
        command = f"{sys.executable} -S relay.py {server.sockets[0].getsockname()[1]}"
        argv = [*kit, "client", "--suite", "all", "--timeout", "100000", "--command", command]
        done = await asyncio.to_thread(subprocess.run, argv, capture_output=True, text=True)
    print(report := done.stdout.partition("=== SUITE SUMMARY ===")[2])
    marks = {name: mark for mark, name in re.findall(r"^([✓✗]) (\S+):", report, re.MULTILINE)}
    assert len(marks) == 26, done.stderr
    assert {name for name, mark in marks.items() if mark == "✗"} - TIMED == KNOWN_FAILURES, done.stderr


def test_a_sign_in_lasts_until_logout(agent_cli, model_server):
    argv = [*node_program("conformance", oldest_node=22), "client", "--scenario", "auth/metadata-default"]
    (browser := Path("browser.py").absolute()).write_text("import sys, urllib.request as r; r.urlopen(sys.argv[1])")
    agent_cli.plugins = ["mcp"]
    agent_cli.env["BROWSER"] = f"{sys.executable} {browser} %s"

    def result_of_a_call():
        model_server.add(call("mcp__kit__test-tool"), "done")
        agent_cli("-a", "-p", "go")
        return model_server.requests[-1].body["messages"][-1]["content"]

    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as kit:
        try:
            url = next(found[0] for line in kit.stdout if (found := re.search(r"http://\S+/mcp", line)))
            assert "agent mcp login kit" in agent_cli("mcp", "add", "kit", url).stderr
            assert "mcp__kit__test-tool" in agent_cli("mcp", "login", "kit").stdout
            assert result_of_a_call() == "test"
            assert [file.stat().st_mode & 0o077 for file in (data_dir() / "mcp").iterdir()] == [0]
            assert agent_cli("mcp", "logout", "kit").returncode == 0
            assert "needs a sign-in" in result_of_a_call()
        finally:
            kit.kill()
