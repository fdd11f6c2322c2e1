"""Forms of a request that particular models refuse."""

import pytest
from agent_core import Agent, Endpoint, Message, Request, Tool
from agent_core.testing import Reply
from agent_plugin_providers.anthropic import AnthropicModel


@pytest.mark.parametrize(
    ("model", "options", "thinking", "effort", "choice"),
    [
        ("claude-sonnet-5-5", {"thinking": "off"}, "adaptive", "low", None),
        ("claude-haiku-5-5", {"thinking": "off"}, "disabled", None, None),
        ("claude-opus-4-6", {"thinking": "xhigh"}, "adaptive", "max", None),
        ("claude-opus-5-5", {"tool_choice": "required"}, "adaptive", None, "auto"),
        ("claude-opus-5", {"tool_choice": "required", "thinking": "high"}, None, None, "any"),
    ],
)
def test_each_claude_gets_a_form_that_it_takes(model, options, thinking, effort, choice):
    claude = AnthropicModel(model, Endpoint("http://127.0.0.1:9"))
    body = claude.body(Request(claude, "", [Message("user", "hi")], [Tool(lambda: "", name="t")], options=options))
    fields = (("thinking", "type"), ("output_config", "effort"), ("tool_choice", "type"))
    assert [body.get(name, {}).get(key) for name, key in fields] == [thinking, effort, choice]


async def test_a_status_or_date_in_a_refusal_is_not_taken_for_a_limit(model_server):
    refusal = "Error code: 400 - gpt-5-2025-08-07: 'max_tokens' is not supported. Use 'max_completion_tokens' instead."
    model_server.add(Reply(refusal, status=400), "ok")
    await Agent("m", api_url=model_server.url, max_tokens=8000).run("hi")
    assert model_server.requests[-1].body["max_completion_tokens"] == 8000
