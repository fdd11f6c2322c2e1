"""The chat page: its files, and the stream that keeps it up to date."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Iterable
from importlib import resources
from urllib.parse import quote

from agent_core import Json, in_thread
from agent_plugin_sessions import Transcript
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from .access import USER
from .agui import Stream, Thread, parsed
from .agui_input import approved_calls
from .content import encoded
from .host import Host
from .view import View

FRAME_SECONDS = 0.05  # what arrives meanwhile is formatted and drawn together
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}


def files() -> list[Route]:
    found = {each.name: each.read_bytes() for each in (resources.files(__package__) / "page").iterdir()}
    found["transcript.css"] = Transcript.style().encode()
    return [_file(name, content) for name, content in found.items() if name.rpartition(".")[2] in _MEDIA_TYPES]


def _file(name: str, content: bytes) -> Route:
    async def send(request: Request) -> Response:
        return Response(content, headers=_HEADERS, media_type=_MEDIA_TYPES[name.rpartition(".")[2]])

    return Route("/" if name == "index.html" else f"/{name}", send)


def _frame(changes: Iterable[Json]) -> bytes:
    return f"data: {encoded(list(changes))}\n\n".encode()


async def _frames(host: Host, user: str, thread: str) -> AsyncGenerator[bytes, None]:
    """The whole conversation, then what its run does, if it has one, and then the whole again."""
    view, lost = View(()), False
    while True:
        async with host.watching(user, thread) as feed:
            if feed:
                await feed.settled()
                if feed.begun:
                    view = View(await host.branch(user, thread, feed.head), view.activity)
                    yield _frame(await in_thread(view.running))
                    async for batch in feed.batches_since_head():
                        yield _frame(view.changes(batch))
                        await asyncio.sleep(FRAME_SECONDS)
                lost = feed.result is None
                continue
        async with host.session(user, thread) as session:
            view = View(await session.log.branch(), view.activity)
            waiting = (session.pending, [call.id for call in session.log.unanswered], approved_calls(session))
        if thread not in await host.running_threads(user):  # else one began meanwhile
            yield _frame(await in_thread(view.idle, *waiting, lost))
            return


def routes(host: Host) -> list[Route]:
    async def watch(request: Request) -> Response:
        thread = (await parsed(request, Thread)).thread_id
        host.check_id(thread)
        stream = Stream(_frames(host, request.scope[USER], thread))
        stream.headers["Agent-User"] = quote(request.scope[USER])  # a tab keeps drafts for one user only
        return stream

    return [Route("/chat/watch", watch, methods=["POST"])]
