"""The ways into a conversation at a terminal."""

import pytest
from agent_core.testing import call

from tests.core.repl.helpers import ENTER


@pytest.mark.parametrize("args", [("-i", "hello"), ("-i", "--mode", "ask", "hello there")])
def test_the_repl_opens_with_a_prompt(start, model_server, args):
    model_server.add("Welcome.")
    terminal = start(*args)
    terminal.expect("Welcome.")
    terminal.idle()
    assert model_server.requests[0].body["messages"][-1]["content"] == args[-1]


def test_a_bare_r_picks_a_conversation_which_keeps_its_mode(start, agent_cli, model_server):
    agent_cli.plugins = ["sessions"]
    model_server.add("Earlier answer.")
    agent_cli("--mode", "edits", "-p", "Earlier question")
    terminal = start("-r", wait=False)
    terminal.expect("Resume which conversation?")
    terminal.read(0.7)
    terminal.send(ENTER)
    terminal.expect("Earlier answer.")
    terminal.expect("· edits ·")
    terminal.enter("/plan on")
    terminal.enter("/quit")
    assert terminal.exit_code() == 0
    assert "Mode: plan" in agent_cli("-c", "-p", "/mode").stdout


def test_a_prompt_without_p_asks_for_approval_and_one_with_p_does_not(start, agent_cli, model_server, workspace):
    agent_cli.plugins = ["builtin_tools"]
    model_server.add(call("write", path="a", content="x"), call("write", path="b", content="x"), "Done.")
    terminal = start("write two files", wait=False)
    for count, answer in enumerate(("y", "n"), 1):
        terminal.until(lambda count=count: terminal.text.count("Letter, then Enter") == count)
        terminal.send(answer + ENTER)
    terminal.expect("Why not?")
    terminal.send("too many" + ENTER)
    assert terminal.exit_code() == 0 and (workspace / "a").exists() and not (workspace / "b").exists()
    assert "too many" in model_server.requests[-1].body["messages"][-1]["content"]
    model_server.add(call("write", path="b", content="x"), "Done.")
    assert start("-p", "write it", wait=False).exit_code() == 0 and not (workspace / "b").exists()
