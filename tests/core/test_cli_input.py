"""Slips and slow input on the command line, mentions of lines, and remarks during a run."""

import subprocess

import pytest
from agent_core import Agent, AgentError, Effect, tool
from agent_core.testing import ScriptedProvider, call


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        (["-prompt", "hello"], "Did you mean --prompt?"),
        (["-p", "hi", "-model=x"], "Did you mean --model?"),
        (["--until", " ", "-p", "hi"], "--until is empty"),
        (["-r", "", "-p", "hi"], "--resume is empty"),
        (["-r", "-p", "hi"], "-r needs an id"),
        (["-i", "hello"], "needs a terminal"),
    ],
)
def test_slips_are_usage_errors(agent_cli, model_server, args, expected):
    agent_cli.plugins = ["shell", "sessions"]
    result = agent_cli(*args)
    assert (result.returncode, model_server.requests) == (2, []) and expected in result.stderr


def test_attached_values_and_prompts_that_look_like_flags_still_work(agent_cli, model_server):
    model_server.add("ok")
    assert '"text":"ok"' in agent_cli("-ojson", "-ap", "-model").stdout


@pytest.mark.parametrize(
    ("args", "plugin"), [(["--evolve"], "evolution"), (["serve"], "serve"), (["tool", "run", "echo"], "analysis")]
)
def test_a_missing_word_names_its_plugin(agent_cli, args, plugin):
    agent_cli.plugins = ["manage"]
    assert f"comes with the plugin {plugin}" in agent_cli(*args).stderr


def test_the_core_alone_advises_no_command_that_it_lacks(agent_cli):
    assert "plugins install" not in agent_cli("serve").stderr


def test_a_tool_that_takes_a_path_gets_the_input_file_itself(agent_cli, agent_workspace):
    agent_cli.plugins = ["builtin_tools"]
    (agent_workspace / "leads.csv").write_text("name,amount\n" * 99)
    assert "name,amount" in agent_cli("tool", "run", "read", "--input-file", "leads.csv").stdout


def test_a_slow_pipe_is_waited_for_or_fails_the_run(agent_cli, model_server):
    with agent_cli.start("-p", "hi", stdin=subprocess.PIPE, env={"AGENT_STDIN_WAIT": "0.1"}) as process:
        assert process.wait() == 2 and "No piped input" in process.stderr.read() and not model_server.requests
    model_server.add("Two.")
    with agent_cli.start("-p", "Did any fail?", stdin=subprocess.PIPE) as process:
        assert "Waiting" in process.stderr.readline()
        assert process.communicate("2 failed")[0] == "Two.\n"
    assert "2 failed" in model_server.requests[0].body["messages"][-1]["content"]


def test_auto_mode_is_not_carried_over(agent_cli, model_server):
    agent_cli.plugins = ["sessions"]
    model_server.add("ok")
    agent_cli("-a", "-p", "hi")
    result = agent_cli("-c", "-p", "/mode")
    assert "Mode: ask" in result.stdout and "not carried over" in result.stderr


async def submitted(line, **settings):
    model = ScriptedProvider(["ok"])
    async with Agent(model, **settings).session() as session:
        await session.submit(line)
    return model.requests[0].messages[-1].text


@pytest.mark.parametrize("mention", ["@a.py:2-3", "@a.py#L2-3,", "(@a.py#L2-L3)", '@"a.py":2-3', "@a.py:2-99"])
async def test_a_mention_takes_a_range_of_lines(agent_workspace, mention):
    (agent_workspace / "a.py").write_text("one\ntwo\nthree\n")
    assert (await submitted(f"See {mention}")).endswith('<file path="a.py" lines="2-3">\ntwo\nthree\n</file>')


@pytest.mark.parametrize(("mention", "error"), [("@a.py:7", "has lines 1-1"), ("@.env:1", "secrets file")])
async def test_a_range_that_cannot_be_attached_is_an_error(agent_workspace, mention, error):
    for name in ("a.py", ".env"):
        (agent_workspace / name).write_text("one\n")
    with pytest.raises(AgentError, match=error):
        await submitted(f"See {mention}")


async def test_a_remark_holds_back_only_the_calls_that_change_something(agent_workspace):
    @tool(read_only=True)
    def look() -> str:
        """Look."""
        return "seen"

    @tool(effects=lambda session, arguments: [Effect("command", arguments["line"], harmless=arguments["line"] == "ls")])
    def run(line: str) -> str:
        """Run."""
        return "ran"

    def reply(request):
        session.steer("Wait")
        return [call("run", line="rm a"), call("look"), call("run", line="ls")]

    async with Agent(ScriptedProvider([reply, "ok"]), tools=[look, run]).session() as session:
        await session.run("go")
    assert [each.outcome for each in session.messages if each.role == "tool"] == ["skipped", "ok", "ok"]
