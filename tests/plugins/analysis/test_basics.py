import time

import pytest
from agent_plugin_analysis import TOOLS


def test_all_seven_are_deferred_read_only_and_declare_their_output():
    assert len(TOOLS) == 7
    assert all(tool.deferred and tool.read_only and tool._output.schema["type"] for tool in TOOLS)
    assert all(tool.description and "Args" not in tool.description for tool in TOOLS)
    assert all(tool.schema["properties"]["decimal"]["description"] for tool in TOOLS[4:])


async def test_echo(call):
    assert await call("echo", text="héllo") == "héllo"


@pytest.mark.parametrize(
    ("expression", "result", "exact"),
    [
        ("0.1 + 0.2", 0.3, True),
        ("2 * 3^2", 18, True),
        ("-7 // 2 + -7 % 2", -3, True),
        ("round(2.675, 2)", 2.68, True),
        ("max(1, sqrt(16)) × 2", 8, True),
        ("2 ** 64", "18446744073709551616", True),
        ("1 / 3", 0.333333333333333, False),
        ("2 * pi", 6.28318530717959, False),
    ],
)
async def test_calculator(call, expression, result, exact):
    assert await call("calculator", expression=expression) == {
        "expression": expression,
        "result": result,
        "exact": exact,
    }


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("1 / 0", "divides by zero"),
        ("sqrt(-1)", "undefined"),
        ("ln(0)", "undefined"),
        ("9 ** 9 ** 9", "1,000 digits"),
        ("1,000 + 2", "thousands separators"),
        ("open('x')", "not arithmetic"),
        ("2 +", "Cannot read"),
        ("1+" * 2000, "longer than"),
    ],
    ids=lambda value: value[:20],
)
async def test_calculator_explains_what_it_cannot_do(call, expression, message):
    assert message in await call("calculator", expression=expression)


async def test_current_time(call):
    before = int(time.time())
    tokyo = await call("current_time", timezone="tokyo")
    assert (tokyo["timezone"], tokyo["datetime"][-6:]) == ("Asia/Tokyo", "+09:00")
    assert before <= (await call("current_time"))["unix"] <= time.time()
    assert "IANA" in await call("current_time", timezone="GMT+2")


async def test_text_analyze(call, tmp_path):
    (tmp_path / "a.txt").write_text("\ufeff" + "naïve word\r\n" * 150, encoding="utf-8", newline="")
    assert await call("text_analyze", path="a.txt") == {
        "words": 300,
        "characters": 1800,
        "lines": 150,
        "reading_time_minutes": 1.5,
    }
    assert await call("text_analyze", text="") == {"words": 0, "characters": 0, "lines": 0, "reading_time_minutes": 0}
    assert (await call("text_analyze", text="字" * 800))["reading_time_minutes"] == 2
