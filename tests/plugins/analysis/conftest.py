import pytest
from agent_core import Agent


@pytest.fixture
async def call(tmp_path):
    """Call a tool through the gate and both schema checks. Gives its data, or the error's text."""
    async with Agent(plugins=["analysis"], cwd=tmp_path) as agent, agent.session() as session:

        async def call(tool, **arguments):
            result = await session.call_tool(tool, arguments)
            return result.text if result.is_error or result.data is None else result.data

        yield call
