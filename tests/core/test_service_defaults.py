import json
from pathlib import Path

import pytest
from agent_core import Agent, Approval, ConfigError, config_dir, pause_for_approval, tool
from agent_core.testing import ScriptedProvider, call

refund = tool(lambda: "Refunded.", name="refund", needs_approval=True)


def configure(**values):
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "config.json").write_text(json.dumps(values))


async def system_of(**options):
    model = ScriptedProvider(["ok"])
    await Agent(model, **options).run("go")
    return model.requests[0].system


@pytest.mark.parametrize(("terminal", "status"), [(False, "paused"), (True, "done")])
@pytest.mark.parametrize("source", ["file", "always"])
async def test_what_a_person_granted_holds_only_at_a_terminal(terminal, status, source):
    if source == "file":
        configure(allow_permissions=["tool.refund"])
    else:
        model = ScriptedProvider([call("refund"), "ok"])
        await Agent(model, tools=[refund], approver=lambda _: Approval(True, "always"), terminal=True).run("go")
    agent = Agent(ScriptedProvider([call("refund"), "ok"]), tools=[refund], approver=pause_for_approval)
    assert (await agent.derive(terminal=terminal).run("go")).status == status


def test_settings_files_give_a_service_its_model_and_restrictions_alone():
    personal = {"mode": "auto", "add_dirs": ["/"], "pass_env": ["KEY"], "append_system_prompt": ["Call me Al."]}
    configure(model="m", disallowed_tools=["bash"], **personal)
    settings = Agent().settings
    assert [settings[name] for name in ("model", "disallowed_tools", *personal)] == ["m", ["bash"], "ask", [], [], []]
    assert {name: Agent(terminal=True).settings[name] for name in personal} == personal


@pytest.mark.parametrize("keyword", ["system_prompt", "append_system_prompt", "instructions"])
async def test_text_is_literal_and_a_path_is_a_file(workspace, keyword):
    (workspace / "notes.md").write_text("From the file")
    (workspace / "other").mkdir()
    assert "From the file" not in await system_of(**{keyword: "notes.md"})
    assert "From the file" in await system_of(**{keyword: Path("notes.md")})
    assert str(workspace) not in repr(Agent(**{keyword: "notes.md"}).derive(cwd="other").settings.arguments)
    with pytest.raises(ConfigError, match=r"gone\.md"):
        await system_of(**{keyword: Path("gone.md")})


async def test_the_host_is_described_only_to_those_who_work_on_it(workspace):
    (workspace / "AGENTS.md").write_text("Use tabs.")
    assert await system_of(instructions="Be kind.") == await system_of(system_prompt="Be kind.") == "Be kind."
    assert str(workspace) not in await system_of(plugins=["sessions", "compaction", "todo", "memory", "subagents"])
    assert "Use tabs." in await system_of(context_files=True)
    for options in ({"plugins": ["builtin_tools"]}, {"plugins": ["shell"]}, {"terminal": True}):
        system = await system_of(**options)
        assert str(workspace) in system and "Use tabs." in system
