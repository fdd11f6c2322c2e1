import pytest

from .helpers import chatting, sh


@pytest.mark.parametrize(("ours", "theirs"), [(".", ".worktrees/w"), (".worktrees/w", ".")])
async def test_undo_keeps_what_was_committed_in_another_worktree(workspace, monkeypatch, ours, theirs):
    sh("git init -q . && echo .worktrees > .gitignore && git add . && git commit -qm first")
    sh("git worktree add -q .worktrees/w")
    theirs = workspace / theirs
    (theirs / "theirs.txt").write_text("work")
    monkeypatch.chdir(ours)
    async with chatting() as chat:
        # To a snapshot, this is what a commit by someone else during the command looks like.
        meanwhile = f"git -C {theirs} add theirs.txt; git -C {theirs} commit -qm theirs"
        await chat.turn(f"echo a > ours.txt; git add ours.txt; git commit -qm ours; {meanwhile}")
        await chat.say("/undo")
    assert sh("git log --format=%s; git status -s") == "first\n"
    assert sh(f"cd {theirs}; git log --format=%s; git status -s") == "theirs\nfirst\n"
