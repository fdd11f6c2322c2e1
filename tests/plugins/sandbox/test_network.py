import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from agent_core import Agent
from agent_core.testing import require_program

from tests.e2e.proxies import Server, SocksProxy

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs bubblewrap")
THROUGH_THE_PROXY = "curl -sS --noproxy ''"  # Loopback addresses otherwise mean the sandbox's own.


@pytest.fixture(autouse=True)
def programs(monkeypatch):
    require_program("bwrap")
    require_program("curl")
    for name in ("http_proxy", "https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


@pytest.fixture
def server():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"index")

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.seen, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def sandboxed(**options):
    return Agent(plugins=["shell", "sandbox"], sandbox=True, **options).session()


async def bash(session, command, **options):
    return (await session.call_tool("bash", {"command": command, **options})).text


async def test_a_conversation_reaches_its_own_servers_and_no_others(server):
    Path("page").write_text("mine")
    async with sandboxed() as session, sandboxed() as other:
        await bash(session, "python3 -m http.server -b 127.0.0.1 8123", run_in_background=True)
        assert await bash(session, "until curl -s 127.0.0.1:8123/page; do sleep 0.05; done") == "mine"
        assert "exit code 7" in await bash(other, "curl -s 127.0.0.1:8123/page")
        assert "exit code 7" in await bash(session, f"curl -s {server.url}")
    assert not server.seen


@pytest.mark.parametrize("tunnel", ["", "--proxytunnel"])
async def test_a_host_is_asked_for_once_while_the_command_waits(server, tunnel):
    asked = []
    async with sandboxed(approver=lambda request: asked.append(str(request.rules[0])) or True) as session:
        assert await bash(session, f"{THROUGH_THE_PROXY} {tunnel} {server.url}/a?b {server.url}/c") == "indexindex"
    assert asked == ["host(127.0.0.1)"] and server.seen == [("/a?b", None), ("/c", None)]


async def test_a_host_that_is_not_granted_is_refused_and_named(server):
    async with sandboxed(mode="auto", allow_permissions=["host(localhost)"]) as session:
        assert "127.0.0.1 was not reached" in await bash(session, f"{THROUGH_THE_PROXY} {server.url}")
        assert not server.seen
        assert await bash(session, f"{THROUGH_THE_PROXY} localhost:{server.server_port}") == "index"


@pytest.mark.parametrize(("grant", "reached"), [("bash", False), ("host(*.example.test)", True)])
async def test_only_a_grant_of_the_host_opens_it_and_the_users_own_proxy_is_used(server, monkeypatch, grant, reached):
    monkeypatch.setenv("http_proxy", server.url)
    async with sandboxed(mode="auto", allow_permissions=[grant]) as session:
        await bash(session, "curl -sS http://index.example.test/simple")
    assert [path for path, _ in server.seen] == ["http://index.example.test/simple"] * reached


@pytest.mark.parametrize("password", ["p#w", "wrong#"])
async def test_the_users_socks_proxy_is_used_too(server, monkeypatch, password):
    with Server(SocksProxy, login=("me", "p#w")) as socks:
        monkeypatch.setenv("ALL_PROXY", f"socks5://me:{password}@127.0.0.1:{socks.port}")
        async with sandboxed(mode="auto", allow_permissions=["host(*.example.test)"]) as session:
            said = await bash(session, f"curl -sS http://index.example.test:{server.server_port}/")
    assert said == "index" if password == "p#w" else f"socks5://127.0.0.1:{socks.port}" in said and password not in said
