"""The model's questions, and the offer that ends plan mode, at a real terminal."""

from agent_core.testing import call


def test_the_model_asks_with_options(start, agent_cli, model_server, workspace):
    (workspace / "AGENTS.md").write_text("Be kind.")
    agent_cli.plugins = ["builtin_tools"]
    model_server.add(call("ask_user", question="Which store?", options=["SQLite", "PostgreSQL"]), "Noted.")
    terminal = start()
    terminal.expect("Instructions: AGENTS.md")
    terminal.enter("Pick a store")
    terminal.expect("> SQLite")
    terminal.send("post")
    terminal.expect("> PostgreSQL")
    terminal.send("\r")
    terminal.expect("Noted.")
    assert model_server.requests[1].body["messages"][-1]["content"] == "The user answered: PostgreSQL"


def test_a_remark_on_a_plan_is_no_yes(start, agent_cli, model_server, workspace):
    agent_cli.plugins = ["builtin_tools"]
    model_server.add("Plan one.", "Plan two.", call("write", path="a.txt", content="x"), "Carried out.")
    terminal = start("-a")
    terminal.enter("/plan a file")
    terminal.expect("Carry out this plan?")
    terminal.enter("yes, but make it shorter")
    terminal.expect("Plan two.")
    terminal.expect("Carry out this plan?")
    assert "no longer apply" not in str(model_server.requests[1].body)
    terminal.send("y\r")
    terminal.expect("Carried out.")
    assert (workspace / "a.txt").exists()
