from agent_core import Agent
from agent_core.testing import ScriptedProvider, ScriptedUI, call

WRITE = call("write", path="a.txt", content="x")


def planner(steps, *answers, plugins=()):
    model, ui = ScriptedProvider(steps), ScriptedUI(*answers)
    return Agent(model, plugins=["builtin_tools", *plugins], ui=ui, mode="auto"), model, ui


async def test_an_accepted_plan_is_carried_out(workspace):
    agent, model, ui = planner(["1. Write a.txt", WRITE, "Done."], True)
    async with agent.session() as session:
        assert (await session.submit("/plan make a file")).text == "Done."
    assert ui.questions == ["Carry out this plan?"] and (workspace / "a.txt").exists()
    assert "`plan mode` no longer apply" in model.requests[1].messages[-2].text


async def test_a_declined_plan_leaves_plan_mode_on_and_outlasts_a_summary(workspace):
    agent, model, _ = planner(["1. Write a.txt", WRITE, "Refused."], False)
    async with agent.session() as session:
        await session.submit("/plan make a file")
        await session.log.summarise("They talked.")
        await session.run("go")
    assert not (workspace / "a.txt").exists() and "1. Write a.txt" in model.requests[1].system


async def test_a_sub_agent_is_told_of_plan_mode_and_offers_nothing():
    agent, model, ui = planner([call("task", prompt="Look"), "Seen.", "The plan."], plugins=["subagents"])
    async with agent.session() as session:
        await session.submit("/plan look")
        async with session.child("other", agent=Agent(other := ScriptedProvider(["ok"]))) as child:
            await child.run("Look")
    assert "Plan mode is on" in model.requests[1].system and "Plan mode is on" in other.requests[0].system
    assert len(ui.questions) == 1
