"""The commands of every plugin, loaded together."""

import re
from contextlib import closing

import pytest
from agent_core.testing import call

from tests.core.repl.helpers import ENTER, TAB, Terminal
from tests.e2e.helpers import MCP_SERVER, offered, snippets


def test_slash_commands_change_what_the_next_run_sends(agent, model_server, documents):
    model_server.add("one", "two")
    for line in ("/rag on", "/rag path ./handbook", "/subagents off", f"/mcp add time {MCP_SERVER}"):
        agent("-p", line)
    agent("Explain authentication")
    assert "time" in agent("-p", "/mcp list")
    for line in ("/rag off", "/subagents on", "/mcp remove time"):
        agent("-p", line)
    agent("Explain authentication")
    seen = [(snippets(sent), offered(sent) & {"task", "mcp__time__echo"}) for sent in model_server.requests]
    assert seen == [(5, {"mcp__time__echo"}), (0, {"task"})]


def test_help_lists_the_commands_of_every_plugin(agent):
    names = "help model provider config rag shell compress contextlength stream subagents session todo notes agent mcp"
    assert {*names.split(), "quit", "compact"} <= set(re.findall(r"/([\w-]+)", agent("-p", "/help")))


@pytest.mark.usefixtures("agent")
def test_a_tour_of_the_commands_at_a_terminal(agent_cli, model_server, workspace):
    (notes := workspace / ".agent/notes").mkdir(parents=True)
    (notes / "deploying.md").write_text("Never on Fridays.")
    create = call("create_agent_definition", name="poet", system_prompt="Speak in verse.", temperature=0.9)
    model_server.add("A long answer. " * 400, "The summary.", create, "A verse.")
    environment = agent_cli.environment({"TERM": "xterm-256color"})
    with closing(Terminal([*agent_cli.argv, "--trust"], environment, columns=120)) as terminal:

        def enter(*exchanges):
            for line, shown in exchanges:
                before = terminal.text.count(shown)
                terminal.enter(line)
                terminal.until(lambda shown=shown, before=before: terminal.text.count(shown) > before, repr(shown))

        terminal.expect("project ·")
        enter(
            ("/model gpt-4-turbo", "Model set to"),
            (f"/provider {model_server.url}/other", "Provider URL"),
            ("/stream off", "Streaming disabled"),
            ("/contextlength 64000", "64,000 tokens"),
            ("/config", "SOURCE"),
            ("first topic", "A long answer."),
        )
        terminal.idle()
        enter(
            ("/compress", "Compacted"),
            ("/session new", "Started the conversation"),
            ("/session list", "UPDATED"),
            ("/session restore first topic", "Resumed"),
            ("/agent studio a poet", "/agent use poet"),
            ("/agent view poet", "Speak in verse."),
            ("/agent use poet", "Now running as poet"),
            ("second topic", "A verse."),
        )
        terminal.idle()
        enter(("/agent clear", "Now running as default"), ("/agent rm poet", "emoved"))
        enter(("/session rm first topic", "Delete"))
        terminal.send("y" + ENTER)
        terminal.expect("Deleted")
        terminal.send("/notes view dep")
        terminal.expect("view deploying")
        terminal.send(TAB + ENTER)
        terminal.expect("Never on Fridays.")
        enter(("/shell", "Entered shell mode"))
        terminal.send("echo sum-$((20+22)); exit" + ENTER)
        terminal.expect("sum-42")
        terminal.expect("Left shell mode")
        terminal.idle()
        terminal.send("/quit" + ENTER)
        assert terminal.exit_code() == 0
    first, last = model_server.requests[0], model_server.requests[-1]
    assert (first.path, first.body["model"]) == ("/v1/other/chat/completions", "gpt-4-turbo")
    assert not first.body.get("stream")
    assert last.body["temperature"] == 0.9 and "Speak in verse." in last.body["messages"][0]["content"]
