"""The bytes sent to the model for 100 tool results: through one script, and through direct calls."""

import tempfile
import time
from pathlib import Path

from agent_core.testing import AgentCommand, ScriptedServer, call

FILES = 100
CODE = f"""
names = [f"log{{number}}.txt" for number in range({FILES})]
texts = await asyncio.gather(*[read(path=name) for name in names])
print([name for name, text in zip(names, texts) if "ERROR" in text])
"""


def measure(home, replies):
    env = {"HOME": str(home)} | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), "")
    with ScriptedServer([*replies, "log42.txt"]) as server:
        agent = AgentCommand(server.url)
        agent.plugins = ["all"]
        started = time.perf_counter()
        agent("-p", "Which log has an error?", env=env, cwd=home / "project", check=True)
        seconds = time.perf_counter() - started
    last = server.requests[-1].body["messages"]
    return sum(int(request.headers["content-length"]) for request in server.requests), seconds, last


def main(home):
    (home / "project").mkdir()
    for number in range(FILES):
        lines = [f"12:00:{line:02} INFO request {number}-{line} was served in {line} ms" for line in range(60)]
        (home / "project" / f"log{number}.txt").write_text("\n".join(lines + ["ERROR"] * (number == 42)))
    reads = [call("read", path=f"log{number}.txt") for number in range(FILES)]
    run = call("tool_call", name="script", arguments={"code": CODE})
    scripted, seconds, messages = measure(home, [call("tool_search", query="script"), run])
    assert messages[-1]["content"] == "['log42.txt']", messages[-1]
    print(f"Looking up `script` and running one: {scripted:,} bytes, {seconds:.2f} s")
    for label, replies in (("all in one reply", [reads]), ("one a step", reads)):
        direct, seconds, _ = measure(home, replies)
        share = f"the script sends {scripted / direct:.1%} (target: at most 10%)"
        print(f"{FILES} direct calls, {label}: {direct:,} bytes, {seconds:.2f} s; {share}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch).resolve())
