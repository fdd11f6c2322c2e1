import sys

import pytest
from agent_core import MASK, Agent
from agent_core.kit.process import run, tool_result
from agent_core.testing import ScriptedProvider


@pytest.mark.parametrize("shown", [5, 20, 39, 40])
async def test_the_cut_in_long_output_leaves_no_part_of_a_secret(monkeypatch, shown):
    monkeypatch.setenv("SITE_TOKEN", secret := "ABCDEFGHIJ" * 2 + "KLMNOPQRST" * 2)
    script = f"print({secret!r}.join(['.' * {500 - shown}, '.' * 5000, '.' * {500 - shown}]), end='')"
    async with Agent(model=ScriptedProvider()).session() as session:
        job = await run([sys.executable, "-c", script], session=session, limit=1000, on_output=(live := []).append)
    head, _, tail = tool_result(job).text.split("\n")
    assert "".join(live).count(MASK) == 2
    assert (head.lstrip("."), tail.rstrip(".")) == (MASK, MASK)
