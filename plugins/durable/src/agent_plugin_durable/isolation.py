"""A job that has lost two workers runs alone, so that one which kills them takes no other job down with it."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator

_SUSPICIOUS_LOSSES = 2
_SECONDS_PER_LOSS = 0.2


class Isolation:
    def __init__(self) -> None:
        self._door = asyncio.Lock()
        self._inside = 0
        self._empty = asyncio.Event()
        self._empty.set()

    @contextlib.asynccontextmanager
    async def turn(self, losses: int) -> AsyncIterator[None]:
        if losses >= _SUSPICIOUS_LOSSES:
            await asyncio.sleep((losses - _SUSPICIOUS_LOSSES) * _SECONDS_PER_LOSS)  # the less suspect go first
            async with self._door:
                await self._empty.wait()
                yield
            return
        async with self._door:
            self._inside += 1
            self._empty.clear()
        try:
            yield
        finally:
            self._inside -= 1
            if not self._inside:
                self._empty.set()
