"""How the cost of edit and apply_patch grows with a file, and how long Ctrl-C can be kept waiting."""

import asyncio
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from agent_core import Agent, Json, ToolCall
from agent_core.testing import AgentCommand, ScriptedServer, call

SIZES = (80_000, 800_000)  # lines; the larger file has 30 MB, just under the limit
FILE = Path("big.txt")


def line(number: int) -> str:
    return f"setting_{number:07} = 'some value here'"


def fill(lines: int) -> None:
    FILE.write_text("marker\n" + "".join(f"{line(number)}\n" for number in range(lines)) + "marker\n")


def edit(old: str, new: str, **options: bool) -> ToolCall:
    return call("edit", path=str(FILE), old_string=old, new_string=new, **options)


def patch(lines: int, indent: str = "") -> ToolCall:
    hunks = "".join(f"@@\n-{indent}{line(number)}\n+changed\n" for number in range(0, lines, 100))
    return call("apply_patch", input=f"*** Begin Patch\n*** Update File: {FILE}\n{hunks}*** End Patch")


def pairs(lines: int) -> list[Json]:
    return [{"old_string": line(number), "new_string": "changed"} for number in range(0, lines, lines // 20)]


CASES: dict[str, Callable[[int], ToolCall]] = {
    "replace_all, first and last line": lambda lines: edit("marker", "changed", replace_all=True),
    "replace_all, every line": lambda lines: edit("some", "any", replace_all=True),
    "20 edits": lambda lines: call("edit", path=str(FILE), edits=pairs(lines)),
    "an edit that nearly matches": lambda lines: edit(f"{line(lines - 2)} \n{line(lines - 1)}", "changed"),
    "an edit that matches nowhere": lambda lines: edit(f"{line(5)}\nmissing", "changed"),
    "a patch of every 100th line": patch,
    "the same, wrongly indented": lambda lines: patch(lines, "  "),
}


async def measure(change: ToolCall) -> tuple[float, float]:
    """CPU seconds, and the most of them for which the event loop stood still."""
    async with Agent(plugins=["builtin_tools"], mode="edits").session() as session:
        started = last = time.process_time()
        running, stall = asyncio.create_task(session.call_tool(change.name, change.arguments)), 0.0
        while not running.done():
            await asyncio.wait([running], timeout=0.01)
            stall, last = max(stall, time.process_time() - last), time.process_time()
        if running.result().is_error and "not found" not in running.result().text:
            raise SystemExit(running.result().text)
        return last - started, stall


def interrupt(change: ToolCall) -> float:
    """Seconds from Ctrl-C, in the middle of the call, to the end of the real command."""
    with ScriptedServer([change, "done"]) as server:
        agent = AgentCommand(server.url)
        agent.plugins = ["builtin_tools", "shell"]
        process = agent.start("-a", "-p", "go", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        while not server.requests:
            time.sleep(0.01)
        time.sleep(0.4)
        started = time.perf_counter()
        process.send_signal(signal.SIGINT)
        process.wait()
        return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        os.environ["HOME"] = home
        Path(home, "project").mkdir()
        os.chdir(Path(home, "project"))
        stalls = []
        for name, change in CASES.items():
            seconds = []
            for lines in SIZES:
                fill(lines)
                took, stall = asyncio.run(measure(change(lines)))
                seconds.append(took)
                stalls.append(stall)
            small, large = seconds
            print(f"{name}: {small:.2f} s for 3 MB, {large:.2f} s for 30 MB, {large / small:.0f}x (target: about 10x)")
        print(f"longest stall of the event loop: {max(stalls):.2f} s (target: under 1)")
        waits = []
        slow = [CASES["replace_all, every line"](SIZES[1]), patch(SIZES[1], "  "), call("bash", command="sleep 60")]
        for each in [*slow, call("grep", pattern=r"(\w+\W*)+\1x$"), call("read", path=str(FILE), offset=SIZES[1])]:
            fill(SIZES[1])
            waits.append(interrupt(each))
        print(f"longest wait after Ctrl-C: {max(waits):.2f} s (target: under 1)")


if __name__ == "__main__":
    main()
