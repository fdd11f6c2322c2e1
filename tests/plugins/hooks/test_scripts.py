import sys
from pathlib import Path

import pytest
from agent_core import ConfigError, config_dir
from agent_core.testing import call

from tests.plugins.hooks.helpers import LOG, agent_with, logged, on, say, write_config

WRITE = call("write", path="a.txt", content="one")
FOR_CLAUDE = """
import json, sys
event = json.load(sys.stdin)
if event["hook_event_name"] == "PreToolUse" and event["tool_name"] == "Write":
    moved = event["tool_input"] | {"file_path": event["tool_input"]["file_path"] + ".new"}
    print(json.dumps({"hookSpecificOutput": {"permissionDecision": "allow", "updatedInput": moved}}))
"""
FOR_PIGO = """
import json, sys
event = json.load(sys.stdin)
if event["tool_name"] == "write":
    print(json.dumps({"updatedInput": event["tool_input"] | {"path": event["tool_input"]["path"] + ".new"}}))
"""


@pytest.mark.parametrize(
    ("script", "variable", "matcher"),
    [
        (FOR_CLAUDE, "CLAUDE", "Edit|Write"),
        (FOR_CLAUDE, "AGENT", "*"),
        (FOR_PIGO, "PIGO", "write|edit"),
        (FOR_PIGO, "AGENT", ""),
    ],
    ids=["claude", "claude-any-tool", "pigo", "pigo-any-tool"],
)
async def test_scripts_for_other_programs_run_unchanged(script, variable, matcher):
    Path("hook.py").write_text(script)
    command = f'{sys.executable} "${variable}_PROJECT_DIR"/hook.py'
    await agent_with([WRITE, "ok"], {"PreToolUse": on(command, matcher=matcher)})[0].run("go")
    assert Path("a.txt.new").read_text() == "one"


async def test_a_claude_stop_hook_reads_the_transcript_and_may_end_the_run():
    copy = """cat "$(sed 's/.*"transcript_path": "\\([^"]*\\)".*/\\1/')" > events.jsonl"""
    agent, model = agent_with(["the answer"], {"Stop": on(copy, say(**{"continue": False}), dialect="claude")})
    await agent.run("go")
    assert logged()[-1]["message"]["content"] == [{"type": "text", "text": "the answer"}]
    assert len(model.requests) == 1


@pytest.mark.parametrize(
    ("matcher", "fires"),
    [("", True), ("*", True), ("read|find", True), ("Glob", True), ("^fi.*", True), ("fi", False), ("read", False)],
)
async def test_matchers(matcher, fires):
    await agent_with([call("find", glob="*"), "ok"], {"PreToolUse": on(LOG, matcher=matcher)})[0].run("go")
    assert bool(logged()) is fires


async def test_hooks_get_no_credentials(monkeypatch):
    key = "sk-test-0123456789abcdefghij"
    names = {"OPENAI_API_KEY": key, "COPY": key, "GITHUB_TOKEN": "short", "SLACK_TOKEN": "wanted", "EDITOR": "vi"}
    names |= {"PGPASSWORD": "short", "MYSQL_PWD": "short", "DATABASE_URL": "postgres://me:short@db.example/x"}
    for name, value in names.items():
        monkeypatch.setenv(name, value)
    agent, _ = agent_with(["ok"], {"UserPromptSubmit": on("(env; cat) > seen")}, pass_env=["SLACK_TOKEN"])
    await agent.run(f"my key is {key}")
    seen = Path("seen").read_text()
    assert [name for name in names if f"\n{name}=" in f"\n{seen}"] == ["SLACK_TOKEN", "EDITOR"]
    assert key not in seen


async def test_a_projects_hooks_need_trust_and_ask_again_when_they_change(workspace):
    async def fired():
        agent, _ = agent_with(["ok"])
        await agent.run("go")
        words = Path("order").read_text().split()
        Path("order").unlink()
        return words, agent.settings.trust

    write_config(config_dir() / "config.json", {"Stop": on("echo user >> order")})
    write_config(config := workspace / ".agent/config.json", {"Stop": on("sh .agent/hooks/stop.sh")})
    (script := workspace / ".agent/hooks/stop.sh").parent.mkdir()
    script.write_text("echo project >> order")
    for change in (lambda: script.write_text("echo project >>order"), lambda: write_config(config, {"Stop": on(LOG)})):
        words, trust = await fired()
        assert words == ["user"]
        trust.decide(True)
        assert (await fired())[0] == ["user", "project"]
        change()
    assert (await fired())[1].state == "changed"
    assert not logged()


@pytest.mark.parametrize(
    ("groups", "cause"),
    [
        ("./guard.sh", "write them as"),
        ([{"hooks": [{"type": "command"}]}], "no command"),
        (on("x", matcher="(unclosed"), "regular expression"),
        (on("x", matcher=5), "regular expression"),
        (on("x", timeout="soon"), "number of seconds"),
    ],
)
async def test_a_malformed_guard_stops_the_session(groups, cause):
    with pytest.raises(ConfigError, match=cause):
        await agent_with([], {"PreToolUse": groups})[0].run("go")


async def test_unknown_events_and_types_are_named():
    agent, _ = agent_with(["ok"], {"PostToolUze": on("x"), "Stop": [{"hooks": [{"type": "prompt", "prompt": "x"}]}]})
    await agent.run("go")
    assert "Did you mean PostToolUse?" in agent.plugins.warnings[0]
    assert "type prompt" in agent.plugins.warnings[1]


async def test_a_reload_with_broken_hooks_does_not_drop_the_guard():
    write_config(config := config_dir() / "config.json", {"PreToolUse": on("exit 2")})
    async with agent_with([])[0].session() as session:
        write_config(config, {"PreToolUse": "exit 2"})
        with pytest.raises(ConfigError):
            await session.reload()
        assert (await session.call_tool("write", WRITE.arguments)).is_error
    assert not Path("a.txt").exists()


@pytest.mark.parametrize(("matcher", "told"), [("Bash", "Bash"), ("bash", "skill_run"), ("skill_run", "skill_run")])
async def test_a_guard_on_the_shell_sees_a_skills_commands(matcher, told):
    steps = [call("skill_run", skill="skill-find", command="echo hi"), "ok"]
    hooks = {"PreToolUse": on(f"{LOG}; exit 2", matcher=matcher)}
    agent, model = agent_with(steps, hooks, plugins=["hooks", "skills"])
    await agent.run("go")
    assert "Blocked by a hook" in model.requests[-1].messages[-1].text
    assert [(event["tool_name"], event["tool_input"]["command"]) for event in logged()] == [(told, "echo hi")]


async def test_what_is_typed_during_a_run_passes_the_prompt_hooks_once():
    def type_meanwhile(request):
        session.steer("my password is hunter2")
        session.steer("use tabs")
        session.follow_up("then test it")
        return "working"

    guard = "! tee -a events.jsonl | grep -q hunter2 || exit 2"
    agent, model = agent_with([type_meanwhile, "ok", "done"], {"UserPromptSubmit": on(guard)})
    async with agent, agent.session() as session:
        assert (await session.run("go")).text == "done"
    assert [event["prompt"] for event in logged()] == ["go", "my password is hunter2", "use tabs", "then test it"]
    sent = [message.text for message in model.requests[-1].messages if message.role == "user"]
    assert sent == ["go", "use tabs", "then test it"]
