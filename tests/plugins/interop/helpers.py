import json
import sys
from pathlib import Path

from agent_core import UI, Agent
from agent_core.testing import ScriptedProvider

PLUGINS = ["interop", "builtin_tools", "shell", "prompt_templates", "skills", "subagents", "hooks", "mcp", "manage"]
SERVER = {"command": sys.executable, "args": ["-S", str(Path(__file__).parents[1] / "mcp/plain_server.py")]}


def put(root, files):
    """A dict is written as JSON, and a script is made executable."""
    for name, content in files.items():
        (path := Path(root, name)).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        if str(content).startswith("#!"):
            path.chmod(0o755)


def hook(event, command, matcher=""):
    return {event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]}


def page(body, **fields):
    return "---\n" + "".join(f"{key.replace('_', '-')}: {value}\n" for key, value in fields.items()) + f"---\n{body}\n"


def agent_with(steps=(), **options):
    model = ScriptedProvider(steps)
    return Agent(model, **{"plugins": PLUGINS, "terminal": True} | options), model


async def prompt_of(line, **options):
    agent, model = agent_with(["ok"], **options)
    async with agent, agent.session() as session:
        await session.submit(line)
    return next(each.text for each in model.requests[0].messages if each.role == "user" and not each.origin)


class Person(UI):
    interactive = True

    def __init__(self, answer):
        super().__init__()
        self.answer, self.asked, self.shown = answer, 0, []

    def print(self, text, style=""):
        self.shown.append(text)

    async def confirm(self, question):
        self.asked += 1
        return self.answer == "yes"
