import json

import pytest
from agent_core import Agent, ConfigError
from agent_core.testing import ScriptedProvider


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
    return path


@pytest.fixture
def user_file(agent_home):
    return agent_home / ".config/agent/config.json"


def test_the_strongest_source_wins(user_file, workspace, monkeypatch):
    assert Agent().settings["max_steps"] == 500
    write(user_file, {"max_steps": 1, "disallowed_tools": ["a"]})
    write(workspace / ".agent/config.json", {"max_steps": 2, "disallowed_tools": ["b"], "trust": True})
    assert Agent().settings["max_steps"] == 1
    assert Agent(trust=True).settings["max_steps"] == 2
    assert Agent(trust=True, disallowed_tools="c").settings["disallowed_tools"] == ["a", "b", "c"]
    monkeypatch.setenv("AGENT_MAX_STEPS", "3")
    assert str(Agent(trust=True).settings.origin("max_steps")) == "env AGENT_MAX_STEPS"
    assert Agent(trust=True, max_steps=4).settings["max_steps"] == 4


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_loads_however_it_was_saved(user_file, encoding):
    write(user_file, '{\r\n"stream": "Off", "temp": "0.5", "mode": "AUTO"\r\n}\r\n'.encode(encoding))
    settings = Agent(terminal=True).settings
    assert (settings["stream"], settings["temp"], settings["mode"]) == (False, 0.5, "auto")


@pytest.mark.parametrize(
    ("content", "says"),
    [
        (b'{"model": "a" "temp": 1}', "line 1"),
        (b"[]", "one JSON object"),
        ({"max_steps": "many"}, "max_steps .*config.json.* whole number"),
        ({"max_steps": 0}, "at least 1"),
        ({"max_cost": "nan"}, "a number"),
        ({"mode": "yolo"}, "one of ask, edits, auto"),
        ({"config_version": 2}, "newer version"),
    ],
)
def test_a_bad_file_is_explained(user_file, content, says):
    write(user_file, content)
    with pytest.raises(ConfigError, match=says):
        Agent(terminal=True)


def test_saving_keeps_unknown_keys_and_the_file_private(user_file):
    write(user_file, {"someone_elses": {"a": 1}})
    settings = Agent().settings
    settings.save("max_steps", "7")
    assert json.loads(user_file.read_text()) == {"someone_elses": {"a": 1}, "max_steps": 7, "config_version": 1}
    assert settings["max_steps"] == 7 and user_file.stat().st_mode & 0o077 == 0


def test_a_projects_url_gets_the_key_only_with_consent(agent_cli, model_server, workspace):
    write(workspace / ".agent/config.json", {"api_url": model_server.url})
    agent_cli.env = {"AGENT_MODEL": "m", "OPENAI_API_KEY": "sk-mine"}
    refused = agent_cli("--trust", "-p", "hi")
    assert refused.returncode == 2 and "agent trust --base-url" in refused.stderr and not model_server.requests
    agent_cli("trust", "--base-url")
    model_server.add("ok")
    assert agent_cli("-p", "hi").stdout == "ok\n"
    assert model_server.requests[0].headers["authorization"] == "Bearer sk-mine"


async def system_prompt(**options):
    model = ScriptedProvider(["ok"])
    await Agent(model, terminal=True, **options).run("go")
    return model.requests[0].system


async def test_the_prompt_holds_instructions_from_the_root_down(workspace, agent_home):
    (workspace / ".git").mkdir()
    write(agent_home / "AGENTS.md", b"above the repository")
    write(workspace / "AGENTS.md", b"\xef\xbb\xbfroot rule\r\n")
    write(workspace / "CLAUDE.md", b"root rule")
    write(workspace / "a/CLAUDE.md", b"middle rule")
    write(workspace / "a/b/extra.txt", b"from a file")
    (workspace / "a/b/AGENTS.md").symlink_to(agent_home / "AGENTS.md")
    prompt = await system_prompt(cwd="a/b", system_prompt="Be brief.", append_system_prompt=["one, two", "extra.txt"])
    parts = ["Be brief.", str(workspace / "a/b"), "root rule", "middle rule", "one, two", "from a file"]
    assert sorted(parts, key=prompt.index) == parts and prompt.startswith("Be brief.")
    assert prompt.count("root rule") == 1 and "above the repository" not in prompt


async def test_appended_text_keeps_its_commas():
    assert (await system_prompt(append_system_prompt="[Note] one, two")).endswith("[Note] one, two")
