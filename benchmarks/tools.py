"""Memory under a flood of output, and the cost of the file tools, the command parser and the sandbox."""

import asyncio
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agent_core import Agent
from agent_core.testing import AgentCommand, ScriptedServer, call


def peak_megabytes(command: str) -> float:
    """The peak memory of a whole run in which the model calls bash once."""
    with ScriptedServer([call("bash", command=command), "done"]) as server:
        agent = AgentCommand(server.url)
        agent.plugins = ["shell"]
        process = agent.start("-a", "-p", "go", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        if status or len(server.requests) != 2:
            raise SystemExit(f"The run failed with status {status}.")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


async def median_ms(name: str, arguments: dict[str, str], repeats: int, **settings: object) -> float:
    samples = []
    async with Agent(plugins=["builtin_tools", "shell", "sandbox"], mode="auto", **settings).session() as session:
        for _ in range(repeats):
            started = time.perf_counter()
            result = await session.call_tool(name, arguments)
            samples.append(time.perf_counter() - started)
            if result.is_error:
                raise SystemExit(result.text)
    return 1000 * statistics.median(samples)


async def schema_bytes() -> int:
    async with Agent(plugins=["builtin_tools", "shell"]).session() as session:
        offered = [tool for tool in (await session.toolbox.refresh()).values() if not tool.deferred]
    functions = [{"name": each.name, "description": each.description, "parameters": each.schema} for each in offered]
    return len(json.dumps([{"type": "function", "function": each} for each in functions], separators=(",", ":")))


async def timings() -> None:
    print(f"schemas of the eight tools: {await schema_bytes()} bytes (target: about 3,800)")
    Path("small.txt").write_text("a line of text\n" * 20)
    for number in range(10_000):
        Path(f"src/{number % 200}").mkdir(parents=True, exist_ok=True)
        Path(f"src/{number % 200}/{number}.py").write_text(f"value = {number}\n")
    print(f"read, 20 lines, through the gate: {await median_ms('read', {'path': 'small.txt'}, 1000):.2f} ms")
    print(f"grep in 10,000 files: {await median_ms('grep', {'pattern': '= 9999'}, 5):.0f} ms")
    command = {"command": "cat small.txt | wc -l"}
    print(f"bash, parsed and run: {await median_ms('bash', command, 30):.1f} ms")
    if shutil.which("bwrap"):
        print(f"the same in the sandbox, 10,000 files: {await median_ms('bash', command, 10, sandbox=True):.0f} ms")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        Path(home, "project").mkdir()
        os.chdir(Path(home, "project"))
        quiet, flood = peak_megabytes("echo hi"), peak_megabytes("head -c 200000000 /dev/zero | tr '\\0' x")
        print(f"a command that prints 200 MB adds {flood - quiet:.1f} MB (target: under 30)")
        asyncio.run(timings())


if __name__ == "__main__":
    main()
