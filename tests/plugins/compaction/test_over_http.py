"""From a server's own words to the compaction that follows."""

import pytest
from agent_core import Agent
from agent_core.testing import Reply


def is_summary(request):
    return "<conversation>" in request.body["messages"][-1]["content"]


@pytest.mark.parametrize(
    ("refusal", "compacts"),
    [
        (Reply("Input exceeds the permitted length.", status=400), True),
        (Reply("prompt is too long: 9000 tokens > 8000 maximum", status=400), True),
        (Reply("Too many tokens per minute; reduce the length.", status=429, headers={"Retry-After": "0"}), False),
    ],
)
async def test_an_overflow_compacts_and_throttling_waits(model_server, refusal, compacts):
    def answer(request):
        return "SUMMARY" if is_summary(request) else "done"

    model_server.add("first", "second", refusal, *[answer] * 5)
    async with Agent("m", api_url=model_server.url, plugins=["compaction"]) as agent, agent.session() as session:
        for prompt in ("one " * 3000, "two " * 3000):
            await session.run(prompt)
        assert (await session.run("three")).text == "done"
    last = model_server.requests[-1].body["messages"]
    assert any(map(is_summary, model_server.requests)) == ("SUMMARY" in last[1]["content"]) == compacts
    assert last[-1]["content"] == "three"


async def test_a_window_that_ollama_tells_only_later_is_used(model_server):
    model_server.pages["/api/ps"] = {"models": []}
    model_server.add(*[lambda request: "SUMMARY" if is_summary(request) else "done"] * 9)
    agent = Agent("m", api_url=model_server.url, plugins=["compaction"])
    async with agent, agent.session() as session:
        await session.submit("/context")
        model_server.pages["/api/ps"] = {"models": [{"name": "m:latest", "context_length": 4096}]}
        for _ in range(3):
            await session.run("word " * 1000)
        assert session.messages[0].origin == "summary"
