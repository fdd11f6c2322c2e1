import pytest
from agent_core import Agent, ConfigError, Effect
from agent_core.testing import ScriptedProvider


@pytest.mark.parametrize("rule", ["bash( )", "host(https://)", "bash(rm *) bash(git push *)", "read(a) edit write(b)"])
async def test_a_deny_rule_that_could_match_nothing_is_an_error(rule):
    with pytest.raises(ConfigError, match=r"empty pattern|commas"):
        await Agent(model=ScriptedProvider(["Hi"]), plugins=["builtin_tools"], disallowed_tools=[rule]).run("Hi")


@pytest.mark.parametrize(("pattern", "far"), [(".", "ask"), ("./", "ask"), ("/", "refuse")])
async def test_a_rule_can_name_the_whole_workspace_or_machine(pattern, far):
    agent = Agent(model=ScriptedProvider(), mode="auto", disallowed_tools=[f"write({pattern})"])
    async with agent.session() as session:
        verdicts = [session.rights.judge(Effect("write", path), tool="write").action for path in ("a/b.txt", "../far")]
    assert verdicts == ["refuse", far]
