"""A tool cycle on each protocol against llama.cpp, which implements all three independently of us."""

from dataclasses import replace

import pytest
from agent_core import Agent, hookimpl, tool

from tests.plugins.local.helpers import MODEL_TIMEOUT, local_server  # noqa: F401

pytestmark = [pytest.mark.alone, pytest.mark.timeout(MODEL_TIMEOUT)]


class OneCall:
    """Leaves a small model no choice: first a call, then an answer."""

    @hookimpl
    def wrap_model(self, request, proceed):
        called = any(message.calls for message in request.messages)
        return proceed(replace(request, options={"tool_choice": "auto" if called else "required"}))


@pytest.mark.parametrize("protocol", ["openai", "anthropic", "responses"])
async def test_a_tool_cycle(local_server, protocol):  # noqa: F811
    @tool(read_only=True)
    def read(path: str) -> str:
        """Read a file."""
        return "The password is walrus."

    agent = Agent(
        "smol",
        api_url=local_server.url,
        api_key=local_server.api_key,
        protocol=protocol,
        tools=[read],
        plugins=[OneCall()],
        system_prompt="Be brief.",
        model_options={"*": {"parallel_tool_calls": False}},
        temp=0,
        max_tokens=60,
        max_steps=3,
    )
    async with agent.session() as session:
        result = await session.run("Read notes.txt and tell me the password.")
        assert session.messages[1].calls[0].arguments["path"].endswith("notes.txt")
        assert "walrus" in result.text.lower() and result.usage.output_tokens > 0
        assert await session.models.context_window() == local_server.context_window
