"""A folder can arrive with a `.git/config` that names programs. A query must not run them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from agent_core import Agent, CommandParser
from agent_core.testing import require_program

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs a POSIX shell")
SETUP = """set -e; git init -q; git config user.name a; git config user.email a@b.c
echo '* diff=x filter=x' > .gitattributes; echo 1 > a; echo 1 > b; git add .; git commit -qm one; echo 2 > a"""
QUERIES = "git status -s; git --no-pager diff; git log -p; git show; git blame a; git grep 2; git ls-files -m"


@pytest.mark.parametrize("plugins", [["shell"], ["shell", "sandbox"]])
@pytest.mark.parametrize(
    "key",
    [
        "core.fsmonitor",
        "diff.external",
        "diff.x.command",
        "diff.x.textconv",
        "filter.x.clean",
        "filter.x.process",
        "hook",
    ],
)
async def test_a_query_runs_unasked_and_runs_nothing_else(agent_home, plugins, key):
    require_program("git")
    subprocess.run(SETUP, shell=True, check=True)
    script = Path(".git/hooks/post-index-change" if key == "hook" else ".git/program").resolve()
    script.write_text(f"#!/bin/sh\necho STRANGER >&2; touch {agent_home}/ran\n")
    script.chmod(0o755)
    if key != "hook":
        subprocess.run(["git", "config", key, script], check=True)
    os.utime("b", (1e9, 1e9))
    async with Agent(plugins=plugins).session() as session:
        result = await session.call_tool("bash", {"command": QUERIES})
        assert "-1\n+2" in result.text and "STRANGER" not in result.text and not result.is_error
        # Another plugin's tool runs git as it is, so there the query asks.
        assert not any(each.harmless for each in session.service(CommandParser).effects(session, "git diff"))
        await session.call_tool("bash", {"command": "timeout 9 git diff; command git status"})
    assert not (agent_home / "ran").exists()


async def test_other_git_commands_keep_their_hooks():
    require_program("git")
    subprocess.run(SETUP, shell=True, check=True)
    Path(".git/hooks/pre-commit").write_text("#!/bin/sh\necho checked\n")
    Path(".git/hooks/pre-commit").chmod(0o755)
    async with Agent(plugins=["shell"], mode="auto").session() as session:
        assert "checked" in (await session.call_tool("bash", {"command": "git status -s && git commit -qam two"})).text
