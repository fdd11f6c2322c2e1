"""Each feature through the CLI, the REPL, the SDK and the server, at a usual size and at ten times that.

A figure is the time from prompt to answer, with every plugin loaded and a scripted model on loopback that answers at
once. The CLI's includes start-up. Name features as arguments to time only those.
"""

import asyncio
import contextlib
import itertools
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path

import pexpect
from agent_core import Agent, ToolCall, format_table
from agent_core.testing import ScriptedServer, call
from agent_core.testing.server import Received

AGENT = str(Path(sys.executable).with_name("agent"))
SCALES = (1, 10)
SAMPLES = 3
LINE = "def total(prices): return sum(prices)  # an ordinary line\n"
MCP_SERVER = """from mcp.server.mcpserver import MCPServer
server = MCPServer("demo")
@server.tool()
def lines(count: int) -> str:
    return "a line\\n" * count
server.run()
"""
serial = itertools.count()

# A feature gives the model's replies, short of the last one, for a scale and the address of a page server.
FEATURES: dict[str, Callable[[int, str], list[ToolCall]]] = {
    "answer, 200 words": lambda scale, site: [],
    "read, 10 steps": lambda scale, site: [call("read", path=f"src/f{n}.py") for n in range(10 * scale)],
    "write, 10 KB": lambda scale, site: [call("write", path=f"out/{next(serial)}.py", content=LINE * 170 * scale)],
    "edit, 1,000 lines": lambda scale, site: [
        call("edit", path="long.py", old_string=old, new_string=new) for old, new in (("ONE", "TWO"), ("TWO", "ONE"))
    ],
    "grep, 300 files": lambda scale, site: [call("grep", pattern="marker7 ")],
    "find, 300 files": lambda scale, site: [call("find", glob="f7*.py")],
    "bash, 10,000 lines": lambda scale, site: [call("bash", command=f"seq {10_000 * scale}")],
    "run_code, 10,000 lines": lambda scale, site: [call("run_code", code=f"print('line\\n' * {10_000 * scale})")],
    "todo, 10 items": lambda scale, site: [call("todo", todos=[{"content": f"job {n}"} for n in range(10 * scale)])],
    "skills, 30 installed": lambda scale, site: [call("skill_search", query="topic7"), call("skill_load", skill="s7")],
    "memory, 3 facts": lambda scale, site: [
        *(call("memory_add", memory=f"Fact {next(serial)} about tea") for _ in range(3 * scale)),
        call("memory_search", query="tea"),
    ],
    "rag, 300 files": lambda scale, site: [call("rag_search", query="marker7")],
    "webfetch, 20 KB": lambda scale, site: [call("webfetch", url=f"{site}/page{scale}")],
    "mcp, 100 lines": lambda scale, site: [call("mcp__demo__lines", count=100 * scale)],
    "sub-agents, 2": lambda scale, site: [call("task", prompt=f"part {n}") for n in range(2 * scale)],
    "artifact, 100 KB": lambda scale, site: [call("artifact_save", name="rows", path="rows.csv")],
    "csv_analyze, 10,000 rows": lambda scale, site: [call("csv_analyze", path="rows.csv")],
}


class Model:
    """Plays the feature that is being timed, and keeps any tool error, which would make its time meaningless."""

    def __init__(self) -> None:
        self.calls: list[ToolCall] = []
        self.answer, self.prompt, self.errors = "", "", []

    def prepare(self, feature: str, scale: int, site: str) -> str:
        self.calls, self.prompt = FEATURES[feature](scale, site), f"job{next(serial)}"
        self.answer = "word " * (200 * scale if feature.startswith("answer") else 1) + f"finished-{self.prompt}"
        return self.prompt

    def __call__(self, request: Received) -> ToolCall | str:
        messages = request.body["messages"]
        if messages[-1]["role"] == "tool" and messages[-1]["content"].startswith(("Refused", "There is no", "Invalid")):
            self.errors.append(messages[-1]["content"][:200])
        if str(messages[1]["content"]).startswith("part ") or str(messages[-1]["content"]).startswith("part "):
            return "done"
        return self.calls.pop(0) if self.calls else self.answer


def furnish(home: Path, scale: int) -> Path:
    work = home / "work"
    files = {f"src/f{n}.py": f"# marker{n} \n{LINE * 30}" for n in range(300 * scale)}
    files |= {
        f".agents/skills/s{n}/SKILL.md": f"---\nname: s{n}\ndescription: Handles topic{n}.\n---\nDo it."
        for n in range(30 * scale)
    }
    files["long.py"] = LINE * 1000 * scale + "ONE\n"
    files["rows.csv"] = "id,amount\n" + "".join(f"{n},{n % 97}.5\n" for n in range(10_000 * scale))
    files["../server.py"] = MCP_SERVER
    servers = {"demo": {"command": sys.executable, "args": [str(home / "server.py")]}}
    files["../.config/agent/config.json"] = json.dumps({"mcp_servers": servers})
    for name, text in files.items():
        (work / name).parent.mkdir(parents=True, exist_ok=True)
        (work / name).write_text(text)
    return work


@contextlib.contextmanager
def cli() -> Iterator[Callable[[str], object]]:
    quiet = {"stdin": subprocess.DEVNULL, "capture_output": True}
    yield lambda prompt: subprocess.run([AGENT, "-p", prompt], check=True, **quiet)


@contextlib.contextmanager
def repl() -> Iterator[Callable[[str], object]]:
    terminal = pexpect.spawn(AGENT, ["--trust"], dimensions=(40, 100), timeout=120, searchwindowsize=20_000)
    terminal.delaybeforesend = None
    terminal.expect_exact("mock")

    def ask(prompt: str) -> None:
        terminal.send(f"{prompt}\r")
        terminal.expect_exact(f"finished-{prompt}")

    try:
        yield ask
    finally:
        terminal.close(force=True)


@contextlib.contextmanager
def sdk() -> Iterator[Callable[[str], object]]:
    agent = Agent(plugins="all")
    with asyncio.Runner() as runner:
        yield lambda prompt: runner.run(agent.run(prompt))
        runner.run(agent.aclose())


@contextlib.contextmanager
def server() -> Iterator[Callable[[str], object]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def ask(prompt: str) -> None:
        run = {"threadId": prompt, "runId": prompt, "messages": [{"id": prompt, "role": "user", "content": prompt}]}
        body = json.dumps(run | {"state": {}, "tools": [], "context": [], "forwardedProps": {}}).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{port}/ag-ui", body, {"Content-Type": "application/json"})
        assert b"RUN_FINISHED" in direct.open(request).read()

    argv = [AGENT, "serve", "--no-auth", "--port", str(port)]
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.05)
        try:
            yield ask
        finally:
            process.terminate()


def measure(feature: str, scale: int, ask: Callable[[str], object], model: Model, site: str) -> float:
    times = []
    for _ in range(SAMPLES + 1):
        prompt, started = model.prepare(feature, scale, site), time.perf_counter()
        ask(prompt)
        times.append(time.perf_counter() - started)
        assert not (model.errors or model.calls), f"{feature}: {model.errors}"
        time.sleep(0.02)  # the REPL shows the answer just before its run ends
    return statistics.median(times[1:]) * 1000


def main() -> None:
    features = [name for name in FEATURES if not sys.argv[1:] or name.startswith(tuple(sys.argv[1:]))]
    interfaces, model, path = (cli, repl, sdk, server), Model(), os.environ["PATH"]
    times: dict[tuple[str, str], list[float]] = {}
    with ScriptedServer(model) as service:
        site = service.url.removesuffix("/v1")
        for scale, interface in itertools.product(SCALES, interfaces):
            service.pages[f"/page{scale}"] = b"<p>Some <b>bold</b> and <a href='/x'>linked</a> text.</p>" * 360 * scale
            with tempfile.TemporaryDirectory() as home, contextlib.chdir(furnish(Path(home), scale)):
                os.environ.clear()
                os.environ.update(HOME=home, PATH=path, TERM="xterm-256color", LANG="C.UTF-8", AGENT_MODE="auto")
                os.environ.update(AGENT_MODEL="mock", OPENAI_BASE_URL=service.url, MODEL_CONTEXT_LENGTH="100000000")
                os.environ.update(AGENT_ALLOW_PERMISSIONS="host(127.0.0.1)", AGENT_RAG_DENSE="0", RAG_PATH="src")
                for feature in features:
                    os.environ["RAG_ENABLED"] = str(int(feature.startswith("rag")))
                    with interface() as ask:
                        figure = measure(feature, scale, ask, model, site)
                    times.setdefault((feature, interface.__name__), []).append(figure)
                    service.requests.clear()
    rows = [
        (feature, *(" / ".join(f"{ms:.0f}" for ms in times[feature, each.__name__]) for each in interfaces))
        for feature in features
    ]
    print("Milliseconds at the usual size / at ten times that (target: at most 12x)")
    print(format_table(("Feature", "CLI", "REPL", "SDK", "Server"), rows))


if __name__ == "__main__":
    main()
