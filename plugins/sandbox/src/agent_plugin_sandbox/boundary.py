"""What one command may write and must not see, worked out from the session's policy."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from agent_core import Effect, Launch, Session, ToolError, cache_dir, config_dir, data_dir

from . import SANDBOX_NETWORK, SANDBOX_WRITABLE

MOST_PROTECTED = 2000
RUN_AS_CODE = (".git", ".mcp.json", ".agent", ".agents")
GIT_SETTINGS = ("hooks", "config", "config.worktree", "commondir", "modules", "worktrees")
"""What in a `.git` folder names programs to run, or leads git to other settings that do."""
CREDENTIALS = (
    ".azure",
    ".cache/huggingface/token",
    ".cargo/credentials.toml",
    ".claude",
    ".codex",
    ".config/gcloud",
    ".config/gh",
    ".docker",
    ".local/share/keyrings",
    ".mozilla",
    ".config/google-chrome",
    ".password-store",
    ".terraform.d",
    ".vault-token",
    "Library/Keychains",
)
"""Under the home folder, besides what the policy calls secret there, such as `.ssh` and `.aws`."""
_NOT_SEARCHED = {"node_modules", "site-packages", "__pycache__", ".git"}


@dataclass
class Boundary:
    """All paths have their links resolved."""

    scratch: Path
    network: bool
    workspace: list[Path]
    writable: list[Path]
    readable: list[Path]
    """Stay visible even inside a hidden folder."""
    frozen: set[Path] = field(default_factory=set)
    """Inside a writable folder, yet read-only."""
    hidden: set[Path] = field(default_factory=set)
    repositories: list[Path] = field(default_factory=list)
    """The `.git` folders that commands may commit to."""

    @property
    def reserved(self) -> list[Path]:
        """What may be neither changed nor created."""
        names = [root / name for root in self.workspace for name in RUN_AS_CODE]
        settings = [repository / name for repository in self.repositories for name in GIT_SETTINGS]
        return [path for path in (*names, *settings) if path not in self.repositories]


def survey(session: Session, launch: Launch, scratch: Path) -> Boundary:
    workspace = [Path(root) for root in session.rights.workspace]
    granted = [session.resolve(folder) for folder in (*session.settings[SANDBOX_WRITABLE], *launch.writable)]
    readable = [Path(folder) for folder in tuple(session.rights.readable)]
    boundary = Boundary(scratch, session.settings[SANDBOX_NETWORK], workspace, workspace + granted, readable)
    home = Path.home()
    ours = [config_dir(), data_dir(), cache_dir() / "spill"]
    boundary.hidden.update(_existing([*ours, *(home / name for name in CREDENTIALS)]))

    surveyor = _Surveyor(session, boundary)
    for folder in {home, *session.cwd.parents}:
        for entry in _entries(folder):
            surveyor.hide_if_unreadable(entry.path)
    for root in workspace:
        surveyor.search(root)
    for root in boundary.readable:
        surveyor.search(root)
    boundary.repositories = [git for root in workspace if _takes_commits(session, boundary, git := root / ".git")]
    boundary.frozen.difference_update(boundary.repositories)
    if len(boundary.hidden) + len(boundary.frozen) > MOST_PROTECTED:
        raise ToolError(f"The sandbox would have to protect over {MOST_PROTECTED} paths. Deny whole folders instead.")
    return boundary


def _takes_commits(session: Session, boundary: Boundary, git: Path) -> bool:
    if not ((git / "HEAD").is_file() and (git / "config").is_file()):
        return False
    # A link cannot be pinned in place.
    linked = any(path.is_symlink() for path in (git, *(git / name for name in GIT_SETTINGS)))
    # A hidden folder looks empty, and `git commit -a` would record its files as deleted.
    blind = any(path.is_dir() and path.is_relative_to(git.parent) for path in boundary.hidden)
    parts = [entry.path for entry in _entries(git) if entry.name not in GIT_SETTINGS]
    denied = any(session.rights.judge(Effect("write", part)).action == "refuse" for part in parts)
    return not (linked or blind or denied)


class _Surveyor:
    def __init__(self, session: Session, boundary: Boundary) -> None:
        self._rights, self._boundary = session.rights, boundary
        # Judging a path is slow, so every path is judged only where a rule could refuse one.
        denials = (rule for restriction in session.rights.restrictions for rule in restriction.deny)
        self._has_path_rules = any(rule.kind in ("read", "write") and rule.pattern for rule in denials)

    def hide_if_unreadable(self, path: str) -> bool:
        if not (self._has_path_rules or self._rights.is_secret(os.path.basename(path))):
            return False
        verdict = self._rights.judge(Effect("read", path, indirect=True))
        # `.env` is also a common name for a virtual environment.
        secret = verdict.sensitive and not os.path.exists(os.path.join(path, "pyvenv.cfg"))
        if unreadable := secret or verdict.action == "refuse":
            self._boundary.hidden.update(_existing([Path(path)]))
        return unreadable

    def search(self, root: Path) -> None:
        pending = [str(root)]
        while pending:
            for entry in _entries(pending.pop()):
                if self.hide_if_unreadable(entry.path):
                    continue
                if self._rights.runs_as_code(entry.name) or self._write_denied(entry.path):
                    self._boundary.frozen.update(_existing([Path(entry.path)]))
                if entry.is_dir(follow_symlinks=False) and entry.name not in _NOT_SEARCHED:
                    pending.append(entry.path)

    def _write_denied(self, path: str) -> bool:
        if not self._has_path_rules or not self._boundary.frozen.isdisjoint(Path(path).parents):
            return False
        return self._rights.judge(Effect("write", path, indirect=True)).action == "refuse"


def _existing(candidates: Iterable[Path]) -> list[Path]:
    return [Path(os.path.realpath(path)) for path in candidates if os.path.isdir(path) or os.path.isfile(path)]


def _entries(folder: str | Path) -> list[os.DirEntry[str]]:
    try:
        return list(os.scandir(folder))
    except OSError:
        return []
