"""What every model adapter shares: one request, adapted until the server accepts it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import orjson

from .._base.errors import ProviderError
from .._base.events import Event, Notice, TextDelta
from .._base.messages import Attachment, Json, Message
from .._contracts.models import Model, Request
from ..kit.http import UNREADABLE, Http, unreadable
from .context_window import Window
from .dialects import STATE_REFUSED, Dialect, Dialects
from .endpoints import host_of, join_url

if TYPE_CHECKING:
    from .._contracts.tools import Tool
    from .._runtime.session import Session

_MOST_ADAPTATIONS = 12


class Reply(Protocol):
    """Assembles a message from the events of a stream, or from one whole body."""

    @property
    def finished(self) -> bool: ...
    def add(self, event: Json, /) -> None: ...
    def message(self) -> Message: ...


def checked_message(reply: Reply, host: str) -> Message:
    """The reply's message. A field of the wrong type must not get into the history."""
    try:
        message = reply.message()
        for call in message.calls:
            if not (isinstance(call.id, str) and isinstance(call.name, str) and isinstance(call.arguments, dict)):
                raise TypeError("a tool call has a field of the wrong type")
    except UNREADABLE as error:
        raise unreadable(host, error) from error
    counts = (count for name, count in vars(message.usage).items() if name != "cost") if message.usage else ()
    if not all(isinstance(count, int | float) and count >= 0 for count in counts):
        return replace(message, usage=None)  # the answer is still good
    return message


class WireModel(Model):
    """`name` is what users call it, and `wire_name` what the server does. A protocol gives `body` and `reply`.

    `body` finds these in `request.options`: "thinking", "tool_choice", "cache_key" (empty with caching off)
    and "quirks", which `Dialect` describes.
    """

    path: ClassVar[str]

    def __init__(
        self,
        name: str,
        base_url: str,
        key: str = "",
        *,
        wire_name: str = "",
        headers: Mapping[str, str] | None = None,
        quirks: Iterable[str] = (),
    ) -> None:
        self.name, self.wire_name, self.base_url = name, wire_name or name, base_url
        self.host, self.quirks = host_of(base_url), frozenset(quirks)
        self.headers = {**self.key_headers(key), **(headers or {})}
        self._window = Window(base_url, self.wire_name, self.headers)

    def key_headers(self, key: str) -> dict[str, str]:
        return {"Authorization": f"Bearer {key}"} if key else {}

    def body(self, request: Request) -> Json:
        raise NotImplementedError

    def reply(self, emit: Callable[[Event], None]) -> Reply:
        raise NotImplementedError

    async def exchange(self, body: Json, request: Request, session: Session) -> Message:
        reply = self.reply(request.emit)
        whole = await session.shared(Http).post_model_request(
            join_url(self.base_url, self.path),
            self.headers,
            orjson.dumps(body),
            reply.add,
            idle_timeout=session.settings["idle_timeout"],
            stream=request.stream,
        )
        if not (whole or reply.finished):
            raise ProviderError("The reply ended before it was complete.", "unavailable")
        return checked_message(reply, self.host)

    async def context_window(self, session: Session) -> int | None:
        return await self._window.discover(session)

    async def complete(self, request: Request, session: Session) -> Message:
        dialect = session.shared(Dialects).of(self)
        request = _with_options(request, session)
        for _ in range(_MOST_ADAPTATIONS):
            lessons = dialect.lessons
            adapted = dialect.prepare(request, session)
            body = dialect.adjust(self.body(adapted), session)
            try:
                reply = await self._ask(body, adapted, request, session, dialect)
            except ProviderError as error:
                # A concurrent request may have met the same refusal first.
                if dialect.lessons == lessons and not dialect.learn(error, adapted, body, session):
                    raise
            else:
                await self._window.warn_if_clipped(request, reply, session)
                return reply
        raise ProviderError(f"{self.host} refused {_MOST_ADAPTATIONS} forms of the request. Try another model.")

    async def _ask(self, body: Json, adapted: Request, request: Request, session: Session, dialect: Dialect) -> Message:
        if request.tools and "text_calls" in adapted.options["quirks"]:
            from .text_calls import with_parsed_calls

            def emit(event: Event) -> None:  # the text holds the calls, so it is shown once they are taken out
                if not isinstance(event, TextDelta):
                    request.emit(event)

            reply = with_parsed_calls(await self.exchange(body, replace(adapted, emit=emit), session), request.tools)
            if reply.text:
                request.emit(TextDelta(reply.text))
            return reply
        reply = await self.exchange(body, adapted, session)
        if request.tools and not reply.calls and '"name"' in reply.text:
            from .text_calls import with_parsed_calls

            if with_parsed_calls(reply, request.tools).calls and dialect.first_time("prose call"):
                advice = "Set text_tool_calls (AGENT_TEXT_TOOL_CALLS=1) to have such calls run."
                session.emit(Notice(f"{self.name} wrote a tool call as plain text, so it did not run. {advice}"))
        return reply

    def own_state(self, message: Message, quirks: frozenset[str]) -> Json:
        """Signatures and the like go back only to the model that made them."""
        usable = message.model == self.name and "no_state" not in quirks and STATE_REFUSED not in message.wire
        return (message.state or {}) if usable else {}


def _with_options(request: Request, session: Session) -> Request:
    settings, is_step = session.settings, request.purpose == "step"
    defaults = {
        "thinking": settings.get("thinking", "") if is_step else "",
        "cache_key": session.id[-64:] if is_step and settings.get("prompt_cache", True) else "",
    }
    return replace(request, options=defaults | request.options)


def fragment(value: Any) -> orjson.Fragment:
    """JSON that is encoded now and copied into each later request."""
    return orjson.Fragment(orjson.dumps(value))


def encoded_tools(tools: Iterable[Tool], key: str, encode: Callable[[Tool], Json]) -> list[Any]:
    return [tool.wire.get(key) or tool.wire.setdefault(key, fragment(encode(tool))) for tool in tools]


def data_url(attachment: Attachment) -> str:
    return f"data:{attachment.media_type};base64,{attachment.data}"


def wire_id(call_id: str, shorten: bool) -> str:
    """Nine letters and digits are the one form of id that every server accepts."""
    if not shorten or (len(call_id) == 9 and call_id.isalnum() and call_id.isascii()):
        return call_id
    import base64
    import hashlib

    return base64.b32encode(hashlib.sha256(call_id.encode()).digest()).decode()[:9]
