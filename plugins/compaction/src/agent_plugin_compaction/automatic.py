"""Compacting in the middle of a run: at the threshold, and when a server refuses a request as too long."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace

from agent_core import Message, Notice, ProviderError, Request, Retrying, Session

from .compact import compact
from .meter import SMALLEST_WINDOW, Meter
from .summary import CompactionFailed, stated_window

_MOST_RECOVERIES = 4


async def make_room(session: Session, request: Request) -> Request:
    meter = Meter.of(session)
    try:
        if await compact(session, request, "threshold"):
            request = await _current(session, request)
    except CompactionFailed as failure:
        session.emit(Notice(str(failure)))
    used, window = meter.used(request), await meter.window(request.model)
    meter.quiet_until = used + max((window - used) // 4, window // 20)
    return request


async def recover(
    session: Session, request: Request, proceed: Callable[[Request], Awaitable[Message]], error: ProviderError
) -> Message:
    """Each round believes in a smaller window, so it ends with a request that fits or with nothing left to cut."""
    meter = Meter.of(session)
    for _ in range(_MOST_RECOVERIES):
        if error.usage:  # the window filled up during a reply, of which some was shown
            session.emit(Retrying(1, 1, 0, str(error)))
        is_about_bytes = error.status == 413 and not stated_window(error)
        meter.learn(request.model, stated_window(error) or max(meter.used(request) - 1, SMALLEST_WINDOW))
        try:
            if not await compact(session, request, "overflow"):
                break
        except CompactionFailed as failure:
            raise ProviderError(f"{error} {failure}", "overflow", status=error.status) from None
        if is_about_bytes:  # which says nothing lasting about tokens
            meter.forget()
        request = await _current(session, request)
        try:
            return await proceed(request)
        except ProviderError as again:
            if again.kind != "overflow":
                raise
            error = again
    meter.forget()
    raise ProviderError(
        f"{error} Compacting does not make it fit: the instructions, tools or latest message are too large. "
        "Send less, offer fewer tools, or use a model with a larger window; /context shows what fills it.",
        "overflow",
        status=error.status,
    )


async def _current(session: Session, request: Request) -> Request:
    fresh = await session.next_request()
    return replace(request, system=fresh.system, messages=fresh.messages, tools=fresh.tools)
