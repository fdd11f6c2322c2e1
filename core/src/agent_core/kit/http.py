"""The one HTTP client: `session.shared(Http)`. It honours the proxy and CA variables, and never reads .netrc."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import orjson

from .._base.errors import ConfigError, ProviderError
from .._base.version import __version__
from ..wire.failures import failure_of
from ..wire.sse import EventParser
from .tls import import_aiohttp, tls_context

if TYPE_CHECKING:
    import aiohttp
else:
    aiohttp = import_aiohttp()

LARGEST_REPLY = 64_000_000
UNREADABLE = (orjson.JSONDecodeError, KeyError, TypeError, AttributeError, IndexError)
_UNSTREAMED_WAIT = 600  # an unstreamed reply is silent until it is whole
_END_WAIT = 0.25  # for the end of the body after [DONE], which lets the connection be used again


class Http:
    def __init__(self, agent: object = None) -> None:
        self._answered: set[str] = set()  # URLs to which a connection may be kept
        self._proxies: dict[tuple[str, str], str | None] = {}

    @cached_property
    def client(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls_context()),
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=30),
            headers={"User-Agent": f"agent-core/{__version__}"},
        )

    def request(self, method: str, url: str, **options: Any) -> AbstractAsyncContextManager[aiohttp.ClientResponse]:
        """aiohttp's `request`. Redirects are not followed unless asked for, since they could carry a key away."""
        defaults: dict[str, Any] = {"proxy": self.proxy_for(url), "allow_redirects": False}
        return self.client.request(method, url, **defaults | options)

    def proxy_for(self, url: str) -> str | None:
        from urllib.parse import urlsplit
        from urllib.request import getproxies, proxy_bypass

        parts = urlsplit(url)
        if (key := (parts.scheme, parts.netloc)) not in self._proxies:
            proxies = getproxies()
            proxy = proxies.get(parts.scheme) or proxies.get("all")
            direct = not proxy or parts.hostname in ("localhost", "127.0.0.1", "::1") or proxy_bypass(parts.netloc)
            self._proxies[key] = None if direct else proxy if "://" in str(proxy) else f"http://{proxy}"
        return self._proxies[key]

    async def post_model_request(
        self,
        url: str,
        headers: Mapping[str, str],
        body: bytes,
        on_event: Callable[[Any], None],
        *,
        idle_timeout: float,
        stream: bool = True,
    ) -> bool:
        """Pass each JSON event of the reply, or its whole JSON body, to `on_event`.

        Returns whether the reply is known to be whole: not a stream, or one that ended with `[DONE]`.
        Every failure is a `ProviderError`.
        """
        wait = idle_timeout if stream else max(idle_timeout, _UNSTREAMED_WAIT)
        host = url.split("/")[2].rpartition("@")[2]
        clock = asyncio.get_running_loop().time
        try:
            async with (
                asyncio.timeout(wait) as idle,
                await self._post(url, {"Content-Type": "application/json", **headers}, body) as reply,
            ):
                self._answered.add(url)
                if reply.status >= 300:
                    raise failure_of(reply.status, await read_limited(reply, 100_000), reply.headers, host)
                if "json" in reply.headers.get("Content-Type", ""):
                    on_event(orjson.loads(await read_limited(reply, LARGEST_REPLY)))
                    return True
                parser, size = EventParser(), 0
                while not parser.done and (chunk := await reply.content.readany()):
                    if (size := size + len(chunk)) > LARGEST_REPLY:
                        raise ProviderError(f"{host} sent more than {LARGEST_REPLY // 10**6} MB in one reply.")
                    for data in parser.feed(chunk):
                        on_event(orjson.loads(data))
                    if not reply.content.at_eof():
                        idle.reschedule(clock() + wait)
                for data in parser.finish():
                    on_event(orjson.loads(data))
                if not parser.saw_events and size and "event-stream" not in reply.content_type:
                    raise ProviderError(
                        f"{host} answered with {reply.content_type}, not as a model API. Check the URL."
                    )
                if not reply.content.at_eof():
                    with contextlib.suppress(TimeoutError, aiohttp.ClientError):
                        await asyncio.wait_for(reply.content.readany(), _END_WAIT)
                return parser.done
        except TimeoutError:
            raise ProviderError(f"{host} did not answer in time (idle_timeout is {wait:g} s).", "unavailable") from None
        except aiohttp.ClientSSLError as error:
            raise ProviderError(f"TLS with {host} failed: {error}. For a private CA, set SSL_CERT_FILE.") from None
        except aiohttp.InvalidURL as error:
            raise ConfigError(f"{error} is not a usable URL. Check the base URL and the proxy variables.") from None
        except aiohttp.ClientConnectorError as error:
            why = f"Cannot connect to {error.host}:{error.port} ({error.strerror or error.os_error})."
            raise ProviderError(f"{why} Check the URL, and that the server is running.", "unavailable") from None
        except (aiohttp.ClientError, OSError) as error:
            raise ProviderError(f"The connection to {host} broke ({type(error).__name__}).", "unavailable") from None
        except UNREADABLE as error:
            raise unreadable(host, error) from error

    async def _post(self, url: str, headers: Mapping[str, str], body: bytes) -> aiohttp.ClientResponse:
        """A server may close a kept connection just as we use it. That is no failure, so it gets a quiet second try."""
        try:
            return await self.request("POST", url, data=body, headers=headers).__aenter__()
        except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError, aiohttp.ClientConnectionResetError) as error:
            if isinstance(error, aiohttp.ClientConnectorError) or url not in self._answered:
                raise
            return await self.request("POST", url, data=body, headers=headers).__aenter__()

    async def aclose(self) -> None:
        if client := vars(self).pop("client", None):
            await client.close()


def unreadable(host: str, error: Exception) -> ProviderError:
    return ProviderError(f"{host} sent a reply that cannot be read ({error}).", "unavailable")


async def read_limited(reply: aiohttp.ClientResponse, limit: int) -> bytes:
    """At most `limit` bytes of the body. Ask for one more than you accept, to know that it was cut."""
    body = bytearray()
    while len(body) < limit and (chunk := await reply.content.readany()):
        body += chunk
    return bytes(body[:limit])
