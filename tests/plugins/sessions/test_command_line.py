import json
import stat

import pytest
from agent_core import cache_dir, config_dir, data_dir
from agent_core.testing import call


@pytest.fixture
def agent(agent_cli, model_server):
    agent_cli.plugins = ["sessions"]
    model_server.add(*[f"answer {number}" for number in range(1, 9)])
    return agent_cli


def start(agent, prompt, *flags, **options):
    return json.loads(agent("-p", prompt, "-o", "json", *flags, **options).stdout)["session_id"]


def said(request):
    return [message["content"] for message in request.body["messages"][1:]]


def test_continue_takes_this_projects_latest_and_resume_takes_any(agent, model_server, workspace):
    (other := workspace.parent / "other").mkdir()
    first = start(agent, "first here")
    start(agent, "second here")
    start(agent, "elsewhere", cwd=other)
    assert agent("-c", "-p", "go on").stdout == "answer 4\n"
    assert said(model_server.requests[-1]) == ["second here", "answer 2", "go on"]
    assert start(agent, "again", "-r", first[:8]) == first
    assert said(model_server.requests[-1]) == ["first here", "answer 1", "again"]

    _, newest, older = agent("-l").stdout.splitlines()
    assert newest.startswith(first) and "first here" in newest and "second here" in older
    assert str(other) in agent("sessions", "list", "--all").stdout
    assert str(other) in agent("sessions", "search", "elsewhere").stdout
    assert json.loads(agent("-l", "-o", "json").stdout.splitlines()[0])["session_id"] == first
    for path in (data_dir(), *data_dir().iterdir()):
        assert not stat.S_IMODE(path.stat().st_mode) & 0o077


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["-c"], "no conversation to continue"),
        (["-r", "nope"], "no conversation 'nope'"),
        (["-c", "--no-session"], "switched off"),
    ],
)
def test_a_conversation_that_cannot_be_found_is_an_error(agent, model_server, flags, message):
    result = agent("-p", "hi", *flags)
    assert (result.returncode, model_server.requests) == (2, [])
    assert message in result.stderr


def test_no_session_saves_nothing(agent):
    assert agent("--no-session", "-p", "hi").stdout == "answer 1\n"
    assert not data_dir().exists()


def test_long_output_goes_with_its_conversation(agent_cli, model_server):
    agent_cli.plugins = ["sessions", "shell"]
    model_server.add(*[call("bash", command="seq 50000"), "Done."] * 2)
    agent_cli("--no-session", "-a", "-p", "Count")
    assert not list(cache_dir().glob("spill/*"))
    kept = start(agent_cli, "Count", "-a")
    assert list(cache_dir().glob("spill/*/*"))
    agent_cli("sessions", "rm", kept)
    assert not list(cache_dir().glob("spill/*"))


def test_the_model_is_restored_unless_another_is_asked_for(agent, model_server):
    agent("-m", "big", "-p", "one")
    agent("-c", "-p", "two")
    agent("-c", "-m", "small", "-p", "three")
    agent("-c", "-p", "four", env={"AGENT_MODEL": "chosen-now"})
    assert [request.body["model"] for request in model_server.requests] == ["big", "big", "small", "chosen-now"]


def test_a_moved_project_is_found_and_relinked(agent, model_server, workspace):
    (old := workspace.parent / "old").mkdir()
    first, second = start(agent, "one", cwd=old), start(agent, "two", cwd=old)
    new = old.rename(workspace.parent / "new")
    result = agent("-r", first, "-p", "still there?", cwd=new)
    assert said(model_server.requests[-1]) == ["one", "answer 1", "still there?"]
    assert "no longer exists" in result.stderr and f"agent sessions relink {first}" in result.stderr
    assert "Moved 2" in agent("sessions", "relink", first, cwd=new).stdout
    assert second in agent("-l", cwd=new).stdout


def test_export_delete_and_import(agent, model_server):
    session_id = start(agent, "keep me")
    assert "## User\n\nkeep me" in agent("sessions", "export", session_id).stdout
    assert agent("sessions", "export", session_id, "out.jsonl").returncode == 0
    assert "--force" in agent("sessions", "export", session_id, "out.jsonl").stderr
    agent("sessions", "rm", "keep me")
    assert agent("-l").stdout == ""
    assert agent("sessions", "import", "out.jsonl").stdout.strip() == session_id
    agent("-c", "-p", "back")
    assert said(model_server.requests[-1]) == ["keep me", "answer 1", "back"]


def test_a_key_for_the_conversations_model_does_not_go_to_the_default_one(agent, model_server):
    env = {"AGENT_MODEL": "", "GROQ_BASE_URL": model_server.url, "OPENAI_BASE_URL": ""}
    agent("-m", "groq/big", "-k", "for-groq", "-p", "one", env=env, check=True)
    config_dir().mkdir(parents=True, exist_ok=True)
    (config_dir() / "config.json").write_text('{"model": "xai/default"}')
    result = agent(
        "-c", "-k", "for-groq", "-p", "two", env=env | {"GROQ_BASE_URL": "", "XAI_BASE_URL": model_server.url}
    )
    assert (result.returncode, len(model_server.requests)) == (2, 1) and "-m groq/big" in result.stderr
