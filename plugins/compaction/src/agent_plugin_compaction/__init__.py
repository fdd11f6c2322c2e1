"""Summarises a conversation that outgrows the model's window. Nothing is deleted: tools search the rest."""

from __future__ import annotations

import sys
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from agent_core import (
    Command,
    Message,
    ProviderError,
    Request,
    Session,
    Setting,
    Tool,
    core_settings,
    hookimpl,
    hookspec,
)

from .declarations import AUTO_COMPRESS, AUTO_COMPRESS_BEFORE_TIER, AUTO_COMPRESS_THRESHOLD
from .meter import Meter


@hookspec
def before_compact(session: Session, trigger: str) -> None:
    """Called before the history is summarised. `trigger` is "manual" or "auto"."""


@hookspec
def working_state(session: Session, dropped: Sequence[Message], room: int) -> str | None:
    """What the model must still know once a summary stands for `dropped`, which reaches back to the first message.

    The text follows the summary as it is. All plugins share `room` bytes, past which the longest texts are cut.
    """


@hookimpl
def register_hookspecs() -> list[Any]:
    return [sys.modules[__name__]]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [AUTO_COMPRESS, AUTO_COMPRESS_THRESHOLD, AUTO_COMPRESS_BEFORE_TIER]


@hookimpl(tryfirst=True)  # outermost, so that other middleware works on the compacted request
async def wrap_model(session: Session, request: Request, proceed: Callable[[Request], Awaitable[Message]]) -> Message:
    if request.purpose != "step" or not session.settings[AUTO_COMPRESS]:
        return await proceed(request)
    if await Meter.of(session).is_due(request):
        from .automatic import make_room

        request = await make_room(session, request)
    try:
        return await proceed(request)
    except ProviderError as error:
        if error.kind != "overflow":
            raise
        from .automatic import recover

        return await recover(session, request, proceed, error)


@hookimpl
def register_tools(session: Session) -> list[Tool]:
    """They cost no prompt space until there is something to look up, unless a rule might name them."""
    compacted = session.messages and session.messages[0].origin == "summary"
    if not (
        compacted or session.settings[core_settings.ALLOWED_TOOLS] or session.settings[core_settings.DISALLOWED_TOOLS]
    ):
        return []
    from .history import DEFERRED_TOOLS, TOOLS

    return TOOLS if compacted else DEFERRED_TOOLS


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS
