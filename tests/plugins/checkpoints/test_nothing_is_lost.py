import asyncio
import os
import re
from pathlib import Path

import pytest
from agent_core import AgentError, Session, tool
from agent_core.testing import call

from .helpers import POEM, chatting, read, sh, state

WAITING = "echo ours > ours; touch ../started; while [ ! -e ../go ]; do sleep 0.01; done"


async def while_a_command_runs(chat, meanwhile, command=WAITING):
    run = asyncio.create_task(chat.turn(command))
    while not Path("../started").exists():
        assert not run.done(), run.result()
        await asyncio.sleep(0.01)
    await meanwhile
    Path("../go").touch()
    await run


async def test_what_changed_during_a_command_is_listed_and_confirmed(chat):
    await while_a_command_runs(chat, asyncio.to_thread(sh, "echo mine > saved"))
    with pytest.raises(AgentError, match="Nothing was undone"):
        await chat.say("/undo", False)
    assert "remove ours\n  remove saved" in chat.session.ui.questions[0]
    assert sorted(os.listdir()) == ["ours", "saved"] and len(chat.session.messages) == 4
    await chat.say("/undo --keep saved", True)
    assert os.listdir() == ["saved"]


async def test_with_nobody_to_ask_an_undo_says_how_to_keep_a_file_saved_meanwhile(chat):
    await while_a_command_runs(chat, asyncio.to_thread(sh, "echo mine > saved"))
    assert "/redo, then /undo --keep PATH" in await chat.say("/undo")
    await chat.say("/redo")
    await chat.say("/undo --keep saved")
    assert os.listdir() == ["saved"]


async def test_a_file_tools_change_is_reverted_without_a_question(chat):
    await chat.turn(call("write", path="deep/er/a", content="x"))
    await chat.say("/undo", False)
    assert not os.listdir() and not chat.session.ui.questions


@pytest.mark.parametrize("action", [call("write", path="theirs", content="x"), "echo x > theirs"])
@pytest.mark.parametrize("folder", [".", "inner"])
async def test_another_agents_writes_are_not_taken_for_ours(chat, workspace, action, folder):
    sh("mkdir inner && git init -q inner")
    async with chatting(cwd=workspace / folder) as other:
        await while_a_command_runs(chat, other.turn(action))
    assert "another agent" in await chat.say("/undo --force")
    assert Path(folder, "theirs").exists() and not Path("ours").exists()


async def test_two_agents_changes_to_one_file_are_told_apart(chat):
    Path("poem").write_text(POEM)
    async with chatting() as other:
        edit = [call("read", path="poem"), call("edit", path="poem", old_string="line 9\n", new_string="THEIRS\n")]
        command = f"sed -i 's/line 1$/A/' poem; {WAITING}; sed -i 's/line 18$/B/' poem"
        await while_a_command_runs(chat, other.turn(edit), command)
    await chat.say("/undo")
    assert read("poem") == POEM.replace("line 9\n", "THEIRS\n")


async def test_what_an_undo_replaced_comes_back_by_name_after_later_prompts(chat):
    await chat.turn("echo agent > a; echo agent > b")
    sh("echo user > a")
    name = re.search(r"/checkpoint restore (\S+)", await chat.say("/undo --force"))[1]
    await chat.turn("echo later > c")
    assert "replaced: " in await chat.say("/checkpoint list")
    await chat.say(f"/checkpoint restore {name}")
    assert (read("a"), read("b"), read("c"), len(chat.session.messages)) == ("user\n", "agent\n", "later\n", 4)


@pytest.mark.parametrize(
    ("commands", "copy"),
    [
        (["gzip big"], "big.gz"),
        (["cp x.log x.txt; rm x.log"], "x.txt"),
        (["cp x.log x.txt", "rm x.log"], "x.txt"),
        (["cat x.log > x.txt; : | tee $(echo x.log)"], "x.txt"),
        (["tar cf out.tar out; rm -r out"], "out.tar"),
    ],
)
async def test_nothing_is_removed_in_a_turn_that_lost_a_file(workspace, commands, copy):
    sh("printf '*.log\\nout\\n' > .gitignore; echo log > x.log; seq 9999 > big; mkdir out; echo 1 > out/a; echo a > a")
    async with chatting(checkpoint_max_file_mb=0.03) as chat:
        await chat.turn([call("bash", command=each) for each in ("echo b > a", *commands)])
        report = await chat.say("/undo --force")
    assert Path(copy).exists() and read("a") == "a\n"
    assert f"could not be restored:\n  {copy}\nCould not be restored:" in report


async def test_file_and_note_tools_are_undone_wherever_they_write(workspace):
    sh("""printf '*.cfg\\n.agent\\n' > .gitignore; echo old > a.cfg; seq 9999 > big; mkdir -p ../lib .agent/notes
        echo old > ../lib/b; echo 'By hand' > .agent/notes/one.md; echo 'Also' > .agent/notes/two.md""")
    before = state(), state("../lib")
    async with chatting(add_dirs=["../lib"], checkpoint_max_file_mb=0.01) as chat:
        calls = [call("read", path=path) for path in ("a.cfg", "big", "../lib/b")]
        calls += [call("write", path=path, content="new") for path in ("a.cfg", "big", "../lib/b", "../lib/c/d")]
        calls += [call("update_note", name="one", content="New"), call("delete_note", name="two")]
        await chat.turn(
            [*calls, call("create_note", name="three", content="3"), call("bash", command="touch ../lib/e")]
        )
        assert not any(message.is_error for message in chat.session.messages)
        assert "-By hand" in await chat.say("/diff")
        assert "Could not" not in await chat.say("/undo")
    assert (state(), state("../lib")) == before


async def test_a_secrets_file_that_a_tool_wrote_comes_back_but_is_never_shown(workspace):
    sh("echo COLOUR=mauve > .env")
    async with chatting(allow_permissions=["tool.write(.env)", "tool.read(.env)"]) as chat:
        await chat.turn([call("read", path=".env"), call("write", path=".env", content="")])
        assert "mauve" not in await chat.say("/diff")
        await chat.say("/undo")
    assert read(".env") == "COLOUR=mauve\n"


async def test_steering_belongs_to_its_run(workspace):
    @tool(read_only=True)
    def person_types(session: Session) -> None:
        """Steer."""
        session.steer("and this")

    async with chatting(tools=[person_types]) as chat:
        await chat.turn("touch first", "earlier")
        steer = call("person_types")
        chat.model.add(call("write", path="a", content="x"), steer, call("write", path="b", content="x"), steer, "ok")
        await chat.session.run("begin")
        assert "before: begin" in await chat.say("/undo")
        assert os.listdir() == ["first"] and len(chat.session.messages) == 4


async def test_a_file_that_is_rewritten_all_the_time_does_no_harm(chat):
    writer = await asyncio.create_subprocess_shell("while :; do seq 99999 > busy; done")
    try:
        for number in range(5):
            await chat.turn(f"echo {number} > a")
        await chat.say("/undo 4 --keep busy")
    finally:
        writer.kill()
        await writer.wait()
    assert read("a") == "0\n"


async def test_a_write_through_a_link_from_outside_is_noticed(chat):
    sh("echo old > a; ln a ../other-name")
    await chat.turn("touch b")
    await chat.turn("echo new >> $(echo ../other-name)")
    await chat.say("/undo")
    assert read("a") == "old\n"


# Git

HISTORY = """git init -q -b main . && echo 1 > a && git add a && git commit -qm one && git tag v1
    git checkout -qb side && echo s > s && git add s && git commit -qm side && git checkout -q main
    echo 2 > a && git stash -q -m first && echo 3 > a && git stash -q -m second && echo new > n && git add n"""


def git_state(folder="."):
    queries = "for-each-ref; stash list --format='%H %gs'; status -sb; log --all --format=%H; fsck --no-dangling"
    return [sh(f"git -C {folder} {query}") for query in queries.split("; ")]


@pytest.mark.parametrize(
    "command",
    [
        "git branch -D side; git stash clear; git tag -d v1",
        "git branch -D side; git stash clear; git reflog expire --expire=now --all; git gc -q --prune=now",
        "git stash drop 'stash@{1}'; git stash",
        "git checkout -b work; echo 9 > a; git commit -am work",
        "git commit --amend -m other; git reset --hard; git checkout --detach side",
        "git branch -m side side/ways; git pack-refs --all",
    ],
)
async def test_branches_stashes_and_staged_files_come_back(chat, command):
    sh(HISTORY)
    before = git_state()
    await chat.turn(command)
    after = git_state()
    assert "git: " in await chat.say("/undo")
    assert git_state() == before != after
    await chat.say("/redo")
    assert git_state() == after


async def test_the_users_later_commits_and_stashes_stay(chat):
    sh(HISTORY)
    await chat.turn("git stash clear; git commit -m agent")
    sh("echo mine > m; git add m; git commit -qm mine; echo 4 > a; git stash -q -m third")
    assert "overwrites):\n  git: branch main" in await chat.say("/undo")
    assert sh("git log --format=%s").split() == ["mine", "agent", "one"]
    assert re.findall(r"\w+$", sh("git stash list"), re.MULTILINE) == ["third", "second", "first"]


@pytest.mark.parametrize(
    (
        "layout",
        "command",
    ),
    [
        ("cp -r ../origin lib", "rm -rf lib"),
        ("cp -r ../origin lib; git -C lib gc -q", "rm -rf lib/.git"),
        ("cp -r ../origin lib", "mv lib moved"),
        ("git clone -q --separate-git-dir store ../origin lib", "rm -rf lib store"),
        (
            "git -C ../origin worktree add -q $PWD/lib side",
            "git -C lib worktree remove lib; git -C ../origin branch -D side",
        ),
        ("git init -q; git -c protocol.file.allow=always submodule -q add $PWD/../origin lib", "rm -rf lib .git"),
        ("git clone -q --bare ../origin lib.git; git -C lib.git worktree add -q ../lib", "rm -rf lib.git"),
    ],
)
async def test_a_repository_comes_back_with_its_history(chat, layout, command):
    sh(f"mkdir ../origin && cd ../origin && {HISTORY}")
    sh(layout)
    before = git_state("lib")
    await chat.turn(f"echo '{command}' | sh")
    await chat.say("/undo")
    assert git_state("lib") == before
    for line in ("/redo", "/undo", "/checkpoint restore undo-1", "/undo"):
        assert "conflict" not in await chat.say(line)
    assert git_state("lib") == before


async def test_history_comes_back_into_a_repository_that_was_started_afresh(chat):
    sh(HISTORY)
    before = git_state()
    commands = ("echo 'rm -rf .git' | sh", "git init -q -b fresh", "git add .; git commit -qm squashed")
    await chat.turn([call("bash", command=each) for each in commands])
    await chat.say("/undo")
    assert git_state() == before


async def test_a_repositorys_own_programs_never_run(chat):
    sh(HISTORY)
    sh("""printf '#!/bin/sh\\ntouch ../ran' > hook; chmod +x hook; cp hook .git/hooks/reference-transaction
        cp hook .git/hooks/post-index-change; git config core.fsmonitor $PWD/hook""")
    await chat.turn("echo 'rm .git/refs/heads/side .git/index' | sh")
    assert "branch side" in await chat.say("/undo")
    assert not list(Path("..").rglob("ran"))


async def test_a_project_inside_a_larger_repository_gets_its_branches_back(workspace):
    sh(f"{HISTORY}; mkdir -p app/.agent")
    before = git_state()
    async with chatting(cwd=workspace / "app") as chat:
        await chat.turn("git branch -D side; git stash clear")
        await chat.say("/undo")
    assert git_state() == before
