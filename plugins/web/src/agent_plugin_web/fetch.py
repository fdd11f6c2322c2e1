"""GET requests in which every host, and every address that it resolves to, passes the gate."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import aiohttp
from agent_core import Effect, Session, ToolError, is_private_host
from agent_core.kit.http import Http, ProxyFailure, read_limited
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from . import WEBFETCH_TIMEOUT

MAX_BYTES = 5 * 2**20
MAX_DOCUMENT_BYTES = 25 * 2**20
MAX_REDIRECTS = 10

_ACCEPT = "text/markdown, text/html;q=0.9, */*;q=0.8"


class Download(NamedTuple):
    url: URL
    media_type: str
    charset: str | None
    body: bytes
    cut: bool


class _Pinned(AbstractResolver):
    """Answers with the addresses that were checked, so that a second lookup cannot give others."""

    def __init__(self, addresses: list[ResolveResult]) -> None:
        self._addresses = addresses

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        return self._addresses

    async def close(self) -> None:
        pass


def parse_url(text: str, base: URL | None = None) -> URL:
    text = text.strip()
    try:
        url = base.join(URL(text)) if base else URL(text if "://" in text else f"https://{text}")
        if url.scheme in ("http", "https") and url.raw_host and url.port:
            return url.with_fragment(None)
    except ValueError:
        pass
    raise ToolError(f"{text[:200]!r} is not a web address. Give one that starts with http:// or https://.")


@asynccontextmanager
async def reaching(session: Session, url: URL) -> AsyncIterator[None]:
    """Apply the time limit, and put network failures into words."""
    seconds = session.settings[WEBFETCH_TIMEOUT]
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ToolError(f"{url.host} did not finish answering within {seconds:g} s (webfetch_timeout).") from None
    except ProxyFailure as error:
        raise ToolError(str(error)) from None
    except aiohttp.ClientSSLError as error:
        raise ToolError(f"TLS with {url.host} failed: {error}. For a private CA, set SSL_CERT_FILE.") from None
    except (aiohttp.ClientError, OSError, UnicodeError) as error:
        raise ToolError(f"Cannot reach {url.host}: {error}. Check the address and the network.") from None


async def download(session: Session, url: URL) -> Download:
    for _ in range(MAX_REDIRECTS + 1):
        await session.authorize(Effect("host", url.raw_host or ""))
        addresses = await _checked_addresses(session, url, proxied=bool(session.shared(Http).proxy_for(str(url))))
        async with (
            reaching(session, url),
            aclosing(Http(resolver=_Pinned(addresses))) as http,
            http.request("GET", str(url), headers={"Accept": _ACCEPT}) as reply,
        ):
            if reply.status in (301, 302, 303, 307, 308) and "Location" in reply.headers:
                url = parse_url(reply.headers["Location"], url)
                continue
            if reply.status >= 400:
                raise ToolError(f"{url} answered {reply.status} {reply.reason}.")
            is_text = reply.content_type.startswith("text/") or reply.content_type.endswith(("/json", "/xml", "+xml"))
            limit = MAX_BYTES if is_text else MAX_DOCUMENT_BYTES
            body = await read_limited(reply, limit + 1)
            return Download(url, reply.content_type, reply.charset, body[:limit], len(body) > limit)
    raise ToolError(f"Gave up after {MAX_REDIRECTS} redirects, the last to {url}.")


async def _checked_addresses(session: Session, url: URL, *, proxied: bool) -> list[ResolveResult]:
    host = url.raw_host or ""
    try:
        async with reaching(session, url):
            addresses = await aiohttp.ThreadedResolver().resolve(host, url.port or 0, socket.AF_UNSPEC)
    except ToolError:
        if proxied:  # behind a proxy, often only the proxy can resolve outside names
            return []
        raise
    if not is_private_host(host):  # else it has been allowed as a private address already
        why = f"{host} leads to this private network address"
        private = dict.fromkeys(each["host"] for each in addresses if is_private_host(each["host"]))
        await session.authorize(*(Effect("host", address, why) for address in private))
    return addresses
