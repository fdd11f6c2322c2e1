import pytest
from agent_core import Agent, CommandParser
from agent_core.testing import ScriptedProvider


@pytest.mark.parametrize(("depth", "opaque"), [(64, False), (65, True), (20_000, True)])
async def test_substitutions_nested_too_deeply_make_the_line_unparsed(depth, opaque):
    line = "echo $(true) " + "$(echo " * depth + "a" + ")" * depth
    async with Agent(model=ScriptedProvider(), plugins=["shell"]).session() as session:
        effects = session.service(CommandParser).effects(session, line)
    assert any(effect.opaque for effect in effects) == opaque
