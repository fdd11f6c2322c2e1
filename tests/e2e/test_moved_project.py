import json

from agent_core.testing import call, require_program


def test_relinking_brings_memories_todos_and_snapshots(agent_cli, model_server, workspace):
    require_program("git")
    agent_cli.plugins = ["sessions", "memory", "todo", "checkpoints", "builtin_tools"]
    (workspace / "a.txt").write_text("before")
    changes = call("memory_add", memory="Likes tea"), call("todo", todos=[{"content": "ship"}])
    model_server.add([*changes, call("write", path="a.txt", content="after")], "done")
    session_id = json.loads(agent_cli("-a", "-p", "go", "-o", "json").stdout)["session_id"]
    moved = workspace.rename(workspace.with_name("moved"))

    assert "Moved 1" in agent_cli("sessions", "relink", session_id, cwd=moved).stdout
    assert "Likes tea" in agent_cli("-p", "/memory", cwd=moved).stdout
    assert "ship" in agent_cli("-p", "/todo", cwd=moved).stdout
    agent_cli("-c", "-p", "/undo", cwd=moved)
    assert (moved / "a.txt").read_text() == "before"
