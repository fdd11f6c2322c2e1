"""Running the `lifespan` hooks as a conversation opens and closes."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator
from typing import Any

from .._base.awaiting import resolve
from .._base.errors import AgentError, describe_error
from .._host.hooks import SessionHooks


class Lifespans:
    def __init__(self, hooks: SessionHooks) -> None:
        self._hooks, self._stack = hooks, contextlib.AsyncExitStack()

    async def enter(self) -> None:
        """A plugin that cannot set up stops the session: it may have been about to narrow its rights."""
        for hook in self._hooks.plugins.implementations("lifespan"):
            try:
                await self._enter(hook({"session": self._hooks.session}))
            except AgentError:
                raise
            except Exception as error:
                remedy = f"Mend it, or pass --no-plugin {hook.plugin}."
                raise AgentError(
                    f"The plugin {hook.plugin} failed to start: {describe_error(error)}. {remedy}"
                ) from error

    async def _enter(self, lifespan: Any) -> None:
        if inspect.isgenerator(lifespan):
            self._stack.callback(self._tear_down, lifespan)
            next(lifespan, None)
        elif inspect.isasyncgen(lifespan):
            self._stack.push_async_callback(self._tear_down_async, lifespan)
            await anext(lifespan, None)
        else:
            await resolve(lifespan)

    async def exit(self) -> None:
        """In reverse order. One plugin's failure does not skip another's tear-down."""
        await self._stack.aclose()

    def _tear_down(self, lifespan: Any) -> None:
        with self._reported():
            next(lifespan, None)

    async def _tear_down_async(self, lifespan: Any) -> None:
        with self._reported():
            await anext(lifespan, None)

    @contextlib.contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._hooks.plugins.warn(f"A plugin failed to shut down: {describe_error(error)}")
