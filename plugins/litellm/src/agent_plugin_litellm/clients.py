"""Closing litellm's HTTP clients when nobody can be using them.

litellm caches them by event loop, for every agent and for the program itself, so no agent may close them. Left open,
each `run_sync` would leak a connection. So they are closed when their loop ends.
"""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Any

_closers: dict[asyncio.AbstractEventLoop, AsyncGenerator[None, None]] = {}


async def close_clients_with_loop(litellm: Any) -> None:
    if (loop := asyncio.get_running_loop()) not in _closers:
        _closers[loop] = _closer(litellm.in_memory_llm_clients_cache, loop)
        await anext(_closers[loop])


async def _closer(cache: Any, loop: asyncio.AbstractEventLoop) -> AsyncGenerator[None, None]:
    """A loop finishes its suspended generators as it shuts down, and has no other hook for that."""
    suffix = cache.update_cache_key_with_event_loop("")
    try:
        yield
    finally:
        del _closers[loop]
        for key in [key for key in list(cache.cache_dict) if key.endswith(suffix)]:
            client = cache.cache_dict.get(key)
            cache.delete_cache(key)
            with contextlib.suppress(Exception):  # the cache holds many kinds of client, and the loop must still end
                await client.close()
