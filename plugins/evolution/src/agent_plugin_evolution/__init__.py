"""Learns skills from finished conversations. Gates check each revision, and only a person publishes one."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from agent_core import Flag, Session, Setting, Subcommand, data_dir, hookimpl, lazy_names

if TYPE_CHECKING:
    from .evolution import Evolution
    from .library import Revision
else:
    __getattr__ = lazy_names(__name__, evolution=["Evolution"], library=["Revision"])

__all__ = ["Evolution", "Revision"]

requires = ("skills",)


EVOLUTION = Setting("evolution", bool, False, "Review finished conversations and propose skills.")
EVOLUTION_MODEL = Setting("evolution_model", str, "", "The model that reviews; by default the agent's.")
EVOLUTION_MIN_TOOL_CALLS = Setting(
    "evolution_min_tool_calls", int, 4, "Tool calls that make a conversation worth a review."
)
EVOLUTION_EVAL_SET = Setting("evolution_eval_set", str, "", "The evaluation set that a revision must pass.")
EVOLUTION_MIN_SCORE = Setting("evolution_min_score", float, 0.8, "The least score on that set.")
EVOLUTION_WAIT = Setting("evolution_wait", float, 20.0, "Seconds that the end of the program waits for a review.")


def home_of(user: str) -> Path:
    import hashlib

    return data_dir() / "evolution" / hashlib.sha256(user.encode(errors="replace")).hexdigest()[:24]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [
        EVOLUTION,
        EVOLUTION_MODEL,
        EVOLUTION_MIN_TOOL_CALLS,
        EVOLUTION_EVAL_SET,
        EVOLUTION_MIN_SCORE,
        EVOLUTION_WAIT,
    ]


@hookimpl
def register_cli() -> list[Flag | Subcommand]:
    return [
        Flag("--evolve", "evolution"),
        Subcommand("evolve", f"{__name__}.cli:app", "Review, approve and roll back learned skills."),
    ]


@hookimpl(optionalhook=True)
def register_skill_roots(session: Session) -> list[Path]:
    return [home_of(session.user) / "skills"] if (data_dir() / "evolution").is_dir() else []


def _is_on(session: Session) -> bool:
    """A program that names this plugin has asked for it. Being installed, or among "all", is not enough."""
    settings = session.settings
    named = "evolution" in (settings.arguments.get("plugins") or ()) and settings.origin(EVOLUTION).kind == "default"
    if session.parent or not (settings[EVOLUTION] or named):
        return False
    from agent_plugin_sessions import NO_SESSION

    return not settings.get(NO_SESSION)


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    if not _is_on(session):
        yield
        return
    from .background import watch

    with watch(session):
        yield
