"""register_hookspecs: `/standup` gathers a line from every plugin that implements `standup_line`."""

from typing import Any

from agent_core import Command, Session, command, hookimpl, hookspec


class Hooks:
    @hookspec
    def standup_line(self, session: Session) -> str | None:
        """One line for the stand-up report."""


@command
async def standup(session: Session, args: str) -> None:
    """Print what every plugin has to report."""
    for line in await session.call_hook("standup_line"):
        session.ui.print(line)


@hookimpl
def register_hookspecs() -> list[Any]:
    return [Hooks]


@hookimpl
def register_commands() -> list[Command]:
    return [standup]


@hookimpl(optionalhook=True)  # any other plugin could do the same
def standup_line(session: Session) -> str:
    return f"{len(session.messages)} messages so far"
