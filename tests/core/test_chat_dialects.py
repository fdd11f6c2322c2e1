"""Servers that refuse part of a request, and local servers."""

import asyncio
import json

import jsonschema_rs
import pytest
from agent_core import Agent, Attachment, ConfigError, Message, Notice, ProviderError, TextDelta, Tool, ToolCall, Usage
from agent_core.testing import Reply, call
from agent_core.wire.tool_schemas import translated
from hypothesis import given, settings
from hypothesis import strategies as st

TEXT = {"type": "string"}
AWKWARD = {
    "type": "object",
    "$defs": {"Point": {"type": "object", "properties": {"x": {"type": ["integer", "null"]}}}},
    "properties": {"at": {"$ref": "#/$defs/Point"}, "format": {"type": "string", "format": "uri-reference"}},
}
TREE = {"type": "object", "properties": {"children": {"type": "array", "items": {"$ref": "#"}}}}


def echo(**arguments):
    """Return the arguments."""
    return json.dumps(arguments)


def tool_with(schema, name="echo"):
    return Tool(echo, name=name, schema=schema, read_only=True)


def refusal(message):
    return Reply(message, status=400)


@pytest.fixture
def events():
    return []


@pytest.fixture
def open_session(model_server, events):
    return lambda **options: Agent("m", api_url=model_server.url, **options).session(on_event=events.append)


@pytest.fixture
def run(open_session):
    async def run(*prompts, **options):
        async with open_session(**options) as session:
            return [(await session.run(prompt)).text for prompt in prompts]

    return run


def notices(events):
    return [event.text for event in events if isinstance(event, Notice)]


def schemas(sent):
    return {each["function"]["name"]: each["function"]["parameters"] for each in sent.body.get("tools", ())}


async def test_thought_signatures_and_reasoning_details_go_back_whole(model_server, run):
    signed = {"google": {"thought_signature": "sig=="}}
    pieces = [
        {"type": "reasoning.text", "index": 0, **each} for each in ({"text": "a"}, {"text": "b", "signature": "s"})
    ]
    deltas = [{"reasoning_details": [each]} for each in pieces]
    deltas.append({"tool_calls": [{"id": "1", "function": {"name": "echo"}, "extra_content": signed}]})
    model_server.add(Reply(chunks=[*({"choices": [{"delta": each}]} for each in deltas), b"data: [DONE]\n\n"]), "ok")
    await run("go", tools=[tool_with({"type": "object"})])
    asked = model_server.requests[1].body["messages"][-2]
    assert asked["reasoning_details"] == [{"type": "reasoning.text", "index": 0, "text": "ab", "signature": "s"}]
    assert asked["tool_calls"][0]["extra_content"] == signed


@pytest.mark.parametrize(
    ("said", "mended"),
    [
        ("Function call is missing a thought_signature in functionCall parts", "skip_thought_signature_validator"),
        ("Missing `reasoning_content` field in the assistant message at message index 2", '"reasoning_content": " "'),
        ("Tool call id was functions.echo:0 but must be a-z, A-Z, 0-9, with a length of 9", '"tool_call_id": "'),
    ],
)
async def test_another_models_calls_are_made_acceptable(model_server, run, said, mended):
    model_server.add(ToolCall("functions.echo:0", "echo"), refusal(said), "ok")
    assert await run("go", tools=[tool_with({"type": "object"})]) == ["ok"]
    _, refused, accepted = (sent.body["messages"] for sent in model_server.requests)
    assert refused != accepted and mended in json.dumps(accepted)
    assert accepted[-2]["tool_calls"][0]["id"] == accepted[-1]["tool_call_id"]


async def test_a_union_at_the_root_is_merged_and_still_enforced(model_server, run):
    branches = [{"properties": {name: TEXT, "kind": TEXT}, "required": [name, "kind"]} for name in ("id", "url")]
    model_server.add(call("echo", kind="k"), call("echo", kind="k", id="7"), "ok")
    await run("go", tools=[tool_with({"anyOf": branches})])
    assert schemas(model_server.requests[0])["echo"] == {
        "type": "object",
        "properties": {"id": TEXT, "kind": TEXT, "url": TEXT},
        "required": ["kind"],
        "description": "Give id and kind, or url and kind.",
    }
    results = [sent.body["messages"][-1]["content"] for sent in model_server.requests[1:]]
    assert [result.startswith("{") for result in results] == [False, True]


async def test_refused_schemas_are_translated_or_the_tool_is_dropped_and_named(model_server, run, events):
    model_server.add(refusal('Unknown name "$ref" at tools[0].function_declarations[0].parameters'), "one", "two")
    await run("go", "again", tools=[tool_with(AWKWARD), tool_with(TREE, "tree")])
    point = {"type": "object", "properties": {"x": {"type": "integer", "description": "May be null."}}}
    plain = {"at": point, "format": TEXT | {"description": '(format: "uri-reference")'}}
    assert [schemas(sent) for sent in model_server.requests[1:]] == [
        {"echo": {"type": "object", "properties": plain}}
    ] * 2
    (notice,) = notices(events)
    assert "tool tree is not offered" in notice


@pytest.mark.parametrize("said", ["Invalid schema for function 'odd': nope", "tools.1.custom.input_schema: invalid"])
async def test_a_tool_that_is_refused_even_when_plain_is_dropped(model_server, run, events, said):
    model_server.add(refusal(said), refusal(said), "ok")
    await run("go", tools=[tool_with(AWKWARD), tool_with(AWKWARD, "odd")])
    assert list(schemas(model_server.requests[-1])) == ["echo"] and "tool odd" in notices(events)[0]


LEAVES = st.sampled_from(
    [TEXT, {"type": ["integer", "string"], "minimum": 1}, {"const": "a"}, {"enum": [1, 2]}, {"$ref": "#/$defs/A"}]
)
SCHEMAS = st.recursive(
    LEAVES,
    lambda inner: (
        st.builds(lambda each: {"type": "array", "items": each}, inner)
        | st.builds(
            lambda key, each: {key: each}, st.sampled_from(["anyOf", "oneOf", "allOf"]), st.lists(inner, min_size=1)
        )
        | st.builds(lambda each: {"type": "object", "properties": {"a": each}, "required": ["a"]}, inner)
    ),
    max_leaves=5,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(SCHEMAS)
def test_translation_never_forbids_what_the_tool_accepts(inner):
    schema = {"type": "object", "$defs": {"A": {"type": "boolean"}}, "properties": {"a": inner}}
    plain = translated(tool_with(schema), plain=True).schema
    assert '"$ref"' not in json.dumps(plain)
    for value in ("a", "b", 0, 1, True, [], ["a"], [1], {"a": "a"}, {"a": True}, {"a": [2]}):
        assert jsonschema_rs.is_valid(plain, {"a": value}) or not jsonschema_rs.is_valid(schema, {"a": value})


@pytest.mark.parametrize(
    ("said", "limit"),
    [
        (
            "Unsupported parameter: 'max_tokens' is not supported. Use 'max_completion_tokens'",
            {"max_completion_tokens": 9000},
        ),
        ("max_tokens is too large: 9000. This model supports at most 4096 completion tokens", {"max_tokens": 4096}),
    ],
)
async def test_the_output_limit_is_adapted_once_and_remembered(model_server, run, said, limit):
    model_server.add(refusal(said), "one", "two")
    assert await run("a", "b", max_tokens=9000) == ["one", "two"]
    for sent in model_server.requests[1:]:
        assert {name: value for name, value in sent.body.items() if name.startswith("max_")} == limit


async def test_concurrent_requests_all_survive_one_refusal(model_server):
    def strict(sent):
        return Reply("Unknown field stream_options", status=422, delay=0.05) if "stream_options" in sent.body else "ok"

    model_server.add(*[strict] * 10)
    agent = Agent("m", api_url=model_server.url)
    assert [result.text for result in await asyncio.gather(*(agent.run("hi") for _ in range(5)))] == ["ok"] * 5


async def test_model_options_override_and_are_never_adapted_away(model_server, run):
    options = {"*": {"temperature": 3, "stream_options": None}, "other*": {"seed": 1}}
    model_server.add(refusal("temperature must be at most 2"))
    with pytest.raises(ProviderError, match="at most 2"):
        await run("a", model_options=options)
    (sent,) = model_server.requests
    assert sent.body["temperature"] == 3 and not {"stream_options", "seed"} & sent.body.keys()
    with pytest.raises(ConfigError, match="model_options must"):
        await run("a", model_options={"seed": 1})


async def test_an_image_does_not_ruin_a_conversation_with_a_text_model(model_server, run, events):
    model_server.add(Reply("image input is not supported", status=500), "one", "two")
    assert await run(Message("user", "see", (Attachment("image/png", "AAAA", "a.png"),)), "more") == ["one", "two"]
    assert "a.png" in model_server.requests[-1].body["messages"][1]["content"] and "only text" in notices(events)[0]


async def test_a_damaged_image_is_left_out_but_later_ones_are_sent(model_server, run, events):
    model_server.add(refusal("You uploaded an unsupported image."), "one", "two")
    await run(*(Message("user", "see", (Attachment("image/png", data),)) for data in ("BAD0", "GOOD")))
    last = json.dumps(model_server.requests[-1].body)
    assert "GOOD" in last and "BAD0" not in last and "refused it" in notices(events)[0]


@pytest.mark.parametrize(
    ("pages", "window"),
    [
        ({"/props": {"default_generation_settings": {"n_ctx": 8192}}}, 8192),
        ({"/v1/models": {"data": [{"id": "x", "max_model_len": 1}, {"id": "m", "max_model_len": 16384}]}}, 16384),
        ({"/api/ps": {"models": [{"name": "m:latest", "context_length": 4096}]}}, 4096),
        ({"/api/v0/models": {"data": [{"id": "m", "loaded_context_length": 2048}]}}, 2048),
        ({"/props": b"<html>", "/v1/models": [1], "/api/ps": {"models": 3}}, 128_000),
        ({}, 128_000),
    ],
    ids=["llama.cpp", "vllm", "ollama", "lm studio", "nonsense", "404"],
)
async def test_the_real_window_is_discovered_once(model_server, open_session, pages, window):
    model_server.pages = pages
    async with open_session() as session:
        assert await session.models.context_window() == window
        model_server.pages = {"/props": {"default_generation_settings": {"n_ctx": 1}}}
        assert await session.models.context_window() == window


async def test_ollama_is_asked_again_until_the_model_is_loaded(model_server, open_session):
    model_server.pages = {"/api/ps": {"models": []}}
    async with open_session() as session:
        await session.models.context_window()
        model_server.pages = {"/api/ps": {"models": [{"name": "m", "context_length": 4096}]}}
        assert await session.models.context_window() == 4096


async def test_a_server_that_never_answers_does_not_hold_up_the_probe():
    async def serve(reader, writer):
        await reader.read()
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        async with Agent("m", api_url=url).session() as session:
            assert await asyncio.wait_for(session.models.context_window(), 30) == 128_000


@pytest.mark.parametrize(("read", "warnings"), [(4096, 1), (9500, 0), (10, 0)])
async def test_a_quietly_clipped_prompt_is_reported(model_server, open_session, events, read, warnings):
    model_server.add(*[Reply("ok", usage=Usage(read, 1))] * 2)
    async with open_session() as session:
        await session.run("word " * 8000)
        await session.run("more")
        assert await session.models.context_window() == (4096 if warnings else 128_000)
    assert ["window is 4,096" in notice for notice in notices(events)] == [True] * warnings


async def test_a_call_in_prose_is_pointed_out_but_not_run(model_server, run, events):
    model_server.add('{"name": "echo", "arguments": {"a": 1}}')
    await run("go", tools=[tool_with({"type": "object"})])
    assert len(model_server.requests) == 1 and "text_tool_calls" in notices(events)[0]


@pytest.mark.parametrize(
    "written",
    [
        '<tool_call>\n{"name": "echo", "arguments": {"a": 1}}\n</tool_call>',
        '```json\n{"name": "echo", "parameters": {"a": 1}}\n```',
        '{"name": "echo", "arguments": "{\\"a\\": 1}"}',
    ],
)
async def test_the_text_call_adapter_runs_a_tool_cycle(model_server, run, events, written):
    example = 'You could send {"name": "echo", "arguments": {}} too.'
    model_server.add(written, example)
    assert await run("go", tools=[tool_with({"type": "object"})], text_tool_calls=True) == [example]
    body = model_server.requests[1].body
    assert "tools" not in body and "echo: Return the arguments." in body["messages"][0]["content"]
    assert body["messages"][-1] == {"role": "user", "content": '<tool_result>\n{"a": 1}\n</tool_result>'}
    assert [event.text for event in events if isinstance(event, TextDelta)] == [example]


async def test_a_server_without_tools_turns_the_adapter_on(model_server, run, events):
    cut_off = '<tool_call>{"name": "echo", "arguments": {"a": "b'
    model_server.add(refusal("registry.ollama.ai/library/m does not support tools"), cut_off, "ok")
    assert await run("go", tools=[tool_with({"type": "object"})]) == ["ok"]
    assert "smaller" in model_server.requests[-1].body["messages"][-1]["content"]
    assert "no tool calling" in notices(events)[0]
