import pytest
from agent_core import Agent


@pytest.fixture
async def use(agent_workspace):
    """Calls a tool through the gate, in a session that may edit the workspace."""
    async with Agent(plugins=["builtin_tools"], mode="edits").session() as session:
        yield lambda name, **arguments: session.call_tool(name, arguments)
