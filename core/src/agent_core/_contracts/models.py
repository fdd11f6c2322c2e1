"""Models, and what they are asked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple, Protocol

from .._base.events import Event
from .._base.messages import Json, Message, Usage
from .tools import Tool

if TYPE_CHECKING:
    from .._runtime.session import Session


class ModelInfo(NamedTuple):
    """What is known of a model. None means unknown, and prices are dollars per million tokens.

    Attributes:
        context_window: The most tokens that it reads.
        max_output_tokens: The most that it writes in one reply.
        input_price: For input that the cache did not serve or take.
        output_price: For output, reasoning included.
        cache_read_price: For input that the cache served; by default the input price.
        cache_write_price: For input that the cache took; by default the input price.
    """

    context_window: int | None = None
    max_output_tokens: int | None = None
    input_price: float | None = None
    output_price: float | None = None
    cache_read_price: float | None = None
    cache_write_price: float | None = None

    def cost(self, usage: Usage) -> float | None:
        """The dollars that this usage costs, or None without both an input and an output price."""
        if self.input_price is None or self.output_price is None:
            return None
        fresh = usage.input_tokens - usage.cache_read_tokens - usage.cache_write_tokens
        read = self.input_price if self.cache_read_price is None else self.cache_read_price
        write = self.input_price if self.cache_write_price is None else self.cache_write_price
        cached = usage.cache_read_tokens * read + usage.cache_write_tokens * write
        return (fresh * self.input_price + cached + usage.output_tokens * self.output_price) / 1e6


class ModelCatalog(Protocol):
    """An optional service that knows prices and windows."""

    def lookup(self, name: str) -> ModelInfo | None:
        """What is known of the model that users call `name`, if anything."""


class Model:
    """One model at one endpoint. Subclass it and give `complete`.

    It lives until the agent closes, which calls its `aclose` if it has one.

    Attributes:
        name: What users call it. It is recorded in its messages, so that their `state` returns to it alone.
        info: Its window and prices, in place of the catalog's.
    """

    name = ""  # recorded in its messages, so that their `state` returns to it alone
    info: ModelInfo | None = None

    async def complete(self, request: Request, session: Session) -> Message:
        """Make one attempt at a request, reporting deltas to `request.emit`, and return the assistant's message.

        Raises:
            ProviderError: It failed. The core retries by the error's `kind`.
        """
        raise NotImplementedError

    async def context_window(self, session: Session) -> int | None:
        """The window that the server really has, if it can be asked."""
        return None


def _ignore(event: Event) -> None:
    pass


@dataclass(frozen=True)
class Request:
    """What a model is asked. `wrap_model` may pass on another, made with `dataclasses.replace`.

    Attributes:
        model: Who is asked.
        system: The system prompt.
        messages: The history, oldest first.
        tools: What the model may call.
        temperature: None leaves it to the model.
        max_tokens: The most tokens in the reply; None leaves it to the model.
        stream: Whether the reply should come in pieces.
        purpose: "step" for a step of the conversation. Anything else is outside the history.
        options: From middleware to providers, which ignore the keys that they do not know.
        emit: Takes the reply's `TextDelta` and `ReasoningDelta` events.
    """

    model: Model
    system: str
    messages: Sequence[Message]
    tools: Sequence[Tool] = ()
    temperature: float | None = None
    max_tokens: int | None = None
    stream: bool = True
    purpose: str = "step"
    options: Json = field(default_factory=dict)
    emit: Callable[[Event], None] = _ignore


def estimate_tokens(messages: Iterable[Message]) -> int:
    """Roughly how many tokens the messages take: four bytes to a token, and a flat rate for an attachment."""
    total = 0
    for message in messages:
        if "tokens" not in message.wire:
            size = len(message.text.encode(errors="replace")) + sum(len(str(c.arguments)) + 40 for c in message.calls)
            message.wire["tokens"] = size // 4 + 4 + 1500 * len(message.attachments)
        total += message.wire["tokens"]
    return total
