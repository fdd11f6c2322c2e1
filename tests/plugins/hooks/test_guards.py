"""A guard binds or says why not, and no option or answer is dropped in silence."""

from pathlib import Path

import pytest
from agent_core import ConfigError, Effect, tool
from agent_core.testing import call

from tests.plugins.hooks.helpers import LOG, agent_with, logged, on, say

SHELL = ["hooks", "builtin_tools", "shell", "sandbox"]


async def result_of(hooks, name, arguments, **options):
    agent, _ = agent_with([], hooks, **{"plugins": SHELL} | options)
    async with agent.session() as session:
        return await session.call_tool(name, arguments)


@pytest.mark.parametrize("command", ["exit 1", "./missing.sh", "sleep 5", "echo '{\"decision\": '", say(decision="no")])
@pytest.mark.parametrize(("options", "outcome"), [({}, "refused"), ({"on_error": "continue"}, "ok")])
async def test_a_guard_that_fails_asks(command, options, outcome):
    hooks = {"PreToolUse": on(command, timeout=0.3, **options)}
    assert (await result_of(hooks, "write", {"path": "a", "content": ""})).outcome == outcome


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("run_code", {"code": "touch ran", "language": "shell"}),
        ("run_code", {"code": "open('ran', 'w')"}),
        ("open_terminal_session", {"command": "touch ran"}),
    ],
)
async def test_a_guard_on_bash_sees_every_tool_that_runs_commands(name, arguments):
    assert (await result_of({"PreToolUse": on(f"{LOG}; exit 2", matcher="Bash")}, name, arguments)).is_error
    [event] = logged()
    assert event["tool_name"] == "Bash" and "ran" in event["tool_input"]["command"] and not Path("ran").exists()


async def test_a_guard_on_edits_sees_each_file_of_any_tool():
    both = tool(lambda: "done", name="both", effects=lambda *_: [Effect("write", "a"), Effect("write", "b")])
    await result_of({"PreToolUse": on(LOG, matcher="Edit|Write")}, "both", {}, tools=[both])
    assert [Path(event["tool_input"]["file_path"]).name for event in logged()] == ["a", "b"]


@pytest.mark.parametrize(
    ("hooks", "hint"),
    [
        ({"PreToolUse": on("exit 2", matcher="Write|bsah")}, "Did you mean bash"),
        ({"PreToolUse": on("exit 2", **{"if": "Bsh(rm *)"})}, "Did you mean bash"),
        ({"PreToolUse": on("exit 2", matcher="Bash(git push *)")}, '"if"'),
        ({"PreTolUse": on("exit 2")}, "Did you mean PreToolUse"),
    ],
)
async def test_a_guard_that_could_never_run_stops_start_up(hooks, hint):
    with pytest.raises(ConfigError, match=hint):
        await result_of(hooks, "bash", {"command": "true"})


@pytest.mark.parametrize(("command", "outcome"), [("echo a", "ok"), ("cd . && git push origin", "refused")])
async def test_args_and_if_are_honoured(command, outcome):
    Path("my guard.sh").write_text("exit 2")
    guard = on("sh", matcher="Bash", args=["${CLAUDE_PROJECT_DIR}/my guard.sh"], **{"if": "Bash(git push:*)"})
    result = await result_of({"PreToolUse": guard}, "bash", {"command": command})
    assert result.outcome == outcome and ("Blocked" in result.text) == (outcome == "refused")


async def test_an_async_hook_does_not_hold_up_the_call():
    waits = on("until [ -e a ]; do sleep 0.05; done; touch after", **{"async": True})
    await result_of({"PreToolUse": waits}, "write", {"path": "a", "content": ""})
    assert Path("after").exists()


@pytest.mark.parametrize("output", ["hidden", {"stdout": "hidden", "stderr": ""}, [{"type": "text", "text": "hidden"}]])
async def test_updated_output_replaces_the_result(output):
    hooks = {"PostToolUse": on(say(hookSpecificOutput={"updatedToolOutput": output}))}
    assert (await result_of(hooks, "bash", {"command": "echo private"})).text == "hidden"


async def test_a_stop_hooks_context_reaches_the_model():
    hooks = {"Stop": on(say(hookSpecificOutput={"additionalContext": "Run the linter."}), once=True)}
    agent, model = agent_with(["First.", "Second."], hooks)
    assert (await agent.run("Go")).text == "Second."
    assert "Run the linter." in model.requests[-1].messages[-1].text


async def test_session_start_can_set_variables_for_commands():
    hooks = {"SessionStart": on("""echo 'export STAGE="a b"; PATH=/more:$PATH' >> "$CLAUDE_ENV_FILE" """)}
    agent, model = agent_with([call("bash", command='echo "$STAGE $PATH"'), "Done."], hooks, plugins=SHELL)
    await agent.run("Go")
    text = model.requests[-1].messages[-1].text
    assert text.startswith("a b ") and "/more:" in text


async def test_session_start_fires_after_a_compaction_and_a_clear():
    hooks = {"SessionStart": [*on(LOG), *on("echo Remember the deadline.", matcher="compact")]}
    agent, _ = agent_with(["word " * 4000, "Two.", "A summary.", "Three."], hooks, plugins=["hooks", "compaction"])
    async with agent.session() as session:
        for line in ("One", "Two", "/compact"):
            await session.submit(line)
        assert "Remember the deadline." in session.messages[0].text
        await session.submit("/clear")
        await session.submit("Three")
    assert [event["source"] for event in logged()] == ["startup", "compact", "clear"]


async def test_what_is_not_supported_is_named():
    agent, _ = agent_with(["Done."], {"SessionStart": on(say(hookSpecificOutput={"watchPaths": []}), asyncRewake=True)})
    await agent.run("Go")
    assert "asyncRewake" in agent.plugins.warnings[0] and "watchPaths" in agent.plugins.warnings[1]


async def test_a_guard_can_look_for_secrets_in_what_the_model_writes():
    hooks = {"PreToolUse": on("if grep -q ghp_; then exit 2; fi")}
    assert (await result_of(hooks, "write", {"path": "a", "content": "ghp_" + "a1B2" * 9})).outcome == "refused"
