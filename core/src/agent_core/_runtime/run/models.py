"""A session's models, and the one way in which a request is sent."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from ..._base.errors import ProviderError
from ..._base.events import Event, Retrying
from ..._base.messages import Message, Usage, valid_history
from ..._config import core_settings
from ..._config.settings import Settings
from ..._contracts.models import Model, ModelCatalog, ModelInfo, Request, estimate_tokens
from ..._host.hooks import SessionHooks
from ..services import Services
from .budget import Budget

DEFAULT_WINDOW = 128_000
LONGEST_WAIT = 300  # seconds; a server that asks for more is treated as being out of quota


class Models:
    """The models that a session can reach, as `session.models`."""

    def __init__(
        self,
        settings: Settings,
        hooks: SessionHooks,
        services: Callable[[], Services],
        mask: Callable[[str], str],
        emit: Callable[[Event], None],
    ) -> None:
        self._settings, self._hooks, self._services, self._mask, self._emit = settings, hooks, services, mask, emit
        self._given: Model | None = None

    @property
    def given(self) -> Model | None:
        """The session's model if that was given as an object, and so has no name in the settings."""
        return self._given

    def resolve(self, name: str) -> Model:
        """The model of that name, with this session's URL and key; an empty name gives the default model.

        Raises:
            ConfigError: No provider serves it, or its key is missing.
        """
        return self._services().model(name, self._settings)

    def info(self, model: Model | None = None) -> ModelInfo:
        """A model's limits and prices, by default the session's: from the settings, the model, then the catalog."""
        model = model or self._current()
        catalog: ModelCatalog | None = None if model.info else self._services().find(ModelCatalog)
        info = model.info or (catalog and catalog.lookup(model.name)) or ModelInfo()
        if (price := self._settings[core_settings.INPUT_PRICE]) is not None:
            info = info._replace(input_price=price)
        if (price := self._settings[core_settings.OUTPUT_PRICE]) is not None:
            info = info._replace(output_price=price)
        return info

    async def context_window(self, model: Model | None = None) -> int:
        """The tokens that a model reads, by default the session's. A local server may be asked; 128,000 if unknown."""
        model = model or self._current()
        known = self._settings[core_settings.MODEL_CONTEXT_LENGTH] or await model.context_window(self._hooks.session)
        return known or self.info(model).context_window or DEFAULT_WINDOW

    def _current(self) -> Model:
        return self._given or self.resolve(self._settings[core_settings.MODEL])

    def _choose(self, model: str | Model) -> None:
        self._given = None if isinstance(model, str) else model
        self._settings[core_settings.MODEL] = model if isinstance(model, str) else None

    async def _send(self, request: Request, budget: Budget) -> Message:
        """Send a request through the middleware, with retries, and charge for it."""

        async def charged(request: Request) -> Message:
            info = self.info(request.model)
            budget._check_spending(priced=info.cost(Usage()) is not None, model=request.model.name)
            reply = await self._with_retries(replace(request, messages=valid_history(request.messages)))
            usage = reply.usage or _estimate(request, reply)
            if usage.cost is None and (cost := info.cost(usage)) is not None:
                usage = replace(usage, cost=cost)
            budget._charge(usage)
            return replace(reply, usage=usage, model=reply.model or request.model.name)

        return await self._hooks.wrap("wrap_model", "request", charged, request=request)

    async def _with_retries(self, request: Request) -> Message:
        retries, attempt = self._settings[core_settings.MAX_RETRIES], 0
        while True:
            try:
                return await request.model.complete(request, self._hooks.session)
            except ProviderError as error:
                error.args = (self._mask(str(error)),)
                attempt += 1
                if not error.retryable or attempt > retries:
                    raise
                if (error.retry_after or 0) > LONGEST_WAIT:
                    raise ProviderError(f"{error} It asks to wait {error.retry_after:.0f} s.", "quota") from None
                delay = self._backoff(attempt) if error.retry_after is None else error.retry_after
                self._emit(Retrying(attempt, retries, round(delay, 2), str(error)))
                await asyncio.sleep(delay)

    def _backoff(self, attempt: int) -> float:
        jitter = 1 + time.monotonic() % 0.01 * 25  # up to a quarter, so that concurrent runs spread out
        doubled = self._settings[core_settings.RETRY_DELAY] * 2.0 ** min(attempt - 1, 16)
        return min(doubled, 30) * jitter


def _estimate(request: Request, reply: Message) -> Usage:
    """For a server that reports no usage; without it, token and cost limits would never bind."""
    return Usage(len(request.system) // 4 + estimate_tokens(request.messages), estimate_tokens([reply]))
