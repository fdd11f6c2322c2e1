"""`/review` and `--worktree`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from agent_core import (
    Agent,
    Command,
    ConfigError,
    Flag,
    Frontend,
    Message,
    RunResult,
    Service,
    Session,
    Setting,
    hookimpl,
    lazy_names,
)

if TYPE_CHECKING:
    from .diffs import REVIEW_CRITERIA, list_files, numbered, show_changes
    from .worktrees import Worktree
else:
    __getattr__ = lazy_names(
        __name__, diffs=["REVIEW_CRITERIA", "list_files", "numbered", "show_changes"], worktrees=["Worktree"]
    )

__all__ = ["REVIEW_CRITERIA", "Worktree", "list_files", "numbered", "show_changes"]

WORKTREE = Setting("worktree", str, "", "Work in the git worktree of this name, made if need be.", per_run=True)
_REVIEW = "git.review"  # in `session.state`: the prompt that /review has just given


async def _review(session: Session, args: str) -> str | None:
    from .review import review_prompt

    session.state[_REVIEW] = prompt = await review_prompt(session, args)
    return prompt


async def _revisions(session: Session, typed: str) -> list[str]:
    from .review import branches

    return await branches(session)


def _frontend(agent: Agent) -> Frontend:
    from .frontend import InWorktree

    return InWorktree()


@hookimpl
def register_commands() -> list[Command]:
    about = "Review uncommitted changes, a branch or a commit, changing nothing."
    return [Command("review", _review, about, "[BRANCH|COMMIT|A..B] [PATHS] [WISHES]", _revisions, fallback=True)]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [WORKTREE]


@hookimpl
def register_cli() -> list[Flag]:
    return [Flag("--worktree", "worktree", metavar="NAME", not_empty=True)]


@hookimpl(trylast=True)
def register_services(agent: Agent) -> list[Service]:
    return [Service(Frontend, _frontend)] if agent.settings[WORKTREE] else []


@hookimpl
def lifespan(session: Session) -> None:
    """Whatever bypasses the front end would work in the very checkout that was to be left alone."""
    if session.settings[WORKTREE]:
        raise ConfigError("--worktree is for the REPL and for prompts. For anything else, go to the worktree's folder.")


@hookimpl
async def wrap_run(
    session: Session, prompt: Message | None, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    if not session.state.pop(_REVIEW, None):
        return await proceed(prompt)
    lift = session.restrict(read_only=True, reason="a review changes nothing; describe the change instead")
    try:
        return await proceed(prompt)
    finally:
        lift()
