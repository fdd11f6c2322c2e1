"""Writing, installing and reloading plugins, and checking and updating the installation."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable

from agent_core import Agent, Command, Session, Subcommand, command, data_dir, hookimpl, hookspec

from .formats import Installer

__all__ = ["Installer"]

STARTED = time.time()
RECORD_NAME = "installed-plugins.json"


class Hooks:
    @hookspec
    def doctor_checks(self, session: Session, connect: bool) -> Iterable[tuple[str, str, str]] | None:
        """Lines for `agent doctor`: (subject, "ok" or "warn" or "fail", detail). It may be async.

        Start no program and contact no server unless `connect` is true.
        """

    @hookspec
    def register_installers(self) -> Iterable[Installer] | None:
        """What installs plugins that are no Python packages. Each is asked before the package installer."""


@command
async def reload(session: Session, args: str) -> None:
    """Load changed plugins, skills and settings, and keep the conversation."""
    from .reloading import reload_session

    await reload_session(session)


@hookimpl
def register_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def register_commands() -> list[Command]:
    return [reload]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [
        Subcommand("plugins", "agent_plugin_manage.cli:plugins", "List and manage plugins."),
        Subcommand("doctor", "agent_plugin_manage.cli:doctor", "Check settings, keys, servers and plugins."),
        Subcommand("update", "agent_plugin_manage.cli:update", "Upgrade from the source of this installation."),
    ]


@hookimpl
def explain_missing(agent: Agent, name: str) -> list[str]:
    from .extras import explain

    return explain(agent, name)


@hookimpl
def lifespan(session: Session) -> None:
    if not session.parent and os.path.exists(data_dir() / RECORD_NAME):
        from .record import describe_lost

        if problem := describe_lost(session.agent.plugins.infos):
            session.warn(problem)
