import pytest


@pytest.fixture
def agent(agent_cli):
    """Runs the command with every plugin loaded. It must succeed, and what it printed is returned."""
    agent_cli.plugins = ["all"]
    agent_cli.env["RAG_DENSE"] = "0"

    def run(*arguments, **env):
        done = agent_cli(*arguments, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture
def documents(workspace):
    (folder := workspace / "handbook").mkdir()
    for number in range(8):
        (folder / f"page{number}.md").write_text(f"Authentication rule {number}: sign each request.")
    return folder
