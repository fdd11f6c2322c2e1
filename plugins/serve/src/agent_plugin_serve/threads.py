"""The routes that list, search, rename, export and delete a user's conversations."""

from __future__ import annotations

import contextlib
from typing import Annotated, Literal

from agent_core import ConfigError, Conflict, in_thread
from agent_plugin_sessions import Catalog, Conversation, export_text
from pydantic import BaseModel, Field, StringConstraints
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from .access import USER, Rejected
from .agui import Thread, parsed
from .content import encoded
from .host import Host

_MEDIA_TYPES = {"html": "text/html", "md": "text/markdown", "jsonl": "application/jsonl"}


class Listing(BaseModel):
    query: str = Field("", max_length=1000)
    limit: int = Field(50, ge=1, le=10_000)


class Renaming(Thread):
    title: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class Exporting(Thread):
    format: Literal["html", "md", "jsonl"] = "html"


def _find(catalog: Catalog, asked: Listing) -> list[tuple[Conversation, str]]:
    if not (query := asked.query.strip().casefold()):
        return [(each, "") for each in catalog.recent(limit=asked.limit)]
    listed = {each.id: each for each in catalog.recent(limit=10_000)}  # not those of sub-agents
    found = {each.id: (each, "") for each in listed.values() if query in each.title.casefold()}
    with contextlib.suppress(ConfigError):  # it has no words
        hits = catalog.search(query, asked.limit)
        found |= {hit.conversation.id: hit for hit in hits if hit.conversation.id in listed}
    return list(found.values())[: asked.limit]


def routes(host: Host) -> list[Route]:
    def catalog_of(request: Request) -> Catalog:
        if not (catalog := host.catalog(request.scope[USER])):
            raise Rejected(501, "This server's store cannot list conversations. Keep the address of each.")
        return catalog

    async def stored(request: Request, thread: Thread) -> tuple[Catalog, Conversation]:
        catalog = catalog_of(request)
        host.check_id(thread.thread_id)
        if not (found := await in_thread(catalog.get, thread.thread_id)):
            raise Rejected(404, f"You have no conversation {thread.thread_id}.")
        return catalog, found

    async def listing(request: Request) -> Response:
        found = await in_thread(_find, catalog_of(request), await parsed(request, Listing))
        running = await host.running_threads(request.scope[USER])
        threads = [
            {"threadId": each.id, "title": each.title, "updated": each.updated, "running": each.id in running}
            | ({"excerpt": excerpt} if excerpt else {})
            for each, excerpt in found
        ]
        return Response(encoded({"threads": threads}), media_type="application/json")

    async def rename(request: Request) -> Response:
        asked = await parsed(request, Renaming)
        catalog, found = await stored(request, asked)
        await in_thread(catalog.rename, found.id, asked.title)
        return JSONResponse({"title": (await stored(request, asked))[1].title})

    async def export(request: Request) -> Response:
        asked = await parsed(request, Exporting)
        catalog, found = await stored(request, asked)
        entries = await catalog.store.load(catalog.user, found.id)
        text = await in_thread(export_text, found, entries, asked.format, host.agent.secrets.mask)
        headers = {"Content-Disposition": f'attachment; filename="conversation.{asked.format}"'}
        return Response(text, headers=headers, media_type=_MEDIA_TYPES[asked.format])

    async def delete(request: Request) -> Response:
        catalog, found = await stored(request, await parsed(request, Thread))
        await host.cancel(catalog.user, found.id)
        try:
            await in_thread(catalog.remove, found.id)
        except Conflict:
            raise Rejected.running() from None
        return JSONResponse({"deleted": True})

    handlers = {"": listing, "/rename": rename, "/export": export, "/delete": delete}
    return [Route(f"/ag-ui/threads{path}", handler, methods=["POST"]) for path, handler in handlers.items()]
