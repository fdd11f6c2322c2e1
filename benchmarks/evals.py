"""What ten times the cases cost `agent eval run`, with every plugin, a scripted server and all three reports."""

import json
import tempfile
import time
from pathlib import Path

from agent_core.testing import AgentCommand, ScriptedServer, call

FEW = 60


def reply(request):
    last = request.body["messages"][-1]
    return last["content"] if last["role"] == "tool" else call("read", path="number.txt")


def main(scratch):
    env = {"HOME": str(scratch)} | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), "")
    outputs = ("--json", "out.json", "--junit", "out.xml", "--html", "out.html")
    seconds = {}
    with ScriptedServer(reply) as server:
        agent = AgentCommand(server.url)
        agent.plugins = ["all"]
        for count in (1, FEW, 10 * FEW):  # the first only warms the caches
            cases = [
                {
                    "id": f"case-{number}",
                    "prompt": "What is in number.txt?",
                    "files": {"number.txt": f"<{number}>"},
                    "expect": {"contains": f"<{number}>", "tools": ["read"]},
                }
                for number in range(count)
            ]
            (scratch / "set.yaml").write_text(json.dumps({"cases": cases}))
            started = time.perf_counter()
            agent("eval", "run", "set.yaml", *outputs, env=env, cwd=scratch, check=True)
            seconds[count] = time.perf_counter() - started
    few, many = seconds[FEW], seconds[10 * FEW]
    print(f"{FEW} cases: {few:.2f} s; {10 * FEW} cases: {many:.2f} s, {many / few:.1f}x (target: at most 12x)")
    print(f"Each further case of two steps: {(many - few) / (9 * FEW) * 1000:.1f} ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
