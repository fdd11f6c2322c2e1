"""`/review`: from what was typed to a set of changes, and from those to a prompt."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple

from agent_core import ConfigError, Effect, Json, Session, first_word, in_thread, suggestion

from .diffs import LARGEST_DIFF, REVIEW_CRITERIA, list_files, show_changes
from .repository import Repository

_DIFF = ("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--submodule=short", "--ignore-submodules=dirty")
_STATUSES = {"A": "added", "D": "removed"}
_MAIN_BRANCHES = ("origin/HEAD", "main", "master")
_MOST_NEW_FILES = 500


class Subject(NamedTuple):
    title: str
    old: str
    new: str = ""  # a commit, or else the working folder


async def branches(session: Session) -> list[str]:
    listed = await Repository(session.agent, session.cwd).ask("branch", "--all", "--format=%(refname:short)")
    return ["HEAD", *listed.split()]


async def review_prompt(session: Session, args: str) -> str | None:
    """None if there is nothing to review."""
    repository = await Repository.around(session.agent, session.cwd, "/review")
    word, rest = first_word(args)
    named = await _named(repository, word) if word else None
    subject = named or Subject("the uncommitted changes", await repository.commit("HEAD") or await _nothing(repository))
    paths, wishes = _split_paths(session, rest if named else args)
    if word and not (named or paths or rest):
        hint = suggestion(word, await branches(session))
        raise ConfigError(f"There is no branch, commit or file called {word}.{hint}")
    files, withheld = await _changes(session, repository, subject, paths)
    if withheld:
        session.ui.print(f"Left out, as secret or denied: {list_files(withheld)}", "warning")
    if not files:
        session.ui.print(f"There is nothing to review in {subject.title}. /review also takes a branch or a commit.")
        return None
    changes, left_out = await show_changes(session, files)
    if left_out:
        session.ui.print(f"Too large to be reviewed as a diff: {list_files(left_out)}", "warning")
    where = f"Paths are relative to {repository.folder}. Read more of the code where you need to, and change nothing."
    if subject.new:
        where += f" The working folder may differ from the reviewed commit, {subject.new[:12]}."
    return session.mask(f"Review {subject.title}. {wishes}".strip() + f"\n\n{where}\n{REVIEW_CRITERIA}\n\n{changes}")


def _split_paths(session: Session, text: str) -> tuple[list[str], str]:
    """The leading words that name files or folders, and the rest."""
    paths = []
    while (word := first_word(text)[0].removeprefix("@")) and os.path.exists(session.resolve(word)):
        paths.append(str(session.resolve(word)))
        text = first_word(text)[1]
    return paths, text


async def _nothing(repository: Repository) -> str:
    """The empty tree, which stands before a first commit."""
    return await repository.git("hash-object", "-t", "tree", os.devnull)


async def _named(repository: Repository, word: str) -> Subject | None:
    if ends := re.fullmatch(r"(.+?)\.{2,3}([^./].*)?", word):
        old, new = await repository.commit(ends[1]), await repository.commit(ends[2] or "HEAD")
        return Subject(f"the commits {word}", await _fork(repository, old, new), new) if old and new else None
    if not (commit := await repository.commit(word)):
        return None
    name = await repository.ask("rev-parse", "--symbolic-full-name", word)
    if word in ("HEAD", "@") or not name.startswith(("refs/heads/", "refs/remotes/")):
        parent = await repository.commit(f"{commit}^") or await _nothing(repository)
        return Subject(f"the commit {await repository.git('show', '-s', '--format=%h (%s)', commit)}", parent, commit)
    # A branch with work of its own is the subject. The main branch, or one that we build on, is what to compare with.
    head = await repository.commit("HEAD")
    mains = [each for each in _MAIN_BRANCHES if await repository.commit(each)]
    is_main = name in [await repository.ask("rev-parse", "--symbolic-full-name", each) for each in mains]
    is_current = name == await repository.ask("symbolic-ref", "--quiet", "HEAD")
    fork = await _fork(repository, commit, head)
    if is_main or (fork == commit and not (is_current and mains)):
        return Subject(f"the changes since {word}, committed or not", fork)
    if mains:
        fork = await _fork(repository, mains[0], commit)
    return Subject(f"the branch {word}", fork, "" if is_current else commit)


async def _fork(repository: Repository, one: str, other: str) -> str:
    return await repository.ask("merge-base", one, other) or await _nothing(repository)


async def _changes(
    session: Session, repository: Repository, subject: Subject, paths: list[str]
) -> tuple[list[Json], list[str]]:
    """The changed files that the model may read, and the names of the others."""

    def may_read(name: str) -> bool:
        effect = Effect("read", str(repository.folder / name))
        return session.rights.judge(effect, readable=[str(repository.folder)]).action == "run"

    compared = ("--no-renames", *filter(None, (subject.old, subject.new)), "--", *paths)
    listed = (await repository.git(*_DIFF, "--name-status", "-z", *compared)).split("\0")
    statuses = dict(zip(listed[1::2], listed[::2], strict=False))
    new_names = []
    if not subject.new:
        untracked = await repository.git("ls-files", "--others", "--exclude-standard", "-z", "--", *paths)
        new_names = [name for name in untracked.split("\0") if name]
    withheld = await in_thread(lambda: [name for name in (*statuses, *new_names) if not may_read(name)])
    patches = _by_name(await repository.git(*_DIFF, "--src-prefix=a/", "--dst-prefix=b/", *compared))
    files: list[Json] = [
        {"filename": name, "status": _STATUSES.get(status, "modified"), "patch": patches.get(name, "")}
        for name, status in statuses.items()
        if name not in withheld
    ]
    for count, name in enumerate(each for each in new_names if each not in withheld):
        content = _as_added(repository.folder / name) if count < _MOST_NEW_FILES else {"changes": 1}
        files.append({"filename": name, "status": "added", **content})
    return files, withheld


def _by_name(diff: str) -> dict[str, str]:
    """Each file's hunks. No line of a hunk can begin as a header does."""
    patches: dict[str, str] = {}
    for section in f"\n{diff}".split("\ndiff --git ")[1:]:
        header, found, hunks = section.partition("\n@@ ")
        if found and (name := re.search(r"^(?:--- a|\+\+\+ b)/(.+?)\t?$", header, re.MULTILINE)):
            patches[name[1]] = f"@@ {hunks}"
    return patches


def _as_added(path: Path) -> Json:
    if path.is_symlink() or not path.is_file():
        return {}
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_DIFF + 1)
    except OSError:
        return {}
    if b"\0" in content:
        return {}
    lines = content.decode("utf-8-sig", errors="replace").removesuffix("\n").split("\n")
    return {"patch": "\n".join((f"@@ -0,0 +1,{len(lines)} @@", *(f"+{line}" for line in lines)))}
