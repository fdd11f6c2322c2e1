"""The AG-UI routes: run, history, attach and cancel."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncGenerator, Iterable
from dataclasses import replace
from typing import TypeVar

from ag_ui import core as ui
from ag_ui.encoder import EventEncoder
from agent_core import ReasoningDelta, RunResult, TextDelta, new_id, to_json
from pydantic import BaseModel, Field, ValidationError
from pydantic_core import PydanticSerializationError
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from .access import USER, Rejected
from .agui_events import Translator, outcome
from .agui_input import Turn, saved_state, ui_messages
from .content import encoded
from .host import Host, Run, while_connected

Body = TypeVar("Body", bound=BaseModel)
_HEADERS = {"Content-Type": "text/event-stream", "Cache-Control": "no-store", "X-Accel-Buffering": "no"}
_KEEP_ALIVE = b": waiting\n\n"
_LOST = RunResult(status="failed", error="The server stopped before this run ended. What it had finished is saved.")
_encode = EventEncoder().encode


class Thread(BaseModel):
    thread_id: str = Field(alias="threadId")
    run_id: str = Field(alias="runId", default_factory=new_id)


async def parsed(request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body() or "{}")
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"])) or "the body"
        raise Rejected(400, f"This is not a valid AG-UI request. At {where}: {first['msg']}.") from None


def _wire(events: Iterable[ui.BaseEvent]) -> bytes:
    return "".join(map(_frame, events)).encode()


def _frame(event: ui.BaseEvent) -> str:
    try:
        return _encode(event)
    except PydanticSerializationError:  # a lone surrogate; once stored, it would close the thread's history for good
        return f"data: {encoded(event.model_dump(by_alias=True, exclude_none=True))}\n\n"


class RunResponse(Response):
    """Streams a run. The headers wait until the request is known to be good, so that a bad one gets its status."""

    def __init__(self, host: Host, request: ui.RunAgentInput) -> None:
        super().__init__(headers=_HEADERS)
        del self.headers["content-length"]
        self._host, self._request, self._turn = host, request, Turn(request)
        self._started = False

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        run = self._host.start(scope[USER], self._request.thread_id, self._turn)
        try:
            await while_connected(receive, self._stream(run, send))
        finally:
            if not self._turn.detached:
                run.cancel()

    async def _stream(self, run: Run, send: Send) -> None:
        request = self._request
        translator = Translator(self._turn.results)
        last: list[ui.BaseEvent] = []
        async for batch in run.batches():
            events = list(translator.translate(batch))
            if not all(isinstance(event, TextDelta | ReasoningDelta) for event in batch):
                events += self._state_change()
            if run.task.done():
                last += events
            elif events or (self._turn.client_state and not self._started):
                await self._send(send, _wire(events))
            elif not batch and self._started:
                await self._send(send, _KEEP_ALIVE)
        if run.rejection and not self._started:
            raise run.rejection
        last += [*translator.close(), *self._state_change()]
        if translator.sent_discarded_text:  # a retry began the reply anew
            last.append(ui.MessagesSnapshotEvent(messages=ui_messages(await run.session.log.branch())))
        last += translator.finish(request.thread_id, request.run_id, run.result)
        await self._send(send, _wire(last), more=False)

    def _state_change(self) -> Iterable[ui.BaseEvent]:
        turn = self._turn
        if turn.client_state and (now := encoded(turn.state)) != turn.client_state:
            turn.client_state = now
            yield ui.StateSnapshotEvent(snapshot=to_json(turn.state))

    async def _send(self, send: Send, body: bytes, more: bool = True) -> None:
        if not self._started:
            self._started = True
            body = _wire([ui.RunStartedEvent(thread_id=self._request.thread_id, run_id=self._request.run_id)]) + body
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": body, "more_body": more})


class Stream(Response):
    """Streams frames for as long as the client stays. An error before the first gets its own status."""

    def __init__(self, frames: AsyncGenerator[bytes, None]) -> None:
        super().__init__(headers=_HEADERS)
        del self.headers["content-length"]
        self._frames = frames

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await while_connected(receive, self._stream(send))

    async def _stream(self, send: Send) -> None:
        async with contextlib.aclosing(self._frames) as frames:
            first = await anext(frames)
            await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
            await send({"type": "http.response.body", "body": first, "more_body": True})
            async for frame in frames:
                await send({"type": "http.response.body", "body": frame, "more_body": True})
        await send({"type": "http.response.body"})


async def _attached(host: Host, user: str, thread: Thread, *, follow: bool) -> AsyncGenerator[bytes, None]:
    """A run that restates the thread, for any client to load. With `follow`, it goes on as the thread's run does."""
    name, translator, result = thread.thread_id, Translator(()), None
    events: list[ui.BaseEvent] = [ui.RunStartedEvent(thread_id=name, run_id=thread.run_id)]
    async with host.watching(user, name) if follow else contextlib.nullcontext() as feed:
        if feed:
            await feed.settled()
            events.append(ui.MessagesSnapshotEvent(messages=ui_messages(await host.branch(user, name, feed.head))))
            yield _wire(events)
            async for batch in feed.batches_since_head():
                yield _wire(translator.translate(batch)) or _KEEP_ALIVE
            events, result = list(translator.close()), feed.result or _LOST
    async with host.session(user, name) as session:
        if not (feed and feed.begun and feed.result) or translator.sent_discarded_text:
            events.append(ui.MessagesSnapshotEvent(messages=ui_messages(await session.log.branch())))
        events.append(ui.StateSnapshotEvent(snapshot=saved_state(session)["state"]))
        if result:
            events += translator.finish(name, thread.run_id, replace(result, pending=session.pending))
        else:
            events.append(ui.RunFinishedEvent(thread_id=name, run_id=thread.run_id, outcome=outcome(session.pending)))
    yield _wire(events)


def routes(host: Host) -> list[Route]:
    async def run(request: Request) -> Response:
        return RunResponse(host, await parsed(request, ui.RunAgentInput))

    async def history(request: Request) -> Response:
        return Stream(_attached(host, request.scope[USER], await parsed(request, Thread), follow=False))

    async def attach(request: Request) -> Response:
        return Stream(_attached(host, request.scope[USER], await parsed(request, Thread), follow=True))

    async def cancel(request: Request) -> Response:
        thread = await parsed(request, Thread)
        return JSONResponse({"cancelled": await host.cancel(request.scope[USER], thread.thread_id)})

    return [
        Route("/ag-ui", run, methods=["POST"]),
        Route("/ag-ui/history", history, methods=["POST"]),
        Route("/ag-ui/attach", attach, methods=["POST"]),
        Route("/ag-ui/cancel", cancel, methods=["POST"]),
    ]
