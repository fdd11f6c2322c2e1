"""`/status`, and the facts that it shares with the status line."""

from __future__ import annotations

import contextlib
from pathlib import Path

from agent_core import AgentError, Session, command, core_settings, estimate_tokens

from . import configuration
from .rights import MODES, current_mode


def short_path(path: Path) -> str:
    home = Path.home().resolve()
    return str(Path("~", path.relative_to(home)) if path.is_relative_to(home) else path)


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


def context_used(session: Session) -> int:
    """What the provider last counted, unless a summary has replaced that history since."""
    for entry in reversed(session.entries()):
        if entry.kind == "summary":
            return estimate_tokens(session.messages)
        if entry.kind == "message" and entry.data.usage:
            return int(entry.data.usage.total_tokens)
    return 0


def known_window(session: Session) -> int:
    """Without asking the server, which merely looking must not do. 0 if it is unknown."""
    with contextlib.suppress(AgentError):
        return session.settings[core_settings.MODEL_CONTEXT_LENGTH] or session.models.info().context_window or 0
    return 0


def model_name(session: Session) -> str:
    try:
        return session.model.name
    except AgentError:
        return "no model"


@command(fallback=True)
async def status(session: Session, args: str) -> None:
    """Show where and how this conversation works."""
    settings, usage, mode = session.settings, session.log.usage, current_mode(session)
    used, window = context_used(session), known_window(session)
    cost = "" if usage.cost is None else f", ${usage.cost:.4f}"
    trust = "trusted" if settings.trust.trusted else "not trusted"
    rows = [
        ("Conversation", f"{session.id}, {len(session.messages)} messages in context"),
        ("Folder", f"{short_path(session.cwd)} ({trust})"),
        ("Also in workspace", ", ".join(short_path(Path(each)) for each in session.rights.workspace[1:])),
        ("Branch", git_branch(session.cwd)),
        ("Model", model_name(session)),
        ("Provider URL", configuration.shown_value(session.agent, settings, "api_url")),
        ("Mode", f"{mode} ({MODES[mode]})"),
        ("Context", f"{used:,} of {window:,} tokens ({used / window:.0%})" if window else f"{used:,} tokens"),
        ("Used", f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out{cost}"),
        (
            "Plugins that failed",
            ", ".join(each.name for each in session.agent.plugins.infos if each.status == "failed"),
        ),
        *(row for rows in await session.call_hook("status_rows") for row in rows),
    ]
    session.ui.table((), [(label, session.mask(value)) for label, value in rows if value])
