from agent_core.testing import call


def test_todos_notes_and_instructions_carry_over(agent, model_server, workspace):
    (workspace / "AGENTS.md").write_text("Always handle errors.")
    note = call("create_note", name="api_authentication", content="JWT with RS256")
    model_server.add([call("todo", todos=[{"content": "Write docs", "status": "in-progress"}]), note], "Saved.", "Hi.")
    agent("Plan and remember")
    assert "Write docs" in agent("-p", "/todo")
    assert "api_authentication" in agent("-p", "/notes list")
    assert "JWT with RS256" in agent("-p", "/notes view api_authentication")
    agent("A new conversation")
    system = model_server.requests[-1].body["messages"][0]["content"]
    assert "JWT with RS256" in system and "Always handle errors." in system
