"""The status line."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.cells import cell_len

from agent_core import Session

from ..commands.rights import current_mode
from ..commands.status import context_used, git_branch, model_name
from .paint import one_line

if TYPE_CHECKING:
    from .ui import TerminalUI


_SEPARATOR = " · "
_MODE_STYLES = {"edits": "fg:ansigreen", "plan": "fg:ansicyan", "auto": "fg:ansired bold"}


def short_count(count: int) -> str:
    for size, unit in ((10**6, "M"), (10**3, "k")):
        if count >= size:
            return f"{count / size:.1f}{unit}"
    return str(count)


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
        self._model, self._used = one_line(model_name(session)), context_used(session)

    def line(self, width: int) -> list[tuple[str, str]]:
        """Styles and texts."""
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
        styles = {"mode": _MODE_STYLES.get(parts["mode"], "dim"), **dict.fromkeys(self._ui.statuses, "fg:ansimagenta")}
        parts |= {key: text for key, text in self._ui.statuses.items() if text}
        for least_needed in ("tokens", "place", "cache", "cost", "context", "model", ""):
            line = _SEPARATOR.join(filter(None, parts.values()))
            if cell_len(line) <= width:
                break
            parts.pop(least_needed, None)
        shown = [(styles.get(key, "dim"), text) for key, text in parts.items() if text]
        return [fragment for part in shown for fragment in (("dim", _SEPARATOR), part)][1:]
