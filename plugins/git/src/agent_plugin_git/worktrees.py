"""A checkout of one's own, on a branch of its own, so that several agents can share a repository."""

from __future__ import annotations

import contextlib
import os
import re
from pathlib import Path
from typing import Any

from agent_core import Agent, AgentError, ConfigError, Session, core_settings, new_id

from .repository import Repository

FOLDER = ".worktrees"
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache"}
_IN_USE = "agent-in-use-"  # begins the name of one file for each user of a worktree, in git's folder for it


class Worktree:
    """A git worktree in `.worktrees/NAME`, on the branch `agent/NAME`. `enter` gives one, and `leave` must follow.

    Attributes:
        name: Its name.
        folder: Its top folder.
        branch: The branch that it began on.
    """

    def __init__(self, name: str, folder: Path, repository: Repository, start: Path) -> None:
        self.name, self.folder, self.branch = name, folder, f"agent/{name}"
        self._repository, self._start = repository, start
        self._mark: Path | None = None
        self._base = ""  # the commit, if the branch was made just now

    @classmethod
    async def enter(cls, agent: Agent, name: str, *, under: Path | None = None) -> Worktree:
        """Open the worktree of that name, or make it from the current commit. Uncommitted changes are not copied.

        Args:
            agent: One that works in the repository.
            name: Letters, digits, dots, hyphens and underscores.
            under: The folder that holds `.worktrees`; by default the top of the main checkout.

        Raises:
            ConfigError: The name does not fit, or there is no repository with a commit.
            AgentError: git failed.
        """
        if not re.fullmatch(r"\w+([.-]+\w+)*", name) or ".." in name or len(name) > 80:
            raise ConfigError(f"{name!r} cannot name a worktree. Use letters, digits and hyphens, as in fix-login.")
        repository = await Repository.around(agent, agent.cwd, "A worktree")
        if not (head := await repository.commit("HEAD")):
            raise ConfigError("A worktree starts from a commit, and this repository has none. Commit first.")
        listed = (await repository.git("worktree", "list", "--porcelain")).splitlines()
        known = [Path(line.removeprefix("worktree ")) for line in listed if line.startswith("worktree ")]
        folder = (under or known[0]) / FOLDER / name
        if folder.parent.is_symlink():
            raise ConfigError(f"{folder.parent} is a link, so no worktree is made there. Remove it.")
        worktree = cls(name, folder, repository, agent.cwd.relative_to(repository.folder))
        if folder not in known or not folder.is_dir():
            await worktree._create(head, was_deleted=folder in known)
        own = await repository.git("-C", str(folder), "rev-parse", "--absolute-git-dir")
        worktree._mark = Path(own, f"{_IN_USE}{os.getpid()}-{new_id()}")
        worktree._mark.touch()
        return worktree

    async def _create(self, head: str, *, was_deleted: bool) -> None:
        git, folder = self._repository.git, str(self.folder)
        self.folder.parent.mkdir(exist_ok=True)
        with contextlib.suppress(FileExistsError), (self.folder.parent / ".gitignore").open("x") as ignoring:
            ignoring.write("*\n")
        if was_deleted:
            await git("worktree", "remove", folder)
        if await self._repository.commit(f"refs/heads/{self.branch}"):
            await git("worktree", "add", "--quiet", folder, self.branch)
        else:
            await git("worktree", "add", "--quiet", "--no-track", "-b", self.branch, folder, head)
            self._base = head

    def agent_for(self, owner: Agent | Session, **changes: Any) -> Agent:
        """An agent like the owner's that works here, with the same mode, grants and restrictions.

        It trusts this checkout only if the owner trusts its own, and both declare the same code and settings.

        Args:
            owner: The agent or session that it takes after.
            **changes: As for `Agent.derive`.
        """
        agent, settings = owner.agent if isinstance(owner, Session) else owner, owner.settings
        # The project's settings file may not be committed, and what it forbids must hold all the same.
        carried: dict[str, Any] = {
            name: settings[name]
            for name, setting in settings.declared.items()
            if setting.restricts and settings.origin(name).kind in ("project", "folder", "session")
        }
        grants = [*settings[core_settings.ALLOW_PERMISSIONS], *settings.trust.grants]
        cwd = self.folder / self._start if (self.folder / self._start).is_dir() else self.folder
        changes = carried | {"cwd": cwd, "allow_permissions": grants or None} | changes
        if "worktree" in settings.declared:
            changes["worktree"] = ""
        moved = agent.derive(**changes)
        if settings.trust.trusted and not moved.settings.trust.trusted:
            theirs, ours = _declared(moved), _declared(agent)
            if theirs.items() <= ours.items():
                return agent.derive(**changes, trust=True)
        return moved

    async def leave(self) -> bool:
        """Remove it if it holds no work and nobody else uses it. True if it is gone."""
        assert self._mark
        self._mark.unlink(missing_ok=True)
        if any(map(_is_alive, self._mark.parent.glob(f"{_IN_USE}*"))):
            return False
        try:
            if await self._holds_work():
                return False
            await self._repository.git("worktree", "remove", str(self.folder))
        except AgentError:
            return False
        await self._repository.ask("branch", "-D", self.branch)
        if list(self.folder.parent.iterdir()) == [ignoring := self.folder.parent / ".gitignore"]:
            with contextlib.suppress(OSError):  # another agent may be making one
                ignoring.unlink()
                self.folder.parent.rmdir()
        return True

    async def _holds_work(self) -> bool:
        """Ignored files count too, since git would delete them without a word."""
        git, here = self._repository.git, ("-C", str(self.folder))
        status = await git(*here, "status", "--porcelain", "-z", "--ignored", "--untracked-files=all")
        if any(entry and not _is_cache(entry) for entry in status.split("\0")):
            return True
        if await git(*here, "branch", "--show-current") != self.branch:
            return True
        tip = await git(*here, "rev-parse", "HEAD")
        if self._base:
            return tip != self._base
        return len((await git("branch", "--format=%(refname)", "--contains", tip)).splitlines()) < 2


def _is_cache(entry: str) -> bool:
    return entry.startswith("!!") and not _CACHES.isdisjoint(Path(entry[3:]).parts)


def _declared(agent: Agent) -> dict[Path, bytes]:
    trust = agent.settings.trust
    return {path.relative_to(trust.project): path.read_bytes() for path in trust.declarations()}


def _is_alive(mark: Path) -> bool:
    if os.name == "nt":  # where signal 0 is no mere question
        return True
    try:
        os.kill(int(mark.name.removeprefix(_IN_USE).partition("-")[0]), 0)
    except ProcessLookupError:
        return False
    except (OSError, ValueError):
        return True
    return True
