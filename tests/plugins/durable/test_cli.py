import json
from pathlib import Path

from agent_core.testing import call


def test_a_job_runs_in_the_background_and_is_approved(agent_cli, model_server):
    agent_cli.plugins = ["durable", "builtin_tools"]
    model_server.add(call("write", path="out.txt", content="hello"), "Written.")
    submitted = agent_cli("jobs", "submit", "Write it", "--id", "w")
    assert (submitted.stdout, "No worker is running" in submitted.stderr) == ("w\n", True)
    assert agent_cli("worker", "--until-idle").returncode == 0
    shown = agent_cli("jobs", "show", "w").stdout
    assert "+hello" in shown
    assert "agent jobs approve w [--deny]" in shown
    assert not Path("out.txt").exists()
    assert agent_cli("jobs", "approve", "w", "--background", "--wait").stdout == "w: done\nWritten.\n"
    assert Path("out.txt").read_text() == "hello"
    assert [job["status"] for job in json.loads(agent_cli("jobs", "list", "-o", "json").stdout)] == ["done"]
