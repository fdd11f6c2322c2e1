import contextlib
import subprocess
from pathlib import Path

from agent_core import Agent
from agent_core.testing import ScriptedProvider, ScriptedUI, call

PLUGINS = ["builtin_tools", "checkpoints", "notes", "sessions", "shell"]
POEM = "".join(f"line {number}\n" for number in range(20))


class Chat:
    def __init__(self, session, model):
        self.session, self.model = session, model

    async def turn(self, action, prompt="change it"):
        self.model.add(call("bash", command=action) if isinstance(action, str) else action, "done")
        await self.session.run(prompt)
        assert not self.session.messages[-2].is_error, self.session.messages[-2].text

    async def say(self, line, *answers):
        self.session.ui.lines.clear()
        self.session.ui.answers[:] = answers
        self.session.ui.interactive = bool(answers)
        try:
            await self.session.submit(line)
        finally:
            self.session.ui.interactive = True
        return self.session.ui.text


@contextlib.asynccontextmanager
async def chatting(**options):
    model = ScriptedProvider()
    agent = Agent(model, plugins=PLUGINS, mode="auto", ui=ScriptedUI(), **options)
    async with agent, agent.session() as session:
        yield Chat(session, model)


def sh(command):
    return subprocess.run(command, shell=True, check=True, capture_output=True, text=True).stdout


def state(folder="."):
    """Every name, with its content and whether it is a link or can be run."""
    return {
        str(path): (path.readlink() if path.is_symlink() else path.is_dir() or path.read_bytes(), path.lstat().st_mode)
        for path in Path(folder).rglob("*")
    }


def read(path):
    return Path(path).read_text()
