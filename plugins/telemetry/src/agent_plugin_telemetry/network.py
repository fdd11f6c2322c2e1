"""The shared network configuration, for exporters that are built on requests."""

from __future__ import annotations

from functools import cached_property
from ssl import SSLContext
from typing import Any

import requests
from agent_core.kit.network import proxy_for
from agent_core.kit.tls import tls_context
from requests.adapters import HTTPAdapter


class _Adapter(HTTPAdapter):
    @cached_property
    def _context(self) -> SSLContext:
        return tls_context()

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        if host["scheme"] == "https":
            pool["ssl_context"] = self._context
        return host, pool

    def proxy_manager_for(self, proxy: str, **options: Any) -> Any:
        if proxy.startswith("https:"):
            options["proxy_ssl_context"] = self._context
        return super().proxy_manager_for(proxy, **options)

    def send(self, request: Any, *arguments: Any, **options: Any) -> requests.Response:
        if (proxy := proxy_for(request.url)) is None:
            try:
                return super().send(request, *arguments, **options)
            except requests.exceptions.SSLError as error:  # the exporter would retry it, and never say why
                raise requests.RequestException(f"{error}. For a private CA, set SSL_CERT_FILE.") from None
        options["proxies"] = {"all": proxy.url}
        try:
            response = super().send(request, *arguments, **options)
        except requests.RequestException as error:
            raise requests.RequestException(proxy.failure(request.url, error)) from None
        if response.status_code == 407:
            response.close()
            raise requests.RequestException(proxy.failure(request.url, "407 Proxy Authentication Required"))
        return response


def routed_session() -> requests.Session:
    session = requests.Session()
    session.trust_env = False
    for scheme in ("http://", "https://"):
        session.mount(scheme, _Adapter())
    return session
