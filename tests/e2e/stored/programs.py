"""What both versions run: the one that wrote the samples, and today's. It uses only what the docs show."""

import contextlib
import json
import os
import shlex
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from agent_core import Agent, pause_for_approval, tool

PAUSING = {"plugins": ["sessions"], "approver": pause_for_approval}
ACCESS_TOKEN = "sample-access-token"
# Reached only through a proxy, which is the scripted server. The consent and the fingerprint need a URL that is fixed.
PROJECT_URL = "http://models.invalid/v1"


def record(effect):
    with Path("effects.log").open("a") as log:
        print(effect, file=log)


@tool(read_only=True)
def look_up(order: str) -> str:
    """Find an order."""
    record(f"look_up {order}")
    return f"Order {order} was paid"


@tool(needs_approval=True)
def refund(order: str) -> str:
    """Refund an order."""
    record(f"refund {order}")
    return f"Refunded {order}"


def clerk(**options):
    return Agent(name="clerk", tools=[look_up, refund], **options)


def team():
    from agent_plugin_workflows import Chain

    def stamp(text):
        record("stamp")
        return f"Stamped: {text}"

    return Chain(stamp, clerk(), str.upper, **PAUSING)


def greeter():
    from agent_plugin_workflows import START, Graph, interrupt

    def open_door(state):
        record("open_door")
        return {"greeting": "Welcome"}

    graph = Graph(dict).add_node("open", open_door).add_edge(START, "open").add_edge("open", "ask")
    graph.add_node("ask", lambda state: {"said": f"{state['greeting']}, {interrupt('Your name?')}"})
    return graph.compile().as_agent(input="request", output="said", **PAUSING)


def engine():
    from agent_plugin_planner import AskHuman, CallTool, Engine, Finish, Transition

    class Planner:
        def plan(self, request):
            steps = [
                Transition("explore"),
                CallTool("look_up", {"order": "19"}),
                AskHuman("Refund it?", ["now", "never"]),
                CallTool("refund", {"order": "19"}),
                Finish("Order 19 is settled"),
            ]
            return steps[request.step]

    eligibility = {"explore": ["look_up", "refund"]}
    return Engine(Planner(), tools=[look_up, refund], eligibility=eligibility, budgets={"tool_calls": 5}, **PAUSING)


def remote(url, token):
    from agent_plugin_serve import RemoteAgent

    return RemoteAgent(url, token=token, name="remote", **PAUSING)


def with_plain_server(folder):
    """An environment with an MCP server whose command names no path, since its cached tools are kept by command."""
    script = Path(__file__).parents[2] / "plugins/mcp/plain_server.py"
    argv = [sys.executable, str(script), 'tools=["echo"]']
    (folder / "plain-server").write_text(f"#!/bin/sh\nexec {shlex.join(argv)}\n")
    (folder / "plain-server").chmod(0o700)
    return {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}


class Tracker(BaseHTTPRequestHandler):
    """An MCP server with one tool, and the OAuth server that guards it."""

    def do_GET(self):
        site, url = self.server.url, urlsplit(self.path)
        if "oauth-protected-resource" in url.path:
            self.reply(200, {"resource": f"{site}/mcp", "authorization_servers": [site]})
        elif "oauth-authorization-server" in url.path:
            endpoints = {f"{name}_endpoint": f"{site}/{name}" for name in ("authorization", "token", "registration")}
            supported = {"response_types_supported": ["code"], "code_challenge_methods_supported": ["S256"]}
            self.reply(200, {"issuer": site, **endpoints, **supported})
        elif url.path == "/authorization":
            query = dict(parse_qsl(url.query))
            back = urlencode({"code": "sample-code", "state": query["state"]})
            self.reply(302, {}, Location=f"{query['redirect_uri']}?{back}")
        else:
            self.reply(405, {})

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posted.append(self.path)
        if self.path == "/registration":
            self.reply(201, json.loads(body) | {"client_id": "sample-client"})
        elif self.path == "/token":
            self.reply(200, {"access_token": ACCESS_TOKEN, "token_type": "Bearer"})
        elif self.headers["Authorization"] != f"Bearer {ACCESS_TOKEN}":
            self.reply(401, {}, **{"WWW-Authenticate": "Bearer"})
        else:
            self.answer(json.loads(body))

    def answer(self, request):
        about = {"name": "tracker", "version": "1"}
        results = {
            "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about},
            "tools/list": {"tools": [{"name": "count", "inputSchema": {"type": "object"}}]},
            "tools/call": {"content": [{"type": "text", "text": "3 open tickets"}]},
        }
        if "id" not in request:
            self.reply(202, {})
        elif result := results.get(request["method"]):
            self.reply(200, {"jsonrpc": "2.0", "id": request["id"], "result": result})
        else:
            self.reply(200, {"jsonrpc": "2.0", "id": request["id"], "error": {"code": -32601, "message": "Unknown"}})

    def reply(self, status, body, **headers):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def tracker_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Tracker) as server:
        server.url, server.posted = f"http://127.0.0.1:{server.server_port}", []
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
