"""Certificates for the HTTP client."""

from __future__ import annotations

import os
import ssl

from .._base.errors import ConfigError

__all__ = ["tls_context"]


def tls_context() -> ssl.SSLContext | bool:
    """The `ssl` argument for an aiohttp connector, so that it trusts what the CA variables name.

    Returns:
        A context for REQUESTS_CA_BUNDLE or CURL_CA_BUNDLE. Otherwise True, which stands for aiohttp's own context;
        that follows SSL_CERT_FILE and SSL_CERT_DIR.

    Raises:
        ConfigError: The bundle cannot be loaded.
    """
    bundle = os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("CURL_CA_BUNDLE")
    if not bundle or os.environ.get("SSL_CERT_FILE"):
        return True
    try:
        return ssl.create_default_context(cafile=bundle)
    except OSError as error:
        raise ConfigError(f"The CA bundle {bundle} cannot be loaded: {error}. Check REQUESTS_CA_BUNDLE.") from None
