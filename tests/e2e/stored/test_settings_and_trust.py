"""What a person chose in 2fbd3cc still holds."""

from contextlib import closing
from pathlib import Path

import pytest
from agent_core.testing import call

from tests.core.repl.helpers import UP, Terminal
from tests.e2e.helpers import KEY, last_text
from tests.e2e.stored.programs import PROJECT_URL


def test_settings_take_effect(agent, model_server):
    Path("site.pem").write_text("A certificate.")
    model_server.add(call("read", path="site.pem"), last_text)
    assert "read(*.pem)" in agent("builtin_tools", "-p", "Read it")
    assert model_server.requests[0].body["temperature"] == 0.25


@pytest.mark.parametrize(
    ("name", "prompt", "temperature"), [("poet", "Speak in verse.", 0.9), ("critic", "Find the faults.", 0.25)]
)
def test_agent_files_are_used(agent, model_server, name, prompt, temperature):
    model_server.add("Done.")
    agent("subagents", "--trust", "--agent", name, "-p", "Go")
    body = model_server.requests[0].body
    assert prompt in body["messages"][0]["content"] and body["temperature"] == temperature


def test_a_project_is_still_trusted_with_its_mode_grant_and_consent(agent, agent_cli, agent_home, model_server):
    project = agent_home / "trusted"
    del agent_cli.env["OPENAI_BASE_URL"]
    proxy = model_server.url.removesuffix("/v1")
    env = {"OPENAI_BASE_URL": "", "OPENAI_API_KEY": KEY, "http_proxy": proxy, "HTTP_PROXY": proxy}
    env["AGENT_MCP_DISABLED"] = "tracker,plain"
    calls = [call("bash", command="mkdir granted"), call("bash", command="touch other")]
    model_server.add([*calls, call("write", path="edited.txt", content="x")], "Done.")
    agent("shell builtin_tools hooks mcp", "-p", "Go", cwd=project, env=env)
    request = model_server.requests[0]
    assert (request.path, request.headers["authorization"]) == (f"{PROJECT_URL}/chat/completions", f"Bearer {KEY}")
    assert {path.name for path in project.glob("[!.]*")} == {"hook.log", "granted", "edited.txt"}
    assert "files" in agent("mcp", "mcp", "list", cwd=project)
    assert PROJECT_URL in agent("", "config", "get", "api_url", cwd=project, env=env), "whichever plugins are loaded"


@pytest.mark.parametrize("name", [".mcp.json", ".agent/hooks/note.sh", ".agent/config.json"])
def test_that_trust_ends_when_a_file_changes(agent_cli, agent_home, model_server, name):
    project = agent_home / "trusted"
    (project / name).write_text((project / name).read_text() + "\n")
    agent_cli.plugins = ["hooks", "mcp"]
    model_server.add("Done.")
    done = agent_cli("-p", "Go", cwd=project, env={"AGENT_MCP_DISABLED": "tracker,plain"})
    assert (done.returncode, (project / "hook.log").exists()) == (0, False)
    assert "changed" in done.stderr


def test_typed_prompts_come_back(agent_cli):
    with closing(Terminal([*agent_cli.argv, "--trust"], agent_cli.environment({"TERM": "xterm-256color"}))) as terminal:
        terminal.idle()
        for line in ("/quit", "/agent studio a poet"):
            terminal.send(UP)
            terminal.until(lambda line=line: line in terminal.draft, line)


def test_an_installed_plugin_is_remembered_with_its_source(agent_cli, agent_home):
    agent_cli.plugins = ["manage"]
    assert f"agent-shout came from {agent_home / 'shout'}" in agent_cli("plugins", "restore").stderr


def test_an_mcp_sign_in_still_holds(agent, model_server, tracker):
    model_server.add(call("mcp__tracker__count"), last_text)
    assert agent("mcp", "-a", "-p", "Count them", env={"AGENT_MCP_DISABLED": "plain"}) == "3 open tickets\n"
    assert set(tracker.posted) == {"/mcp"}
