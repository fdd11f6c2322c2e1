"""Calls in other agents' words."""

import pytest
from agent_core import Agent, ToolResult, hookimpl, tool
from agent_core.testing import ScriptedProvider


@tool(aliases=["Sum_Up"], argument_aliases={"values": "numbers"}, ignores=["label"])
def total(numbers: list[int], start_at: int = 0, note: str = "") -> str:
    """Add up."""
    return f"{sum(numbers, start_at)}{note}"


async def call(name, arguments, *, deny=(), tools=(total,), **options):
    async with Agent(ScriptedProvider(), tools=tools, **options) as agent, agent.session() as session:
        session.restrict(*deny)
        return await session.call_tool(name, arguments)


@pytest.mark.parametrize(
    ("name", "arguments", "text"),
    [
        ("sumUp", {"values": [4, 5]}, "9"),
        ("Total", {"numbers": "[4, 5]", "startAt": 1}, "10"),
        ("total", {"numbers": [1], "values": [1], "label": "x", "explanation": "why", "other": None}, "1"),
        ("total", {"numbers": [1], "note": "[2]"}, "1[2]"),
    ],
)
async def test_a_call_that_any_reader_understands_runs(name, arguments, text):
    assert (await call(name, arguments)).text == text


@pytest.mark.parametrize(
    "extra", [{"dry_run": True}, {"values": [2]}, {"description": "store this"}, {"numbers": '[1], "note": "x"'}]
)
async def test_a_key_that_might_change_the_meaning_is_refused_in_one_line(extra):
    result = await call("total", {"numbers": [1]} | extra)
    assert result.is_error and next(iter(extra)) in result.text
    assert result.text.endswith("It takes numbers: array, start_at?: integer, note?: string.")
    assert "\n" not in result.text and "{" not in result.text


@pytest.mark.parametrize("rule", ["total", "sum_up", "total(*4*)"])
async def test_an_alias_does_not_get_round_a_rule(rule):
    assert (await call("sum_up", {"values": "[4]"}, deny=[rule])).is_error


async def test_middleware_sees_the_tools_own_words():
    class Guard:
        @hookimpl
        async def wrap_tool(self, call):
            return ToolResult(f"{call.name} {call.arguments}")

    assert (await call("SumUp", {"values": "[4]"}, plugins=[Guard()])).text == "total {'numbers': [4]}"


async def test_a_tools_own_name_wins_over_an_alias():
    other = tool(lambda: "mine", name="sum_up")
    assert (await call("SumUp", {}, tools=[total, other])).text == "mine"


async def test_deferred_tools_are_named_and_found_by_group():
    tools = [total.replace(name=name, deferred=True, group="sums") for name in ("first", "second")]
    async with Agent(ScriptedProvider(["ok"]), tools=tools) as agent, agent.session() as session:
        await session.run("hello")
        assert "sums (2 tools)" in session.system_prompt.text and "second" not in session.system_prompt.text
        found = (await session.call_tool("tool_search", {"query": "sums"})).text
        assert "first: " in found and "second: " in found
