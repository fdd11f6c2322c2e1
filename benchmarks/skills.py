"""What 1,000 installed skills add to a one-shot run and to its prompt."""

import json
import statistics
import tempfile
import time
from pathlib import Path

from agent_core.testing import AgentCommand, ScriptedServer

SKILLS, ROUNDS = 1000, 15


def main(scratch):
    homes = [scratch / "none", scratch / "many"]
    for home in homes:
        (home / "project").mkdir(parents=True)
    for number in range(SKILLS):
        (folder := homes[1] / ".agents" / "skills" / f"skill-{number}").mkdir(parents=True)
        description = f"Use for task {number}: " + "it explains the steps and the checks. " * 6
        text = f"---\nname: skill-{number}\ndescription: >\n  {description}\ntags: [a, b]\n---\n" + "A step.\n" * 500
        (folder / "SKILL.md").write_text(text)
    seconds, sizes = {home: [] for home in homes}, {}
    with ScriptedServer(lambda request: "Done.") as server:
        agent = AgentCommand(server.url)
        agent.plugins = ["all"]
        for _ in range(ROUNDS):
            for home in homes:
                env = {"HOME": str(home)} | dict.fromkeys(("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"), "")
                started = time.perf_counter()
                agent("-p", "Say done", env=env, cwd=home / "project", check=True)
                seconds[home].append(time.perf_counter() - started)
                sizes[home] = len(json.dumps(server.requests[-1].body, ensure_ascii=False).encode())
    none, many = (statistics.median(seconds[home]) for home in homes)
    change = f"{many / none - 1:+.1%} (target: at most +15%)"
    print(f"One-shot run: {none * 1000:.0f} ms; with {SKILLS:,} skills {many * 1000:.0f} ms, {change}")
    print(f"Added to the request: {sizes[homes[1]] - sizes[homes[0]]:,} bytes (target: at most 8,000)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
