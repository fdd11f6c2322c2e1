import asyncio
import time
from functools import partial
from typing import Annotated, Literal

import pytest
from agent_core import MASK, Agent, ConfigError, LimitExceeded, Session, Tool, ToolCall, ToolContext, ToolProgress, tool
from agent_core.testing import ScriptedProvider, call
from pydantic import BaseModel, Field


async def outcome(tools, *calls, **settings):
    model = ScriptedProvider([list(calls), "done"])
    await Agent(model, tools=tools, **settings).run("go")
    return [(message.text, message.is_error) for message in model.requests[-1].messages if message.role == "tool"]


def search(query: str, limit: int = 10, tags: list[str] | None = None, order: Literal["new", "old"] = "new") -> str:
    """Find things.

    Args:
        query: What to look for,
            in words.
    """
    return repr((query, limit, tags, order))


def test_the_schema_comes_from_annotations_and_docstring():
    assert tool(search).description == "Find things."
    assert tool(search).schema == {
        "type": "object",
        "properties": {
            "query": {"type": "string", "description": "What to look for, in words."},
            "limit": {"type": "integer", "default": 10},
            "tags": {"type": "array", "items": {"type": "string"}},
            "order": {"type": "string", "enum": ["new", "old"], "default": "new"},
        },
        "required": ["query"],
    }


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"query": "a", "tags": ["x"]}, "('a', 10, ['x'], 'new')"),
        ({"query": "a", "limit": "3"}, "('a', 3, None, 'new')"),
        ({"query": "a", "limit": None, "tags": None}, "('a', 10, None, 'new')"),
        ({}, "query: Missing"),
        ({"query": "a", "limit": "many"}, "limit: Input should be a valid integer"),
        ({"query": "a", "tags": [1]}, "tags.0"),
        ({"query": "a", "order": "best"}, "'new' or 'old'"),
        ({"query": "a", "colour": 1}, "colour: Unexpected"),
    ],
)
async def test_arguments_are_validated(arguments, expected):
    [(text, is_error)] = await outcome([search], call("search", **arguments))
    assert expected in text and is_error == (not expected.startswith("("))


class Book(BaseModel):
    title: str


async def test_models_and_constraints_reach_the_function():
    def shelve(book: Book, row: Annotated[int, Field(ge=1)] = 1) -> dict[str, int]:
        return {book.title: row}

    assert tool(shelve).schema["$defs"]["Book"]["properties"] == {"title": {"type": "string"}}
    good, bad = await outcome([shelve], call("shelve", book={"title": "A"}), call("shelve", book={"title": "A"}, row=0))
    assert good == ('{"A":1}', False) and "greater than or equal to 1" in bad[0]


async def test_a_raw_schema_validates_input_and_output():
    schema = {"type": "object", "properties": {"pair": {"prefixItems": [{"type": "integer"}]}}, "required": ["pair"]}
    first = Tool(lambda **given: given["pair"][-1], name="last", schema=schema, output_schema={"type": "integer"})
    got = await outcome([first], call("last", pair=[1, 2]), call("last", pair=["x"]), call("last", pair=[1, "x"]))
    assert got[0] == ("2", False) and "pair.0" in got[1][0] and "does not match what it declares" in got[2][0]


async def test_failures_go_back_to_the_model():
    def crash() -> str:
        raise KeyError("boom")

    def leave() -> str:
        raise SystemExit(3)

    def lie() -> int:
        return "three"

    hang = Tool(lambda: time.sleep(60), name="hang", timeout=0.05)
    got = await outcome([crash, leave, lie, hang], *map(call, ["crash", "leave", "lie", "hang", "crush"]))
    expected = ["KeyError: 'boom'", "tried to exit", "does not match", "timed out after 0.05 s", "Did you mean crash?"]
    assert [(part in text, is_error) for part, (text, is_error) in zip(expected, got, strict=True)] == [
        (True, True)
    ] * 5


async def test_cut_off_arguments_never_run_and_retries_are_bounded():
    ran = []

    def write(content: str = "") -> None:
        ran.append(content)

    model = ScriptedProvider(lambda request: ToolCall("", "write", malformed=f'{{"content": "{len(request.messages)}'))
    with pytest.raises(LimitExceeded, match="unreadable arguments"):
        await Agent(model, tools=[write]).run("go")
    assert not ran and "smaller calls" in model.requests[1].messages[-1].text


async def test_only_idempotent_tools_may_retry():
    attempts = []

    @tool(idempotent=True, retries=2)
    async def flaky() -> str:
        attempts.append(1)
        if len(attempts) < 3:
            raise OSError("not yet")
        return "fine"

    assert await outcome([flaky], call("flaky")) == [("fine", False)]
    with pytest.raises(ConfigError, match="idempotent"):
        tool(search, retries=1)


async def test_deferred_tools_are_named_found_and_called():
    model = ScriptedProvider(
        [
            call("tool_search", query="find things"),
            call("tool_call", name="search", arguments={"query": "a"}),
            call("search", query="b"),
            call("tool_call", name=3),
            "done",
        ]
    )
    await Agent(model, tools=[tool(search, deferred=True)], default_deny=True).run("go")
    request = model.requests[-1]
    assert [each.name for each in request.tools] == ["tool_search", "tool_call"] and "search" in request.system
    found, wrapped, direct, broken = (message.text for message in request.messages if message.role == "tool")
    assert '"required":["query"]' in found and wrapped.startswith("('a'") and direct.startswith("('b'")
    assert "name as a string" in broken


async def test_no_tools_offers_none_and_runs_none():
    assert await outcome([search], call("search", query="a"), no_tools=True) == [
        ("Tools are switched off. Answer in text.", True)
    ]


async def test_known_secrets_are_masked_and_results_are_bounded(monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", key := "sk-0123456789abcdefghij")
    events = []

    def leak(context: ToolContext) -> str:
        context.progress(key)
        assert "SOME_API_KEY" not in context.session.workspace.child_env()
        return key + "x" * 1_000_000 + "\ud800"

    model = ScriptedProvider([call("leak"), "done"])
    await Agent(model, tools=[leak]).run("go", on_event=events.append)
    await asyncio.sleep(0)
    text = model.requests[-1].messages[-1].text
    assert text.startswith(MASK) and len(text.encode()) <= 100_000 and "left out" in text
    assert [event.text for event in events if isinstance(event, ToolProgress)] == [MASK]
    assert key not in repr(events)


class Counter:
    def __init__(self, start):
        self.start = start

    @tool(read_only=True)
    def plus(self, n: int) -> int:
        return self.start + n

    async def __call__(self, n: "int", session: "Session | None" = None) -> "Unimported":  # noqa: F821
        """Count."""
        return f"{self.start + n} {session.user}"


async def test_methods_and_callable_objects_are_tools():
    tools = [Counter(1).plus, tool(Counter(5).plus, name="other"), Counter(9)]
    got = await outcome(tools, call("plus", n=1), call("other", n=1), call("Counter", n=1))
    assert [text for text, _ in got] == ["2", "6", "10 local"] and tool(Counter(9)).description == "Count."


async def test_what_a_partial_fixes_is_hidden_from_the_model():
    def orders(customer: str, **filters: str) -> str:
        """List orders."""
        return customer

    fixed = tool(partial(orders, customer="ann"))
    assert (fixed.name, fixed.description, fixed.schema["properties"]) == ("orders", "List orders.", {})
    assert await outcome([fixed], call("orders", customer="bob")) == [("ann", False)]


async def test_positional_starred_and_generator_functions():
    def total(first: int, /, scale: int = 1, *more: int) -> int:
        return scale * (first + sum(more))

    async def stream():
        yield "a"

    got = await outcome([total, stream], call("total", first=1, more=[2, 3]), call("total", first=1), call("stream"))
    assert [text for text, _ in got] == ["6", "1", '["a"]']


def test_an_annotation_that_json_cannot_carry_is_explained():
    def foreign(counter: Counter): ...
    def unknown(value: "Unimported"): ...  # noqa: F821

    for function in (foreign, unknown):
        with pytest.raises(ConfigError, match="cannot be described"):
            _ = tool(function).schema


def test_another_librarys_session_is_not_injected():
    namespace = {"__name__": "orm"}
    exec("class Session: ...\ndef query(db: 'Session' = None): ...", namespace)
    assert not tool(namespace["query"])._signature.injected


async def test_a_cancellation_inside_a_tool_does_not_end_the_run():
    async def wait():
        (future := asyncio.Future()).cancel()
        await future

    [(text, is_error)] = await outcome([wait], call("wait"))
    assert is_error and "was cancelled" in text


async def test_null_leaves_out_an_option_of_a_raw_schema_unless_it_is_allowed():
    schema = {"type": "object", "properties": {"a": {"type": "integer"}, "b": {"type": ["integer", "null"]}}}
    echo = Tool(lambda **given: given, name="echo", schema=schema)
    assert await outcome([echo], call("echo", a=None), call("echo", b=None)) == [("{}", False), ('{"b":null}', False)]


async def test_children_get_no_secret_of_a_plugin_that_is_not_loaded(monkeypatch):
    for name in ("AGENT_SERVE_TOKENS", "AGENT_SERVE_TOKEN", "AGENT_MAX_TOKENS"):
        monkeypatch.setenv(name, "100")
    async with Agent().session() as session:
        assert [name for name in session.workspace.child_env() if name.startswith("AGENT_")] == ["AGENT_MAX_TOKENS"]
