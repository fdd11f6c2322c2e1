"""What five configured MCP servers with 200 tools cost a one-shot run that uses none of them."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent_core.testing import ScriptedServer

SERVER = Path(__file__).parents[1] / "tests/plugins/mcp/plain_server.py"
ROUNDS = 21


def main() -> None:
    args = [str(SERVER), "tools=[]", "count=40", "wordy=25", "says=" + "Follow the house rules. " * 60]
    servers = {f"server{number}": {"command": sys.executable, "args": args} for number in range(5)}
    with tempfile.TemporaryDirectory() as home, ScriptedServer(lambda request: "Hello.") as model:
        base = {"PATH": os.environ["PATH"], "HOME": home, "AGENT_MODEL": "scripted", "OPENAI_BASE_URL": model.url}
        setups = {"without": base, "with": base | {"AGENT_MCP_SERVERS": json.dumps(servers)}}

        def run(setup: str, *words: str) -> float:
            began = time.perf_counter()
            argv = [sys.executable, "-m", "agent_core", *words]
            subprocess.run(argv, env=setups[setup], cwd=home, input=b"", capture_output=True, check=True)
            return time.perf_counter() - began

        for name in servers:
            run("with", "mcp", "connect", name)
        seconds: dict[str, list[float]] = {setup: [] for setup in setups}
        sizes = {}
        for _ in range(ROUNDS):
            for setup in setups:
                seconds[setup].append(run(setup, "-p", "Say hello"))
                sizes[setup] = len(json.dumps(model.requests[-1].body, ensure_ascii=False).encode())
        started = len(Path(home, "pids.log").read_text().split()) - len(servers)

    without, with_servers = (statistics.median(times) for times in seconds.values())
    print(f"One-shot run, median of {ROUNDS}: {without * 1000:.0f} ms without, {with_servers * 1000:.0f} ms with")
    print(f"Added time: {with_servers / without - 1:+.1%} (target: at most 10%)")
    print(f"Added to the prompt: {sizes['with'] - sizes['without']:,} bytes (target: at most 4,096)")
    print(f"Servers started: {started} (target: 0)")


if __name__ == "__main__":
    main()
