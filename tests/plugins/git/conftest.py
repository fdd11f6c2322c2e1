import subprocess

import pytest
from agent_core.testing import require_program


@pytest.fixture
def git(agent_workspace, agent_cli):
    """Runs git in a project that has one commit on main."""
    require_program("git")
    agent_cli.plugins = ["git", "builtin_tools", "subagents", "prompt_templates"]

    def git(*arguments):
        author = ["-c", "user.name=t", "-c", "user.email=t@example.com"]
        return subprocess.run(["git", *author, *arguments], check=True, capture_output=True, text=True).stdout

    (agent_workspace / "cart.py").write_text("first = 1\n")
    git("init", "-b", "main")
    git("add", ".")
    git("commit", "-m", "Start")
    return git
