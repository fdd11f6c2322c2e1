import contextlib

import pytest

from tests.plugins.providers.helpers import KEY


@pytest.fixture
def stand_in(monkeypatch):
    """Starts a vendor's stand-in, and points that vendor's variables at it."""
    with contextlib.ExitStack() as stack:

        def start(vendor, play):
            server = stack.enter_context(vendor(play))
            monkeypatch.setenv(vendor.variable, server.url)
            monkeypatch.setenv(vendor.variable.replace("BASE_URL", "API_KEY"), KEY)
            return server

        yield start
