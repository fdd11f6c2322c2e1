"""Failures in the words of smaller vendors and of gateways."""

import json

import pytest
from agent_core import Agent, ProviderError, tool
from agent_core.testing import Reply, ScriptedServer, call
from agent_core.wire import failure_of


@pytest.fixture
def groq(monkeypatch):
    with ScriptedServer() as server:
        monkeypatch.setenv("GROQ_BASE_URL", server.url)
        monkeypatch.setenv("GROQ_API_KEY", "gsk-for-a-stand-in")
        yield server


def ending(text, reason, **more):
    return {"choices": [{"delta": {"content": text}, "finish_reason": reason, **more}]}


@pytest.mark.parametrize(
    ("status", "message", "code", "kind"),
    [
        (429, "Rate limit exceeded: free-models-per-day. Add 10 credits", 429, "quota"),
        (429, "Tokens per day limit exceeded", "token_quota_exceeded", "quota"),
        (429, "Tokens per minute limit exceeded", "token_quota_exceeded", "rate_limit"),
        (429, "Your account is suspended", "exceeded_current_quota_error", "quota"),
        (400, "Access denied", "Arrearage", "quota"),
        (403, "Your team doesn't have any credits yet", None, "quota"),
        (403, "Key limit exceeded (total limit)", 403, "quota"),
        (403, "This model requires moderation. Your input was flagged", 403, "refusal"),
        (400, "Your prompt was flagged", "invalid_prompt", "refusal"),
        (400, "Content Exists Risk", None, "refusal"),
        (400, "Output blocked by content filtering policy", None, "refusal"),
        (400, "Incorrect API key provided", None, "auth"),
        (498, "The flex tier is full", "capacity_exceeded", "rate_limit"),
        (422, "`inputs` tokens + `max_new_tokens` must be <= 8193", None, "overflow"),
    ],
)
def test_an_error_is_known_by_its_words_whatever_its_status(status, message, code, kind):
    assert failure_of(status, {"error": {"message": message, "code": code}}, {}, "host").kind == kind


def test_a_400_with_no_body_is_overflow_only_at_cerebras():
    assert failure_of(400, b"", {}, "api.cerebras.ai").kind == "overflow"
    assert failure_of(400, b"", {}, "api.groq.com").kind == "invalid"
    assert failure_of(400, b'{"message": "No such field"}', {}, "api.cerebras.ai").kind == "invalid"


async def test_a_closing_stop_does_not_hide_a_failure(groq):
    groq.add(Reply(chunks=[ending("Half", "content_filter"), ending("", "stop")]))
    with pytest.raises(ProviderError, match="declined"):
        await Agent("groq/m").run("Go.")


@pytest.mark.parametrize(
    "chunks",
    [[ending("Half", "length"), ending("", "stop")], [ending("Half", "stop", native_finish_reason="MAX_TOKENS")]],
)
async def test_a_cut_off_reply_that_a_gateway_calls_whole_is_continued(groq, chunks):
    groq.add(Reply(chunks=chunks), " and the rest.")
    assert (await Agent("groq/m").run("Go.")).text == "Half and the rest."


async def test_groq_is_not_told_to_demand_optional_arguments(groq):
    @tool(read_only=True)
    def greet(name: str, greeting: str = "Hello") -> str:
        """Greet."""
        return f"{greeting}, {name}"

    groq.add(call("greet", name="Ann"), "Done.")
    await Agent("groq/openai/gpt-oss-120b", tools=[greet]).run("Go.")
    [offered] = [each["function"] for each in groq.requests[0].body["tools"]]
    assert "strict" not in offered and offered["parameters"]["required"] == ["name"]
    assert "Hello, Ann" in json.dumps(groq.requests[1].body)
