from pathlib import Path

import pytest
from agent_core import Agent


@pytest.fixture(autouse=True)
def files(agent_workspace):
    contents = {
        ".gitignore": "build/\ngenerated.py\n",
        "src/a.py": "import os\r\nneedle = 1\r\n",
        "src/deep/b.ts": "// Needle\n",
        ".github/ci.yml": "needle: yes\n",
        "build/c.py": "needle\n",
        "generated.py": "needle\n",
        ".git/config": "needle\n",
        ".env": "needle=secret\n",
        "blob": "needle\0",
    }
    for name, text in contents.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(text.encode())


async def test_grep_honours_gitignore_and_sees_hidden_files(use):
    assert (await use("grep", pattern="needle")).text == ".github/ci.yml:1:needle: yes\nsrc/a.py:2:needle = 1"
    assert (await use("grep", pattern="needle", glob="*.py")).text == "src/a.py:2:needle = 1"
    assert (await use("grep", pattern="(?i)needle", path="src/deep")).text == "src/deep/b.ts:1:// Needle"
    assert (await use("grep", pattern="1$", path="src/a.py")).text == "src/a.py:2:needle = 1"
    assert (await use("grep", pattern="needle", path="build")).text == "build/c.py:1:needle"


async def test_find(use):
    assert (await use("find", glob="*.py")).text == "src/a.py"
    assert (await use("find", glob="src/**/*.{py,ts}")).text == "src/a.py\nsrc/deep/b.ts"
    assert (await use("find", glob="**", path="src/deep")).text == "src/deep/b.ts"
    assert (await use("find", glob="*.rs")).text == "No files found."


async def test_bad_input_is_explained(use):
    assert "Escape" in (await use("grep", pattern="f(")).text
    assert "no file or folder" in (await use("grep", pattern="x", path="nope")).text
    assert "unclosed" in (await use("find", glob="*.{a")).text
    assert (await use("grep", pattern="--files")).text == "No matches found."


async def test_hits_and_lines_are_bounded(use):
    Path("many").write_text("hit" + "x" * 1_000_000 + "\n" + "hit\n" * 200_000)
    lines = (await use("grep", pattern="^hit")).text.splitlines()
    assert len(lines) == 1001 and lines[0].endswith("[line cut]") and "Stopped at 1000" in lines[-1]


async def test_one_policy_for_every_tool():
    Path("server.pem").write_text("needle\n")
    agent = Agent(plugins=["builtin_tools"], mode="auto", disallowed_tools=["read(*.pem)", "read(src)"])
    async with agent.session() as session:
        assert (await session.call_tool("grep", {"pattern": "needle"})).text == ".github/ci.yml:1:needle: yes"
        assert (await session.call_tool("find", {"glob": "*.pem"})).text == "No files found."
        edit = {"path": "server.pem", "old_string": "needl e", "new_string": ""}
        for name, arguments in (("grep", {"pattern": ".", "path": ".env"}), ("edit", edit)):
            assert (await session.call_tool(name, arguments)).outcome == "refused"


async def test_an_approved_search_outside_the_workspace_shows_its_hits(agent_home):
    (agent_home / "other").mkdir()
    (agent_home / "other/x").write_text("needle\n")
    (agent_home / "other/.env").write_text("needle\n")
    async with Agent(plugins=["builtin_tools"], approver=lambda request: True).session() as session:
        result = await session.call_tool("grep", {"pattern": "needle", "path": "../other"})
    assert result.text == f"{agent_home.as_posix()}/other/x:1:needle"


async def test_an_approved_secrets_file_can_be_searched():
    async with Agent(plugins=["builtin_tools"], approver=lambda request: True).session() as session:
        assert (await session.call_tool("grep", {"pattern": "needle", "path": ".env"})).text == ".env:1:needle=secret"


async def test_a_gitignore_above_the_repository_does_not_count(use):
    Path("../.gitignore").write_text("*\n")
    assert (await use("find", glob="*.py")).text == "src/a.py"


async def test_absolute_and_excluding_globs(use):
    assert (await use("find", glob=f"{Path.cwd().as_posix()}/src/*.py")).text == "src/a.py"
    assert (await use("find", glob="!*.py", path="src")).text == "src/deep/b.ts"


async def test_a_folder_or_a_list_as_the_glob(use):
    for glob in ("src/", "*.py, *.ts"):
        assert (await use("find", glob=glob)).text == "src/a.py\nsrc/deep/b.ts"
