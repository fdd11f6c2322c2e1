"""What `interop` adds to a one-shot run. The targets are 3% with nothing to read, and 10% with 200 files."""

import json
import os
import resource
import statistics
import sys
import tempfile
import time
from pathlib import Path

from agent_core.testing import AgentCommand, ScriptedServer

ROUNDS = int(sys.argv[1]) if sys.argv[1:] else 30
PROSE = "Look at the change, and say what could go wrong with it.\n" * 30


def write_set_up(root):
    files = {
        "CLAUDE.md": PROSE,
        "settings.json": json.dumps({"permissions": {"deny": ["Bash(git push:*)", "Read(*.pem)"]}}),
    }
    for pattern, count in {
        "commands/{}.md": 40,
        "skills/{}/SKILL.md": 30,
        "agents/{}.md": 20,
        "rules/{}.md": 8,
    }.items():
        for name in (f"{root.parent.name}-{number}" for number in range(count)):
            files[pattern.format(name)] = f"---\nname: {name}\ndescription: Reviews part {name}.\n---\n{name}\n{PROSE}"
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def measure(command, server, *flags):
    server.add("ok")
    used, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    result = command(*flags, "-p", "hi", env={"PYTHONDONTWRITEBYTECODE": ""})
    wall, now = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert result.stdout == "ok\n", result.stderr
    return {"wall": wall, "CPU": now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime}


def compare(label, command, server):
    # In turns, so that a busy moment costs both alike. The first pair warms the caches.
    _, *pairs = [
        (measure(command, server, "--no-plugin", "interop"), measure(command, server)) for _ in range(ROUNDS + 1)
    ]
    for clock in ("wall", "CPU"):
        base = statistics.median(without[clock] for without, _ in pairs)
        added = statistics.median(loaded[clock] - without[clock] for without, loaded in pairs)
        print(f"{label}: adds {added * 1000:.1f} ms to {base * 1000:.0f} ms of {clock} time ({added / base:.1%})")


with tempfile.TemporaryDirectory() as folder, ScriptedServer() as server:
    (project := Path(folder, "home/project")).mkdir(parents=True)
    for name in [name for name in os.environ if name.startswith(("XDG_", "AGENT_", "CLAUDE_", "CODEX_", "PI_"))]:
        del os.environ[name]
    os.environ["HOME"] = str(project.parent)
    os.chdir(project)
    command = AgentCommand(server.url)
    command.plugins = ["all"]
    compare("nothing to read", command, server)
    for place in (project, project.parent):
        write_set_up(place / ".claude")
    compare("200 files", command, server)
