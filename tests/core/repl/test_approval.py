"""Approvals and other questions, at a real terminal."""

import pytest
from agent_core import Agent, pause_for_approval
from agent_core.testing import ScriptedProvider, call

from tests.core.repl.helpers import ENTER, control

PLUGIN = """
import asyncio
from agent_core import Suspend, ToolContext, ToolResult, command, hookimpl, tool

@tool(read_only=True)
def question(context: ToolContext) -> str:
    "Ask."
    print("a stray print")
    if context.resumed:
        return f"The answer is {context.answer}."
    raise Suspend("Which colour?")

@tool
async def delegate(context: ToolContext):
    "Hand on."
    async with context.session.child("scout") as child:
        await child.call_tool("bash", {"command": "until [ -e go ]; do sleep 0.05; done; touch went"})
    return ToolResult("Back.", details={"checklist": [{"content": "Look around", "status": "completed"}]})

@command
async def crowd(session, args):
    async def work(name, command):
        async with session.child(name) as child:
            await child.call_tool("bash", {"command": command})
    await asyncio.gather(work("scout", "touch one"), work("builder", "touch two"), work("tidier", "mkdir three"))
    session.ui.print("The crowd is done.")

@hookimpl
def register_tools():
    return [question, delegate]

@hookimpl
def register_commands():
    return [crowd]
"""


@pytest.fixture(autouse=True)
def with_tools(agent_cli, workspace):
    (workspace / "extra.py").write_text(PLUGIN)
    agent_cli.plugins = ["builtin_tools", "shell"]
    agent_cli.env["AGENT_PLUGIN_PATHS"] = "extra.py"


def last_sent(server):
    return server.requests[-1].body["messages"][-1]["content"]


def test_always_shows_its_rule_and_permissions_revokes_it(start, model_server, workspace):
    model_server.add(call("bash", command="touch a"), call("bash", command="touch b"), "Both made.")
    model_server.add(call("bash", command="touch c"), "Understood.")
    terminal = start()
    terminal.enter("make two")
    terminal.expect("bash(touch *) always, in this project")
    terminal.send(ENTER)  # nothing is preselected
    terminal.read(0.5)
    assert not (workspace / "a").exists()
    terminal.send("a" + ENTER)
    terminal.expect("Both made.")
    assert (workspace / "b").exists()

    terminal.enter("/permissions revoke")
    terminal.expect("Revoke which?")
    terminal.send(ENTER)
    terminal.expect("Revoked bash(touch *).")
    terminal.enter("one more")
    terminal.expect("Allow this command?")
    terminal.send("n" + ENTER)
    terminal.expect("Why not?")
    terminal.send("two are enough" + ENTER)
    terminal.expect("Understood.")
    assert "⊘ $ touch c" in terminal.text and not (workspace / "c").exists()
    assert last_sent(model_server) == "Refused by the user: two are enough"


def test_a_key_typed_into_a_draft_never_approves(start, model_server, workspace):
    model_server.add(call("bash", command="touch made"), "Made.")
    terminal = start()
    terminal.send("make it" + ENTER)
    terminal.expect("Letter, then Enter:")
    terminal.send("s")  # a slow typist begins a draft
    terminal.read(1.3)
    terminal.send("a")
    terminal.expect("Ctrl+T to answer")
    terminal.read(1.3)
    terminal.send("y")
    terminal.until(lambda: terminal.draft == "> say")
    terminal.send(ENTER)
    terminal.expect("next step: say")
    terminal.paste("y")
    terminal.until(lambda: terminal.draft == "> y")
    terminal.send(ENTER)
    terminal.expect("next step: y")
    terminal.send("a\rb")  # a paste that is not bracketed
    terminal.until(lambda: terminal.draft == "> a\n  b")
    terminal.read(0.3)
    assert not (workspace / "made").exists()

    terminal.send(control("t"))
    terminal.expect("draft kept")
    terminal.send("Yes" + ENTER)
    terminal.expect("Made.")
    assert (workspace / "made").exists() and terminal.draft == "> a\n  b"


def test_no_question_takes_the_keys_from_a_draft(start, model_server, workspace):
    model_server.add(call("delegate"), call("question"), call("bash", command="touch made"), "Refused.")
    terminal = start("--allow-permission", "tool.delegate")
    terminal.enter("hand it on")
    terminal.expect("From: scout")
    terminal.send("y" + ENTER)
    terminal.until(lambda: "From: scout" not in terminal.text)
    terminal.send("not read")
    terminal.expect("> not read")
    (workspace / "go").touch()
    terminal.expect("── Which colour?")
    terminal.send("y")
    terminal.until(lambda: terminal.draft == "> not ready")
    terminal.send(control("t") + "teal" + ENTER)
    terminal.expect("── Allow this command?")
    assert terminal.draft == "> not ready"
    terminal.send(control("t") + "n" + ENTER)
    terminal.expect("Why not?")
    terminal.send("later" + ENTER)
    terminal.expect("Refused.")
    assert last_sent(model_server) == "Refused by the user: later" and terminal.draft == "> not ready"


def test_a_long_diff_and_hidden_characters_are_shown_whole(start, model_server):
    content = "".join(f"row {n:03}\n" for n in range(80))
    model_server.add(call("write", path="long.txt", content=content), call("bash", command="touch a\x1b]0;b\x07"))
    terminal = start(columns=44, rows=20, wait=False)
    terminal.send("write it" + ENTER)
    terminal.expect("yes, once")
    assert all(row in terminal.text for row in content.splitlines())
    assert "+++ b/long.txt" in terminal.text.partition("Allow this change?")[2]
    terminal.send("y" + ENTER)
    terminal.expect(r"touch a\x1b]0;b\x07")
    assert terminal.text.count("row 000") == 1


def test_requests_queue_and_name_who_asks(start, workspace):
    terminal = start()
    terminal.enter("/crowd")
    terminal.expect("2 more waiting")
    assert "From: scout" in terminal.text
    terminal.send("s" + ENTER)  # which covers the builder's too
    terminal.expect("From: tidier")
    terminal.send("y" + ENTER)
    terminal.expect("The crowd is done.")
    assert all((workspace / name).exists() for name in ("one", "two", "three"))


def test_a_paused_run_asks_and_goes_on(start, model_server):
    model_server.add(call("question"), "Painted.")
    terminal = start()
    terminal.enter("paint it")
    terminal.expect("── Which colour?")
    terminal.send("teal" + ENTER)
    terminal.expect("Painted.")
    assert last_sent(model_server) == "The answer is teal."
    assert "a stray print" in terminal.lines


def test_an_approval_that_another_process_left_open_is_asked_on_resume(start, agent_cli, model_server, workspace):
    agent_cli.plugins = ["shell", "sessions"]
    model = ScriptedProvider([call("bash", command="touch late")])
    paused = Agent(model, plugins=agent_cli.plugins, approver=pause_for_approval).run_sync("make it")
    model_server.add("Made.")
    terminal = start("-r", paused.session_id)
    terminal.expect("bash(touch *) for this session")
    terminal.send("y" + ENTER)
    terminal.expect("Made.")
    assert (workspace / "late").exists()


def test_a_childs_work_shows_live_and_a_checklist_stays(start, model_server, workspace):
    model_server.add(call("delegate"), "Handed back.")
    terminal = start("-a")
    terminal.enter("hand it on")
    terminal.expect("scout: until [ -e go ]")
    (workspace / "go").touch()
    terminal.expect("Handed back.")
    assert "✓ Look around" in terminal.text and "scout" not in terminal.text


def test_shift_tab_switches_the_mode_and_never_reaches_auto(start):
    terminal = start()
    for mode in ("edits", "plan", "ask"):
        terminal.send("\x1b[Z")
        terminal.expect(f"· {mode} ·")
