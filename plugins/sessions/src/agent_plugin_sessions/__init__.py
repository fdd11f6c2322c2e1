"""Saves every conversation as it happens, to resume, search, fork and export."""

from __future__ import annotations

import sys
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, Any

from agent_core import (
    Agent,
    Command,
    EntryKind,
    Flag,
    Message,
    RunResult,
    Service,
    Session,
    SessionStore,
    Setting,
    Subcommand,
    cache_dir,
    core_settings,
    hookimpl,
    hookspec,
    lazy_names,
)

from .declarations import BOOKMARK_ENTRY, CONTINUE_SESSION, MODEL_ENTRY, NO_SESSION, PICK, RESUME, TITLE_ENTRY
from .model import record_model, restore_model

if TYPE_CHECKING:
    from .catalog import Catalog, Conversation, Hit
    from .exchange import export_text
    from .markup import GrowingMarkdown
    from .store import SqliteStore
    from .transcript import Transcript
    from .tree import fork
else:
    __getattr__ = lazy_names(
        __name__,
        catalog=["Catalog", "Conversation", "Hit"],
        exchange=["export_text"],
        markup=["GrowingMarkdown"],
        store=["SqliteStore"],
        transcript=["Transcript"],
        tree=["fork"],
    )

__all__ = [
    "NO_SESSION",
    "Catalog",
    "Conversation",
    "GrowingMarkdown",
    "Hit",
    "SqliteStore",
    "Transcript",
    "export_text",
    "fork",
]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [NO_SESSION, CONTINUE_SESSION, RESUME]


@hookimpl
def register_cli() -> list[Flag | Subcommand]:
    return [
        Flag("-c --continue", "continue_session"),
        Flag("-r --resume", "resume", metavar="ID", bare=PICK, not_empty=True),
        Flag("-l --list-sessions", subcommand="sessions list", help="List this project's conversations."),
        Flag("--no-session", "no_session"),
        Subcommand("sessions", f"{__name__}.cli:app", "List, search, export, import and delete conversations."),
    ]


def _open_store(agent: Agent) -> SqliteStore:
    from .store import SqliteStore

    return SqliteStore()


@hookimpl(tryfirst=True)  # the last one wins, so any other plugin's store replaces this one
def register_services(agent: Agent) -> list[Service]:
    return [] if agent.settings[NO_SESSION] else [Service(SessionStore, _open_store)]


@hookimpl
async def select_session(agent: Agent) -> str | None:
    if not (agent.settings[RESUME] or agent.settings[CONTINUE_SESSION]):
        return None
    from .resuming import selected

    return await selected(agent)


@hookimpl
async def lifespan(session: Session) -> AsyncIterator[None]:
    if session.resumed and not session.parent:
        from .resuming import offer_relink

        await offer_relink(session)
        if session.settings.origin(core_settings.MODEL).kind not in ("argument", "session"):
            restore_model(session)
    yield
    left = not (session.parent or session.reloading)
    if left and session.settings[NO_SESSION]:
        _remove_long_output(session)
    if left and session.ui.interactive and session.messages and not session.settings[NO_SESSION]:
        session.ui.print(f"To come back to this conversation: agent -r {session.id}", "dim")


@hookimpl
async def resolve_conflict(session: Session) -> bool:
    from .resuming import offer_fork

    return await offer_fork(session)


def _remove_long_output(session: Session) -> None:
    """Its sub-agents' too: a session may read every spill folder that it or they have used."""
    import os
    import shutil

    spill = os.path.realpath(cache_dir() / "spill")
    for folder in session.rights.readable:
        if os.path.dirname(folder) == spill:
            shutil.rmtree(folder, ignore_errors=True)


@hookimpl
async def wrap_run(
    session: Session, prompt: Message | None, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    if not session.parent:
        await record_model(session)
    return await proceed(prompt)


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS


@hookspec
def project_moved(session: Session, old: str) -> None:
    """The user said that the project once at `old`, a folder that is gone, is now `session.project`.

    The session may be unopened, so use only its user, project and settings.
    """


@hookimpl
def register_hookspecs() -> list[Any]:
    return [sys.modules[__name__]]


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [TITLE_ENTRY, BOOKMARK_ENTRY, MODEL_ENTRY]
