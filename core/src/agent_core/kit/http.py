"""The one HTTP client: `session.shared(Http)`. It honours the proxy and CA variables, and never reads .netrc."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from .._base.version import __version__
from ._aiohttp import import_aiohttp
from .tls import tls_context

if TYPE_CHECKING:
    import aiohttp
else:
    aiohttp = import_aiohttp()

__all__ = ["Http", "read_limited"]


class Http:
    """An agent's HTTP connections. Get it with `session.shared(Http)`; it closes with the agent."""

    def __init__(self, agent: object = None) -> None:
        self._proxies: dict[tuple[str, str], str | None] = {}

    @cached_property
    def client(self) -> aiohttp.ClientSession:
        """The aiohttp session, which keeps no cookies and has no total timeout. Only `request` applies the proxy.

        Raises:
            ConfigError: The CA bundle cannot be loaded.
        """
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_context()),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            headers={"User-Agent": f"agent-core/{__version__}"},
        )

    def request(self, method: str, url: str, **options: Any) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """Send a request, through the proxy if one applies: `async with http.request("GET", url) as reply`.

        Args:
            method: The HTTP method.
            url: The whole URL.
            **options: Those of aiohttp's `request`. `allow_redirects` is off, since a redirect could carry a key away.

        Raises:
            aiohttp.ClientError: On entering, if the request fails. An error status raises nothing.
        """
        defaults: dict[str, Any] = {"proxy": self.proxy_for(url), "allow_redirects": False}
        return self.client.request(method, url, **defaults | options)

    def proxy_for(self, url: str) -> str | None:
        """The proxy that the environment names for this URL. None for a direct connection, as to this machine."""
        from urllib.parse import urlsplit
        from urllib.request import getproxies, proxy_bypass

        parts = urlsplit(url)
        if (key := (parts.scheme, parts.netloc)) not in self._proxies:
            proxies = getproxies()
            proxy = proxies.get(parts.scheme) or proxies.get("all")
            direct = not proxy or parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc)
            self._proxies[key] = None if direct else proxy if "://" in str(proxy) else f"http://{proxy}"
        return self._proxies[key]

    async def aclose(self) -> None:
        """Close the connections. The agent calls this; a later request opens new ones."""
        if client := vars(self).pop("client", None):
            await client.close()


async def read_limited(reply: aiohttp.ClientResponse, limit: int) -> bytes:
    """The start of a reply's body.

    Args:
        reply: An open reply.
        limit: The most bytes to return. Ask for one more than you accept, to know that the body was cut.
    """
    body = bytearray()
    while len(body) < limit and (chunk := await reply.content.readany()):
        body += chunk
    return bytes(body[:limit])
