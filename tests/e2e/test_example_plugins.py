import asyncio
import json
from pathlib import Path

import pytest
from agent_core import Agent, tool
from agent_core._contracts import hookspecs
from agent_core.testing import Reply, ScriptedProvider, call

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"


@pytest.fixture
def run(agent_cli):
    return lambda name, *args: agent_cli("--plugin", EXAMPLES / name, *args)


def last_sent(server):
    return server.requests[-1].body["messages"][-1]["content"]


def test_every_hook_has_an_example():
    sources = "".join(path.read_text() for path in EXAMPLES.rglob("*.py"))
    hooks = [name for name, value in vars(hookspecs).items() if hasattr(value, "agent_spec")]
    assert len(hooks) > 10 and [hook for hook in hooks if f"def {hook}(" not in sources] == []


def test_a_missing_sub_command_is_explained(run):
    assert "tools/deploy" in run("company_tools.py", "deploy").stderr


def test_shout_and_tally(run, model_server):
    model_server.add(call("shout", text="hi"), "done")
    result = run("shout", "--plugin", EXAMPLES / "tally.py", "-p", "go")
    assert (last_sent(model_server), result.stderr) == ("HI", "Tool calls: 1\n")
    assert "Answer briefly." in model_server.requests[0].body["messages"][0]["content"]
    assert run("shout", "-p", "/hello you").stdout == "Hello, you\n"


@pytest.mark.parametrize(
    ("name", "args", "expected"),
    [
        ("parrot.py", ["-m", "parrot", "-p", "pieces of eight"], "pieces of eight"),
        ("greeting.py", ["greet", "Ada", "--greeting", "Hej"], "Hej, Ada"),
        ("standup.py", ["-p", "/standup"], "0 messages so far"),
    ],
)
def test_output(run, name, args, expected):
    assert run(name, *args).stdout == f"{expected}\n"


def test_per_folder(run, agent_cli, model_server):
    agent_cli.plugins = ["sessions"]
    model_server.add("one", "two")
    first, second = (json.loads(run("per_folder.py", "-p", "go", "-o", "json").stdout) for _ in range(2))
    assert first["session_id"] == second["session_id"] and len(model_server.requests[1].body["messages"]) == 4


async def test_patient():
    model = ScriptedProvider(lambda request: Reply("ok", delay=0.05))
    agent = Agent(model, plugin_paths=[EXAMPLES / "patient.py"])
    await asyncio.gather(agent.run("one", id="chat"), agent.run("two", id="chat"))
    assert [len(request.messages) for request in model.requests] == [1, 3]


def test_double_check_and_hide_emails(run, model_server):
    model_server.add("41", "42", "ok")
    assert run("double_check.py", "-p", "go").stdout == "42\n"
    run("hide_emails.py", "-p", "Write to someone@example.com today")
    assert last_sent(model_server) == "Write to [address] today"


@pytest.mark.parametrize(("name", "flags"), [("markdown_only.py", []), ("no_lock_edits.py", ["-a"])])
def test_guards(run, agent_cli, model_server, workspace, name, flags):
    agent_cli.plugins = ["builtin_tools"]
    model_server.add([call("write", path=path, content="x") for path in ("a.md", "b.lock")], "done")
    run(name, *flags, "-p", "go")
    assert [path.name for path in workspace.iterdir()] == ["a.md"]


async def test_result_cache():
    ran = []
    lookup = tool(lambda: ran.append(1), name="lookup", cacheable=True)
    model = ScriptedProvider([call("lookup"), call("lookup"), "done"])
    await Agent(model, tools=[lookup], plugin_paths=[EXAMPLES / "result_cache.py"]).run("go")
    assert ran == [1]


async def test_no_stray_keys():
    def type_ahead(session) -> None:
        session.steer("y")
        session.follow_up("and the docs")

    model = ScriptedProvider([call("type_ahead"), "done", "docs done"])
    await Agent(model, tools=[type_ahead], plugin_paths=[EXAMPLES / "no_stray_keys.py"]).run("go")
    assert [each.text for each in model.requests[-1].messages if each.role == "user"] == ["go", "and the docs"]
