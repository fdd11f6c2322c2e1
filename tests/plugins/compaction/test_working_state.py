from agent_core import hookimpl
from agent_core.testing import call

from tests.plugins.compaction.helpers import Server, make_agent

FILLER = call("fetch", label="filler", size=20_000)


def add_skill(workspace, name, body):
    (folder := workspace / ".agents/skills" / name).mkdir(parents=True)
    (folder / "SKILL.md").write_text(f"---\nname: {name}\ndescription: A skill.\n---\n{body}")


async def test_working_state_follows_every_summary(workspace):
    add_skill(workspace, "release", "Tag before you push.")
    add_skill(workspace, "typed", "Ship $ARGUMENTS first.")
    add_skill(workspace, "huge", "word " * 12_000)
    work = [
        call("skill_load", skill="release"),
        call("skill_load", skill="huge"),
        call("todo", todos=[{"content": "Write the changelog"}]),
        call("write", path="src/a.py", content="x = 1\n"),
        call("bash", command="sleep 60", run_in_background=True),
    ]
    model = Server([work, FILLER, "one", FILLER, "two", FILLER, "three", "four"], window=100_000)
    agent = make_agent(model, ["skills", "todo", "builtin_tools", "shell"], mode="auto")
    async with agent.session() as session:
        await session.submit("/typed the docs")
        for _ in range(2):
            await session.run("more")
            await session.submit("/compact")
        await session.run("go on")
    assert len(model.asked("compaction")) == 2
    summary = model.requests[-1].messages[0].text
    for state in ("Tag before you push.", "Ship the docs first.", "them: huge", "Write the changelog", "src/a.py"):
        assert summary.count(state) == 1
    assert "bash_1" in summary and "sleep 60" in summary


async def test_a_plugin_that_fails_or_says_too_much_costs_neither_the_summary_nor_the_others():
    def plugin(state):
        class Plugin:
            @hookimpl(optionalhook=True)
            def working_state(self):
                return state()

        return Plugin()

    plugins = [plugin(lambda: 1 / 0), plugin(lambda: "long " * 100_000), plugin(lambda: "brief")]
    agent = make_agent(Server([FILLER, "one", "two"]), plugins)
    async with agent.session() as session:
        await session.run("go")
        await session.run("more")
        await session.submit("/compact")
        summary = session.messages[0]
    assert summary.origin == "summary" and "brief" in summary.text and len(summary.text) < 12_000
    assert "failed in working_state" in agent.plugins.warnings[0]
