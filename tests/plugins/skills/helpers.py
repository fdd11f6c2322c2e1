import contextlib

from agent_core import Agent
from agent_core.testing import ScriptedProvider

from tests.plugins.rag.helpers import write


def skill_text(name, description="Does a thing.", body="Follow the steps.", extra=""):
    return f"---\nname: {name}\ndescription: {description}\n{extra}---\n{body}\n"


def add_skill(base, name, files=None, **fields):
    """Create a skill in `base`/.agents/skills and return its folder."""
    folder = base / ".agents" / "skills" / name
    write(folder, {"SKILL.md": skill_text(name, **fields)} | (files or {}))
    return folder


@contextlib.asynccontextmanager
async def opened(steps=lambda request: "ok", *, user="local", **settings):
    agent = Agent(ScriptedProvider(steps), **{"plugins": ["skills"]} | settings)
    async with agent, agent.session(user=user) as session:
        yield session


async def system_prompt(session):
    await session.run("hello")
    return session.model.requests[-1].system
