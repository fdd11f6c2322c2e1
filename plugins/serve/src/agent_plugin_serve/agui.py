"""The AG-UI routes: run, history and cancel."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TypeVar

from ag_ui import core as ui
from ag_ui.encoder import EventEncoder
from agent_core import ReasoningDelta, TextDelta, new_id, to_json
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
_encode = EventEncoder().encode


class Thread(BaseModel):
    thread_id: str = Field(alias="threadId")
    run_id: str = Field(alias="runId", default_factory=new_id)


async def _parsed(request: Request, model: type[Body]) -> Body:
    try:
        return model.model_validate_json(await request.body())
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


def routes(host: Host) -> list[Route]:
    async def run(request: Request) -> Response:
        return RunResponse(host, await _parsed(request, ui.RunAgentInput))

    async def history(request: Request) -> Response:
        """A run that only restates the thread, so that any client can load it."""
        thread = await _parsed(request, Thread)
        ids = {"thread_id": thread.thread_id, "run_id": thread.run_id}
        async with host.session(request.scope[USER], thread.thread_id) as session:
            events = [
                ui.RunStartedEvent.model_validate(ids),
                ui.MessagesSnapshotEvent(messages=ui_messages(await session.log.branch())),
                ui.StateSnapshotEvent(snapshot=saved_state(session)["state"]),
                ui.RunFinishedEvent.model_validate(ids | {"outcome": outcome(session.pending)}),
            ]
        return Response(_wire(events), headers=_HEADERS)

    async def cancel(request: Request) -> Response:
        running = host.runs.get((request.scope[USER], (await _parsed(request, Thread)).thread_id))
        if running:
            await running.stop()
        return JSONResponse({"cancelled": bool(running)})

    return [
        Route("/ag-ui", run, methods=["POST"]),
        Route("/ag-ui/history", history, methods=["POST"]),
        Route("/ag-ui/cancel", cancel, methods=["POST"]),
    ]
