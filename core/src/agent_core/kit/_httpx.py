"""The network configuration for libraries that are built on httpx, which the core itself does not need."""

from __future__ import annotations

import contextlib
import importlib
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any, Self

from .._base.errors import ConfigError
from .network import Proxy, proxy_for
from .tls import named_bundles, tls_context


class RoutedTransport:
    """Hands each request to one of httpx's own transports: the direct one, or that of its proxy."""

    def __init__(self, httpx: Any, verify: Any) -> None:
        self._httpx, self._verify = httpx, verify
        self._routes: dict[tuple[Proxy | None, bool], Any] = {}

    @cached_property
    def _context(self) -> Any:
        return tls_context() if self._verify is None else self._verify

    def _route(self, kind: Any, request: Any) -> tuple[Proxy | None, Any]:
        try:
            proxy, is_tls = proxy_for(str(request.url)), request.url.scheme == "https"
            if (proxy, is_tls) not in self._routes:
                trusted = tls_context() if proxy and proxy.scheme == "https" else None
                through = self._httpx.Proxy(proxy.url, ssl_context=trusted) if proxy else None
                limits = self._httpx.Limits(max_connections=None, max_keepalive_connections=20)
                # This transport carries only plain HTTP if not `is_tls`, so it need not load certificates.
                self._routes[proxy, is_tls] = kind(proxy=through, verify=is_tls and self._context, limits=limits)
        except ConfigError as error:
            raise self._httpx.ProxyError(str(error), request=request) from None
        return proxy, self._routes[proxy, is_tls]

    @contextlib.contextmanager
    def _blaming(self, proxy: Proxy | None, request: Any) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # the SOCKS library has errors of its own
            if proxy is None and re.search(r"(?i)certificate", str(error)):  # as a class that libraries do not retry
                why = f"TLS with {request.url.host} failed: {error}. For a private CA, set SSL_CERT_FILE."
                raise self._httpx.TransportError(why, request=request) from None
            if proxy is None or isinstance(error, self._httpx.ReadTimeout):
                raise
            raise self._httpx.ProxyError(proxy.failure(str(request.url), error), request=request) from None

    def handle_request(self, request: Any) -> Any:
        proxy, transport = self._route(self._httpx.HTTPTransport, request)
        with self._blaming(proxy, request):
            response = transport.handle_request(request)
            if proxy and response.status_code == 407:
                response.close()
                raise OSError("407 Proxy Authentication Required")
        return response

    async def handle_async_request(self, request: Any) -> Any:
        proxy, transport = self._route(self._httpx.AsyncHTTPTransport, request)
        with self._blaming(proxy, request):
            response = await transport.handle_async_request(request)
            if proxy and response.status_code == 407:
                await response.aclose()
                raise OSError("407 Proxy Authentication Required")
        return response

    def close(self) -> None:
        while self._routes:
            self._routes.popitem()[1].close()

    async def aclose(self) -> None:
        while self._routes:
            await self._routes.popitem()[1].aclose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()


def route_hub() -> None:
    hub, http = (importlib.import_module(f"huggingface_hub{part}") for part in ("", ".utils._http"))
    if http._GLOBAL_CLIENT_FACTORY not in (http.default_client_factory, _hub_client):
        return
    if http._GLOBAL_CLIENT_FACTORY is not _hub_client:
        hub.set_client_factory(_hub_client)
    if named_bundles() or proxy_for(hub.constants.ENDPOINT):
        hub.constants.HF_HUB_DISABLE_XET = True  # a downloader with network rules of its own


def _hub_client() -> Any:
    http = importlib.import_module("huggingface_hub.utils._http")
    httpx = getattr(http, "httpx2", None) or http.httpx
    hooks = {"request": [http.hf_request_event_hook]}
    return httpx.Client(transport=RoutedTransport(httpx, None), event_hooks=hooks, follow_redirects=True, timeout=None)
