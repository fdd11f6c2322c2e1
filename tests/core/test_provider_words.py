"""The same thing in each provider's own words: errors, usage and reasoning."""

import pytest
from agent_core import Agent, ReasoningDelta, TextDelta, Usage
from agent_core.testing import Reply
from agent_core.wire import ChatReply, failure_of, usage_of
from hypothesis import given, settings
from hypothesis import strategies as st

RETRY_INFO = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "37s"}
PER_DAY = {"violations": [{"quotaId": "GenerateRequestsPerDayPerProjectPerModel-FreeTier"}]}


@pytest.mark.parametrize(
    ("status", "error", "kind", "wait"),
    [
        (429, {"message": "You exceeded your current quota.", "details": [RETRY_INFO]}, "rate_limit", 37),
        (429, {"message": "You exceeded your current quota.", "details": [PER_DAY]}, "quota", None),
        (429, {"message": "Limit 6000, Used 5000, Requested 3000. Try again in 20.4s."}, "rate_limit", 20.4),
        (429, {"message": "Please try again in 1m3s"}, "rate_limit", 63),
        (429, {"message": "Please try again in 350ms"}, "rate_limit", 0.35),
        (429, {"message": "Please retry after 7 seconds."}, "rate_limit", 7),
        (429, {"message": "Usage cap", "code": "1308"}, "quota", None),
        (400, {"message": "Too many tokens, please wait before trying again."}, "rate_limit", None),
        (413, {"message": "Limit 8000, Requested 34002", "code": "rate_limit_exceeded"}, "overflow", None),
        (400, {"message": "Failed to call a function.", "code": "tool_use_failed"}, "no_answer", None),
        (400, {"message": "You have reached your specified API usage limits."}, "quota", None),
        (400, {"message": "Prompt exceeds max length", "code": "1261"}, "overflow", None),
        (200, {"message": "Prompt exceeds max length", "code": "1261"}, "overflow", None),
        (400, {"message": "Too big", "code": "plugin_request_too_large"}, "invalid", None),
        (200, {"message": "Flagged.", "code": "bio_policy"}, "refusal", None),
        (200, {"message": "Flagged.", "code": "misalignment_policy_violation"}, "refusal", None),
        (200, {"message": "No.", "code": "image_parse_error"}, "invalid", None),
        (200, {"message": "The service is temporarily unavailable"}, "unavailable", None),
    ],
)
def test_errors(status, error, kind, wait):
    failure = failure_of(status, {"error": error}, {}, "host")
    assert (failure.kind, failure.retry_after) == (kind, wait and pytest.approx(wait))


def thought(count):
    return {"completion_tokens_details": {"reasoning_tokens": count}}


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (thought(60) | {"total_tokens": 1100}, Usage(1000, 100, reasoning_tokens=60)),
        (thought(60) | {"total_tokens": 1160}, Usage(1000, 160, reasoning_tokens=60)),
        (thought(5000), Usage(1000, 5100, reasoning_tokens=5000)),
        ({"total_tokens": 6100}, Usage(1000, 5100, reasoning_tokens=5000)),
        ({"cached_tokens": 800}, Usage(1000, 100, 800)),
        ({"prompt_cache_hit_tokens": 800}, Usage(1000, 100, 800)),
        ({"cache_read_input_tokens": 9000}, Usage(10_000, 100, 9000)),
        ({"cache_read_input_tokens": 500, "total_tokens": 1600}, Usage(1500, 100, 500)),
        ({"cost_in_usd_ticks": 5 * 10**8}, Usage(1000, 100, cost=0.05)),
        ({"cost": {"total_cost": 0.5}}, Usage(1000, 100, cost=0.5)),
        ({"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}, Usage(1000, 100, cost=5.25)),
        ({"cost": -1}, Usage(1000, 100)),
    ],
)
def test_usage(fields, expected):
    assert usage_of({"prompt_tokens": 1000, "completion_tokens": 100} | fields) == expected


CHUNK = {"type": "thinking", "thinking": [{"type": "text", "text": "Hmm."}]}


@pytest.mark.parametrize(
    "said",
    [
        {"content": "Yes.", "reasoning": "Hmm."},
        {"content": "Yes.", "reasoning_content": "Hmm."},
        {"content": [CHUNK, {"type": "text", "text": "Yes."}]},
        {"content": "<think>Hmm.</think>\n\nYes."},
    ],
)
async def test_reasoning_is_no_part_of_the_answer_and_returns_as_it_came(model_server, said):
    model_server.add(Reply(chunks=[{"choices": [{"delta": said, "finish_reason": "stop"}]}]), "ok")
    async with Agent("m", api_url=model_server.url) as agent, agent.session() as session:
        assert (await session.run("Well?")).text == "Yes." and session.messages[-1].reasoning == "Hmm."
        await session.run("Sure?")
    assert model_server.requests[1].body["messages"][-2] == {"role": "assistant", **said}


@pytest.mark.parametrize(
    ("written", "reasoning", "text"),
    [
        ("\n<think>a < b</thi</think>\n\nUse <think> tags.", "a < b</thi", "Use <think> tags."),
        ("<thought>Hmm</thought>Yes", "Hmm", "Yes"),
        ("<think>Never done <", "Never done <", ""),
        ("<thinker> is no tag", "", "<thinker> is no tag"),
        (" <", "", " <"),
    ],
)
@settings(derandomize=True, max_examples=25, deadline=None)
@given(st.lists(st.integers(0, 50)))
def test_think_tags_are_found_however_the_stream_is_cut(written, reasoning, text, cuts):
    events, places = [], [0, *sorted(cuts), None]
    reply = ChatReply(events.append, "host")
    for start, end in zip(places, places[1:], strict=False):  # noqa: RUF007
        reply.add({"choices": [{"delta": {"content": written[start:end]}}]})
    message = reply.message()
    shown = ["".join(each.text for each in events if isinstance(each, kind)) for kind in (ReasoningDelta, TextDelta)]
    assert [message.reasoning, message.text] == shown == [reasoning, text]


def test_a_closing_tag_alone_ends_the_reasoning():
    reply = ChatReply(lambda event: None, "host")
    reply.add({"choices": [{"message": {"content": "Hmm.\n</think>\n\nYes."}}]})
    assert reply.message().text == "Yes."
