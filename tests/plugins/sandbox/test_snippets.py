from pathlib import Path

import pytest
from agent_core import Agent
from agent_core.testing import ScriptedProvider

WRITES = "Let me see.\n```python\nopen('made', 'w'); print(6 * 7)\n```\n"


async def test_run_code(agent_workspace):
    async with Agent(plugins=["sandbox"], mode="auto").session() as session:
        assert (await session.call_tool("run_code", {"code": "print('é' * 2)"})).text == "éé"
        assert (await session.call_tool("run_code", {"code": "echo hi", "language": "shell"})).text == "hi"
        failed = await session.call_tool("run_code", {"code": "1 / 0"})
        assert failed.is_error and "ZeroDivisionError" in failed.text
        assert "timed out" in (await session.call_tool("run_code", {"code": "while 1: 0", "timeout_ms": 200})).text


async def test_fenced_code_runs_and_its_output_goes_back(agent_workspace):
    model = ScriptedProvider([WRITES + "~~~sh\nexit 1\n~~~\n```sh\ntouch later\n```", "It is 42."])
    result = await Agent(model, plugins=["sandbox"], mode="auto", run_fenced_code=True).run("go")
    report = model.requests[1].messages[-1].text
    assert result.text == "It is 42." and "block 1:\n42" in report and "not run" in report
    assert not Path("later").exists()


@pytest.mark.parametrize("options", [{"mode": "auto"}, {"run_fenced_code": True}])
async def test_fenced_code_needs_the_setting_and_the_gate(agent_workspace, options):
    await Agent(ScriptedProvider([WRITES, "ok"]), plugins=["sandbox"], **options).run("go")
    assert not Path("made").exists()


@pytest.mark.parametrize("reply", [f"````markdown\n{WRITES}````", WRITES.removesuffix("```\n"), "```\nls\n```"])
async def test_quoted_unclosed_and_unlabelled_blocks_do_not_run(agent_workspace, reply):
    result = await Agent(ScriptedProvider([reply]), plugins=["sandbox"], mode="auto", run_fenced_code=True).run("go")
    assert result.text == reply and not Path("made").exists()


async def test_rounds_are_bounded(agent_workspace):
    model = ScriptedProvider(lambda request: "```sh\necho again\n```")
    await Agent(model, plugins=["sandbox"], mode="auto", run_fenced_code=True).run("go")
    assert len(model.requests) == 11
