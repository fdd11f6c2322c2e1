"""Certificates for the HTTP client."""

from __future__ import annotations

import contextlib
import os
import ssl
import sys
import threading
from collections.abc import Iterator
from typing import Any

from .._base.errors import ConfigError

_load_roots = ssl.SSLContext.set_default_verify_paths
_lock = threading.RLock()


def tls_context() -> ssl.SSLContext | bool:
    """True stands for aiohttp's own context, which already follows SSL_CERT_FILE and SSL_CERT_DIR."""
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if not bundle or os.environ.get("SSL_CERT_FILE"):
        return True
    try:
        return ssl.create_default_context(cafile=bundle)
    except OSError as error:
        raise ConfigError(f"The CA bundle {bundle} cannot be loaded: {error}. Check REQUESTS_CA_BUNDLE.") from None


def import_aiohttp() -> Any:
    """As it is imported, aiohttp reads every root certificate twice: a third of a short run. Put that off."""
    with _lock, contextlib.nullcontext() if "aiohttp" in sys.modules else _roots_deferred():
        import aiohttp
    return aiohttp


@contextlib.contextmanager
def _roots_deferred() -> Iterator[None]:
    """Contexts made meanwhile load their roots when they first connect. Until then they trust nothing."""
    ssl.SSLContext.set_default_verify_paths = _load_on_first_use  # type: ignore[method-assign,assignment]
    try:
        yield
    finally:
        del ssl.SSLContext.set_default_verify_paths  # uncovers the inherited one


def _load_on_first_use(context: ssl.SSLContext) -> None:
    methods = ("wrap_bio", "wrap_socket")

    def loading_first(method: str) -> Any:
        def wrap(*args: Any, **kwargs: Any) -> Any:
            with _lock:
                if method in vars(context):
                    _load_roots(context)
                    for each in methods:
                        delattr(context, each)
            return getattr(context, method)(*args, **kwargs)

        return wrap

    vars(context).update({method: loading_first(method) for method in methods})
