"""The status line."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from rich.cells import cell_len

from agent_core import AgentError, Session, estimate_tokens

from ..commands.rights import current_mode
from .paint import one_line

if TYPE_CHECKING:
    from .ui import TerminalUI


def short_path(path: Path) -> str:
    home = Path.home().resolve()
    return str(Path("~", path.relative_to(home)) if path.is_relative_to(home) else path)


def short_count(count: int) -> str:
    for size, unit in ((10**6, "M"), (10**3, "k")):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


def git_branch(folder: Path) -> str:
    """Read from the files, since git itself may run a repository's hooks."""
    for git in (each / ".git" for each in (folder, *folder.parents)):
        with contextlib.suppress(OSError, UnicodeError):
            if git.is_file():  # a worktree or submodule
                git = git.parent / git.read_text("utf-8").removeprefix("gitdir:").strip()
            if (git / "HEAD").is_file():
                head = (git / "HEAD").read_text("utf-8").strip()
                return head.removeprefix("ref: refs/heads/") if head.startswith("ref:") else head[:7]
    return ""


class Status:
    def __init__(self, session: Session, ui: TerminalUI) -> None:
        self._session, self._ui = session, ui
        self._place = self._model = ""
        self._used = self.window = 0

    def update(self) -> None:
        """Look up what is too slow for every frame."""
        session = self._session
        branch = git_branch(session.cwd)
        folder = session.cwd.name or str(session.cwd)
        self._place = one_line(f"{folder} ({branch})" if branch else folder)
        try:
            self._model = one_line(session.model.name)
        except AgentError:
            self._model = "no model"
        self._used = self._context_used()

    def _context_used(self) -> int:
        """What the provider last counted, unless a summary has replaced that history since."""
        for entry in reversed(self._session.entries()):
            if entry.kind == "summary":
                return estimate_tokens(self._session.messages)
            if entry.kind == "message" and entry.data.usage:
                return int(entry.data.usage.total_tokens)
        return 0

    def line(self, width: int) -> str:
        usage = self._session.log.usage
        spent = f"{short_count(usage.input_tokens)} in {short_count(usage.output_tokens)} out"
        cached = usage.cache_read_tokens / max(usage.input_tokens, 1)
        parts = {
            "place": self._place,
            "mode": current_mode(self._session),
            "model": self._model,
            "context": f"ctx {max(self._used / self.window, 0.01):.0%}" if self.window and self._used else "",
            "tokens": spent if usage.total_tokens else "",
            "cache": f"cache {cached:.0%}" if cached else "",
            "cost": "" if usage.cost is None else f"${usage.cost:.{2 if usage.cost >= 0.1 else 3}f}",
        }
        parts |= {key: text for key, text in self._ui.statuses.items() if text}
        for least_needed in ("tokens", "place", "cache", "cost", "context", "model", ""):
            line = " | ".join(filter(None, parts.values()))
            if cell_len(line) <= width:
                break
            parts.pop(least_needed, None)
        return line
