"""Every way in which a reply can end, and what is known of a model."""

import pytest
from agent_core import Agent, ConfigError, ModelInfo, PriceTier, ProviderError, Retrying, Usage, tool
from agent_core.testing import Reply, ScriptedProvider, call

DOLLAR_A_TOKEN = ModelInfo(input_price=1e6, output_price=1e6)


def ending(reason, text="", **delta):
    choice = {"delta": {"content": text, **delta}, "finish_reason": reason}
    return Reply(chunks=[{"choices": [choice], "usage": {"prompt_tokens": 10, "completion_tokens": 5}}])


@tool(read_only=True)
def look() -> str:
    """Look around."""
    return "nothing"


@pytest.mark.parametrize("empty", [Reply(""), Reply(" \n"), Reply(reasoning="Hmm.")])
async def test_an_empty_reply_is_asked_for_again_and_then_the_model_is_told(empty):
    model = ScriptedProvider([empty, empty, "Here."])
    assert (await Agent(model, retry_delay=0).run("Go")).text == "Here."
    assert [len(request.messages) for request in model.requests] == [1, 1, 2]


async def test_a_model_that_never_answers_fails_and_every_attempt_is_paid_for():
    model = ScriptedProvider(lambda request: Reply("", usage=Usage(1, 1)), info=DOLLAR_A_TOKEN)
    async with Agent(model, retry_delay=0) as agent, agent.session() as session:
        with pytest.raises(ProviderError, match="empty reply") as failure:
            await session.run("Go")
        assert failure.value.kind == "no_answer"
        assert session.log.usage.cost == session.budget.usage.cost == 2 * len(model.requests) == 8


async def test_a_reply_that_is_cut_off_is_continued_and_joined(model_server):
    thinking = ending("length", reasoning_content="Hmm")
    model_server.add("Earlier.", thinking, ending("length", "One, t"), ending("length", "wo, "), "three.")
    async with Agent("m", api_url=model_server.url) as agent, agent.session() as session:
        await session.run("Hello")
        assert (await session.run("Count")).text == "One, two, three."


async def test_a_reply_that_is_always_cut_off_fails(model_server):
    model_server.add(*[ending("length", "more ")] * 4, "A new answer.")
    async with Agent("m", api_url=model_server.url) as agent, agent.session() as session:
        with pytest.raises(ProviderError, match="Raise max_tokens") as failure:
            await session.run("Count")
        assert failure.value.kind == "cut_off"
        assert (await session.run("Something else")).text == "A new answer."


@pytest.mark.parametrize(("status", "attempts"), [(429, 9), (529, 9), (500, 5), (400, 1), (401, 1)])
async def test_a_status_alone_decides_how_often_a_providers_error_is_retried(status, attempts):
    model = ScriptedProvider([ProviderError("No.", status=status)] * 20)
    with pytest.raises(ProviderError):
        await Agent(model, retry_delay=0).run("Go")
    assert len(model.requests) == attempts


async def test_the_default_waits_outlast_a_limit_per_minute():
    model, waits = ScriptedProvider([*[ProviderError("Slow down.", status=429)] * 8, "Done."]), []
    async with Agent(model, retry_delay=0.5 / 1000) as agent, agent.session() as session:
        waits = [event.delay async for event in session.stream("Go") if isinstance(event, Retrying)]
    assert sum(waits) * 1000 > 60


async def test_without_reported_usage_tools_and_reasoning_are_estimated_too():
    wordy = look.replace(description="word " * 4000)
    model = ScriptedProvider([Reply("Hi", reasoning="hmm " * 1000, usage=Usage())])
    usage = (await Agent(model, tools=[wordy]).run("Go")).usage
    assert usage.input_tokens > 5000 and usage.output_tokens > 1000


async def test_each_request_is_priced_in_its_own_tier():
    info = ModelInfo(input_price=1, output_price=10, tiers=(PriceTier(200_000, 2, 20),))
    replies = [Reply(calls=[call("look")], usage=Usage(200_000, 1000)), Reply("Done.", usage=Usage(300_000, 1000))]
    result = await Agent(ScriptedProvider(replies, info=info), tools=[look]).run("Go")
    assert result.usage.cost == pytest.approx(0.21 + 0.62)


async def test_settings_correct_the_description_of_a_model():
    model = ScriptedProvider(["Hi"], info=ModelInfo(1000, 10))
    tiers = [{"above": 5, "input_price": 1, "output_price": 2}]
    given = {"scr*": {"max_output_tokens": 99, "thinking_levels": ["low"], "tiers": tiers}, "other": {"max_images": 0}}
    await Agent(model, model_info=given).run("Go")
    assert model.requests[0].info == ModelInfo(1000, 99, tiers=(PriceTier(5, 1, 2),), thinking_levels=("low",))


@pytest.mark.parametrize(
    "fields",
    [3, {"max_image": 1}, {"max_images": "4"}, {"input_price": -1}, {"tiers": [{}]}, {"thinking_levels": "low"}],
)
async def test_a_wrong_description_is_refused(fields):
    with pytest.raises(ConfigError, match="model_info"):
        await Agent(ScriptedProvider(["Hi"]), model_info={"*": fields}).run("Go")


@pytest.mark.parametrize(
    ("reason", "kind"),
    [
        ("content_filter", "refusal"),
        ("sensitive", "refusal"),
        ("function_call_filter: MALFORMED_FUNCTION_CALL", "no_answer"),
        ("network_error", "unavailable"),
        ("insufficient_system_resource", "unavailable"),
        ("error", "unavailable"),
        ("model_context_window_exceeded", "overflow"),
        ("solar_flare", "invalid"),
    ],
)
async def test_a_reply_that_ends_badly_is_a_failure_even_with_text(model_server, reason, kind):
    model_server.add(ending(reason, "Half an ans"))
    with pytest.raises(ProviderError, match=reason) as failure:
        await Agent("m", api_url=model_server.url, max_retries=0).run("Go")
    assert failure.value.kind == kind and failure.value.usage.total_tokens == 15


@pytest.mark.parametrize("form", ["text", "json", "stream-json"])
def test_the_command_fails_with_the_providers_explanation(agent_cli, model_server, form):
    model_server.add(ending("stop", refusal="I cannot help with that."))
    done = agent_cli("-p", "Go", "-o", form)
    assert done.returncode == 1 and "I cannot help with that." in done.stderr
    assert form == "text" or '"status":"failed"' in done.stdout
