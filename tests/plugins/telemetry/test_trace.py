import json

from agent_core import Agent, Usage
from agent_core.testing import Reply, ScriptedProvider, call
from agent_plugin_workflows import Chain


def test_the_waterfall_shows_steps_sub_agents_tokens_and_cost(agent_cli, workspace):
    (workspace / "a.txt").write_text("x")
    steps = [[call("task", prompt="Look")], [call("read", path="a.txt"), call("read", path="none")], [], []]
    model = ScriptedProvider(Reply("" if calls else "ok", calls, usage=Usage(1000, 50), delay=0.02) for calls in steps)
    agent = Agent(model, plugins=["sessions", "subagents", "builtin_tools"], input_price=1, output_price=10)
    id = agent.run_sync("Check \x1b[2J a.txt").session_id
    agent_cli.plugins = ["sessions", "telemetry"]

    drawn = agent_cli("trace", id[:6]).stdout
    lines = drawn.splitlines()
    starts = ["STEP", "Check", "├ chat", "├ task Look", "│ ├ chat", "│ ├ read", "│ ├ read", "│ ├ chat", "├ chat"]
    assert [line[: len(start)] for line, start in zip(lines, starts, strict=False)] == starts
    assert "read (failed) none" in drawn and "█" in lines[2] and "\x1b" not in drawn
    assert lines[-1].split()[-3:] == ["4,000", "200", "$0.0060"]

    whole, *rows = json.loads(agent_cli("trace", "-o", "json").stdout)
    assert all(whole["start"] <= row["start"] <= row["end"] <= whole["end"] for row in rows if row["start"])
    missing = agent_cli("trace", id, "--user", "user:bob")
    assert (missing.returncode, "There is no conversation" in missing.stderr) == (2, True)


def test_a_workflows_agents_and_agents_used_as_tools_are_broken_down(agent_cli):
    inner = Agent(ScriptedProvider(["found"]), name="inner")
    first = Agent(ScriptedProvider([call("inner", request="Find it"), "Draft"]), name="first", tools=[inner])
    Chain(first, Agent(ScriptedProvider(["Done"]), name="second"), plugins=["sessions"]).run_sync("Write")
    agent_cli.plugins = ["sessions", "telemetry"]
    rows = [(row["depth"], row["label"].split()[0]) for row in json.loads(agent_cli("trace", "-o", "json").stdout)]
    steps = [(1, "agent"), (2, "chat"), (2, "inner"), (3, "chat"), (2, "chat"), (1, "agent"), (2, "chat")]
    assert [row for row in rows if row[1] != "(all"] == [(0, "Write"), *steps]
