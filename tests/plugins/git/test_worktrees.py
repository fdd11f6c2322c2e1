import shutil
from pathlib import Path

import pytest
from agent_core import Agent, ConfigError
from agent_core.testing import ScriptedProvider, call
from agent_plugin_git import Worktree


def test_work_stays_in_the_worktree_under_the_projects_uncommitted_rules(git, agent_cli, model_server):
    Path(".git/info/exclude").write_text(".agent\n")
    Path(".agent").mkdir()
    Path(".agent/config.json").write_text('{"disallowed_tools": ["write(*.lock)"]}')
    model_server.add([call("write", path="new.py", content="x"), call("write", path="a.lock", content="x")], "Done.")
    result = agent_cli("--worktree", "fix", "-a", "-p", "go")
    assert result.stdout == "Done.\n" and ".worktrees/fix, on the branch agent/fix" in result.stderr.splitlines()[-2]
    assert {path.name for path in Path(".worktrees/fix").iterdir()} == {".git", "cart.py", "new.py"}
    assert git("status", "--porcelain") == ""


def test_an_unchanged_worktree_leaves_no_trace_and_a_sub_command_is_refused(git, agent_cli, model_server):
    model_server.add("Done.")
    assert "has been removed" in agent_cli("--worktree", "look", "-p", "go").stderr
    assert not Path(".worktrees").exists() and git("branch") == "* main\n"
    refused = agent_cli("--worktree", "look", "tool", "run", "read", "--input", "cart.py")
    assert refused.returncode == 2 and "--worktree is for" in refused.stderr


@pytest.mark.parametrize("work", ["commit", "ignored", "shared"])
async def test_a_worktree_with_work_or_another_user_is_kept(git, work):
    Path(".git/info/exclude").write_text("*.log\n")
    worktree = await Worktree.enter(Agent(), "w")
    if work == "commit":
        git("-C", ".worktrees/w", "commit", "--allow-empty", "-m", "Work")
    elif work == "ignored":
        (worktree.folder / "results.log").write_text("hours of work")
    else:
        await Worktree.enter(Agent(), "w")
    assert not await worktree.leave()
    again = await Worktree.enter(Agent(), "w")
    assert not await again.leave() and again.folder.is_dir()


async def test_a_worktree_that_was_deleted_by_hand_comes_back(git):
    shutil.rmtree((await Worktree.enter(Agent(), "w")).folder)
    assert ((await Worktree.enter(Agent(), "w")).folder / "cart.py").exists()


@pytest.mark.parametrize("name", ["../out", "-b", "a b", "a/b", "a..b", "."])
async def test_bad_names(git, name):
    with pytest.raises(ConfigError, match="cannot name a worktree"):
        await Worktree.enter(Agent(), name)


async def test_a_sub_agent_works_in_its_own_worktree_within_its_parents_rights(git):
    writes = [call("write", path="new.py", content="x"), call("write", path="locked/a", content="x")]
    model = ScriptedProvider([call("task", prompt="Write", isolation="worktree"), writes, "Written.", "Done."])
    async with Agent(model, plugins=["subagents", "builtin_tools"], mode="edits").session() as session:
        session.restrict("write(locked/*)")
        await session.run("go")
    (folder,) = Path(".worktrees").glob("task-*")
    assert {path.name for path in folder.iterdir()} == {".git", "cart.py", "new.py"} and not Path("new.py").exists()
    assert f"Its work is in {folder}" in model.requests[-1].messages[-1].text


async def test_undo_leaves_the_work_of_other_agents_alone(git):
    theirs = (await Worktree.enter(Agent(), "w")).folder / "theirs"
    model = ScriptedProvider([call("bash", command=f"touch ours {theirs}"), "Done."])
    agent = Agent(model, plugins=["shell", "checkpoints"], approver=lambda request: True)
    async with agent.session() as session:
        await session.run("go")
        await session.submit("/undo --force")
    assert theirs.exists() and not Path("ours").exists()


async def test_an_agent_file_can_ask_for_a_worktree(git):
    Path(".agent/agents").mkdir(parents=True)
    Path(".agent/agents/loner.md").write_text("---\ndescription: Works alone.\nisolation: worktree\n---\nWork.")
    model = ScriptedProvider([call("task", prompt="Look", agent="loner"), "Seen.", "Done."])
    await Agent(model, plugins=["subagents"]).run("go")
    assert "its worktree was removed" in model.requests[-1].messages[-1].text and not Path(".worktrees").exists()
