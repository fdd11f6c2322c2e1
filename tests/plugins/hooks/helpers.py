import json
from pathlib import Path

from agent_core import Agent
from agent_core.testing import ScriptedProvider

LOG = "cat >> events.jsonl"


def on(*commands, matcher="", **options):
    return [{"matcher": matcher, "hooks": [{"type": "command", "command": each, **options} for each in commands]}]


def say(**reply):
    return f"echo '{json.dumps(reply)}'"


def logged():
    path = Path("events.jsonl")
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def agent_with(steps, hooks=None, **options):
    model = ScriptedProvider(steps)
    return Agent(model=model, hooks=hooks, **{"plugins": ["hooks", "builtin_tools"], "mode": "auto"} | options), model


def write_config(path, hooks):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"hooks": hooks}))
