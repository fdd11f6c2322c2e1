import pytest
from agent_core import Agent
from agent_core.testing import Reply


def chat_reply(usage=None, **message):
    return Reply(body={"choices": [{"message": message, "finish_reason": "stop"}], "usage": usage})


@pytest.mark.parametrize(
    "bad",
    [
        chat_reply(content=7),
        chat_reply(tool_calls=[{"id": 7, "function": {"name": "read"}}]),
        chat_reply(tool_calls=[{"id": "a", "function": {"name": ["read"]}}]),
        Reply(body={"error": {"code": "²"}}),
    ],
)
async def test_a_reply_with_a_field_of_the_wrong_type_is_asked_for_again(model_server, bad):
    model_server.add(bad, chat_reply({"prompt_tokens": "3"}, content="Fine"))
    async with Agent("m", api_url=model_server.url, retry_delay=0.001) as agent:
        assert (await agent.run("Hi")).text == "Fine"
