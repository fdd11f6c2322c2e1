"""Models and their providers, and the one way in which a request is sent."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from .._base.errors import ProviderError
from .._base.events import Event, Retrying
from .._base.messages import Json, Message, Usage, valid_history

if TYPE_CHECKING:
    from .._runtime.session import Session
    from .tools import Tool

DEFAULT_WINDOW = 128_000
LONGEST_WAIT = 300  # seconds; a server that asks for more is treated as being out of quota


class ModelInfo(NamedTuple):
    """Prices are dollars per million tokens."""

    context_window: int | None = None
    max_output_tokens: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None

    def cost(self, usage: Usage) -> float | None:
        if self.input_price is None or self.output_price is None:
            return None
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        read = self.input_price if self.cache_read_price is None else self.cache_read_price
        write = self.input_price if self.cache_write_price is None else self.cache_write_price
        cached = usage.cache_read_tokens * read + usage.cache_write_tokens * write
        return (fresh * self.input_price + cached + usage.output_tokens * self.output_price) / 1e6


class ModelCatalog(Protocol):
    """An optional service that knows prices and windows."""

    def lookup(self, name: str) -> ModelInfo | None: ...


class Model:
    """One model at one endpoint. It lives until the agent closes, which calls `aclose` if there is one."""

    name = ""  # recorded in its messages, so that their `state` returns to it alone
    info: ModelInfo | None = None  # overrides the catalog

    async def complete(self, request: Request, session: Session) -> Message:
        """Make one attempt. Report deltas to `request.emit`, and raise `ProviderError` on failure."""
        raise NotImplementedError

    async def context_window(self, session: Session) -> int | None:
        """The window that the server really has, if it can be asked."""
        return None


def _ignore(event: Event) -> None:
    pass


@dataclass(frozen=True)
class Request:
    model: Model
    system: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    stream: bool = True
    purpose: str = "step"  # anything else is outside the history
    options: Json = field(default_factory=dict)  # from middleware to providers, such as "thinking"
    emit: Callable[[Event], None] = _ignore


def model_info(session: Session, model: Model) -> ModelInfo:
    """The settings, then the model's own word, then the catalog."""
    catalog = None if model.info else session.find_service(ModelCatalog)
    info = model.info or (catalog and catalog.lookup(model.name)) or ModelInfo()
    prices: dict[str, Any] = {key: session.settings[key] for key in ("input_price", "output_price")}
    return info._replace(**{key: price for key, price in prices.items() if price is not None})


async def send(session: Session, request: Request) -> Message:
    """Send a request through the middleware, with retries, and charge for it."""

    async def attempt_all(request: Request) -> Message:
        info = model_info(session, request.model)
        session.budget.check_spending(priced=info.cost(Usage()) is not None, model=request.model.name)
        reply = await _with_retries(session, replace(request, messages=valid_history(request.messages)))
        usage = reply.usage or _estimate(request, reply)
        if usage.cost is None and (cost := info.cost(usage)) is not None:
            usage = replace(usage, cost=cost)
        session.budget.charge(usage)
        return replace(reply, usage=usage, model=reply.model or request.model.name)

    return await session.plugins.wrap("wrap_model", "request", attempt_all, session=session, request=request)


async def _with_retries(session: Session, request: Request) -> Message:
    retries, attempt = session.settings["max_retries"], 0
    while True:
        try:
            return await request.model.complete(request, session)
        except ProviderError as error:
            error.args = (session.mask(str(error)),)
            attempt += 1
            if not error.retryable or attempt > retries:
                raise
            if (error.retry_after or 0) > LONGEST_WAIT:
                raise ProviderError(f"{error} It asks to wait {error.retry_after:.0f} s.", "quota") from None
            jitter = 1 + time.monotonic() % 0.01 * 25  # up to a quarter, so that concurrent runs spread out
            backoff = min(session.settings["retry_delay"] * 2 ** min(attempt - 1, 16), 30) * jitter
            delay = backoff if error.retry_after is None else error.retry_after
            session.emit(Retrying(attempt, retries, round(delay, 2), str(error)))
            await asyncio.sleep(delay)


def estimate_tokens(messages: Iterable[Message]) -> int:
    """About four bytes a token, and a flat rate for an image."""
    total = 0
    for message in messages:
        if "tokens" not in message.wire:
            size = len(message.text.encode(errors="replace")) + sum(len(str(c.arguments)) + 40 for c in message.calls)
            message.wire["tokens"] = size // 4 + 4 + 1500 * len(message.attachments)
        total += message.wire["tokens"]
    return total


def _estimate(request: Request, reply: Message) -> Usage:
    """For a server that reports no usage; without it, token and cost limits would never bind."""
    return Usage(len(request.system) // 4 + estimate_tokens(request.messages), estimate_tokens([reply]))
