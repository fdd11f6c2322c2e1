"""A plugin from outside the workspace adds a protocol, a trusted file and a runner."""

import shutil
from pathlib import Path

import pytest
from agent_core import Agent
from agent_core.testing import Reply


@pytest.fixture
def plugin(agent_home, workspace):
    (workspace / ".agent").mkdir()
    (workspace / ".agent/interview.txt").write_text("Who?\nWhen?\n")
    return shutil.copytree(Path(__file__).parents[2] / "examples/plugins/interview", agent_home / "elsewhere")


async def test_its_runner_pauses_in_one_process_and_goes_on_in_another(plugin, agent_cli, model_server):
    agent_cli.plugins = ["sessions"]
    assert "Run `agent trust`" in agent_cli("--plugin", plugin, "--interview", "-p", "Launch").stderr
    agent_cli("--plugin", plugin, "trust")
    begun = agent_cli("--plugin", plugin, "--interview", "-p", "Launch", "-o", "json")
    assert "needs an answer: Who?" in begun.stderr

    model_server.add(Reply(body=b"Ada launches in May."))
    options = {"interview": True, "protocol": "lines", "api_url": model_server.url, "plugin_paths": [plugin]}
    session_id = begun.stdout.split('"session_id":"')[1].split('"')[0]
    for answer in ("Ada", "May"):
        async with Agent("writer", plugins=["sessions"], **options) as agent, agent.session(session_id) as session:
            result = await session.resume({session.pending[0].call_id: answer})
    assert result.text == "Ada launches in May."
    assert model_server.requests[0].path == "/v1/lines"
    assert model_server.requests[0].body["lines"][1] == "Subject: Launch\nWho? Ada\nWhen? May"


def test_a_change_to_its_file_ends_the_trust_for_every_agent(plugin, agent_cli, workspace):
    (workspace / ".agent/config.json").write_text('{"max_steps": 700}')
    agent_cli("--plugin", plugin, "trust")
    assert Agent().settings["max_steps"] == 700
    (workspace / ".agent/interview.txt").write_text("Your password?\n")
    assert Agent().settings["max_steps"] == 500
    said = agent_cli("--plugin", plugin, "--interview", "-p", "Launch").stderr
    assert ".agent/interview.txt" in said and "has changed since it was trusted" in said


def test_trust_given_before_the_plugin_came_does_not_cover_its_file(plugin, agent_cli, workspace):
    (workspace / ".agent/config.json").write_text('{"max_steps": 700}')
    agent_cli("trust")
    settings = Agent(plugin_paths=[plugin]).settings
    assert (settings.trust.state, settings["max_steps"]) == ("changed", 500)


@pytest.mark.parametrize("words", [["trust"], ["-p", "/trust on"]])
def test_trusting_once_covers_the_file_that_a_projects_own_plugin_names(words, agent_cli, workspace):
    (workspace / ".agent/plugins").mkdir(parents=True)
    (workspace / ".agent/plugins/deploy.py").write_text(
        "from agent_core import TrustedFile, hookimpl\n"
        "@hookimpl\n"
        "def register_policy(): return [TrustedFile('deploy.json')]\n"
    )
    (workspace / "deploy.json").write_text("{}")
    agent_cli.plugins = ["all"]
    agent_cli(*words)
    assert Agent(plugins="deploy").settings.trust.state == "trusted"
    (workspace / "deploy.json").write_text("[]")
    assert Agent().settings.trust.state == "changed"
