import os

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer


class Site:
    """A server on loopback. A page is the keywords of a response, or a handler."""

    def __init__(self):
        self.pages, self.requests, self.url = {}, [], ""

    async def handle(self, request):
        self.requests.append((request, await request.read()))
        page = self.pages.get(request.path, {"status": 404})
        return await page(request) if callable(page) else web.Response(**page)


@pytest.fixture
async def site(agent_workspace, monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name == "SEARXNG_URL":
            monkeypatch.delenv(name)
    site = Site()
    async with RawTestServer(site.handle) as server:
        site.url = f"http://127.0.0.1:{server.port}"
        yield site
