from agent_core import Agent
from agent_core.testing import ScriptedProvider


async def test_an_agent_has_only_the_plugins_that_it_names():
    async def tools(**options):
        await Agent(model := ScriptedProvider(["ok"]), **options).run("hi")
        return {tool.name for tool in model.requests[0].tools}

    assert await tools() == await tools(plugins="all", no_tools=True) == set()
    ways_to_apply_patch = {"tool_search", "tool_call"}  # which is deferred for this model
    assert await tools(plugins=["builtin_tools"]) == {"read", "write", "edit", "grep", "find", *ways_to_apply_patch}
    assert {"read", "bash", "todo", "task"} <= await tools(plugins="all")
