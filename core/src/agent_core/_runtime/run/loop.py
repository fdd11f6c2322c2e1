"""The one loop. Every front end, sub-agent and workflow node runs a conversation through it."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ..._base.awaiting import cancel_and_wait
from ..._base.errors import LimitExceeded, StoreError
from ..._base.events import Notice, RunEnded, RunResult, RunStarted, Status, StepEnded, StepStarted
from ..._base.messages import Message, Usage, with_unique_ids
from ..._contracts.models import send
from ..._host.plugins import describe
from ..calls.batch import Batch
from ..calls.toolbox import unwrap
from .budget import limit_reached
from .structured import with_output

if TYPE_CHECKING:
    from ..session import Session

_REPEATS_BEFORE_WARNING = 3
_CLEAN_UP_SECONDS = 2


async def converse(session: Session, prompt: Message | None, answers: Mapping[str, Any]) -> RunResult:
    """Alternate between the model and its calls until it answers, a call pauses, or a tool ends the run."""
    inbox = session.inbox
    if prompt:
        await Batch(session, {}).abandon("the user sent a new message")
    else:
        await session.toolbox.refresh()
    while True:
        batch = Batch(session, answers)
        await batch.run()
        if batch.pending:
            await session.append("spent", session.budget.spent())
            return RunResult(status="paused", pending=tuple(batch.pending))
        if batch.final:
            return RunResult(batch.final.text, output=batch.final.data)
        await inbox.review(session)
        last = session.messages[-1] if session.messages else Message("assistant")
        if last.role == "assistant" and not (prompt or inbox.steering):
            if not inbox.follow_ups:
                return RunResult(last.text)
            inbox.steering.append(inbox.follow_ups.pop(0))
        await _step(session, prompt)
        prompt, answers = None, {}


async def _step(session: Session, prompt: Message | None) -> None:
    budget, inbox, model = session.budget, session.inbox, session.model
    if news := await session.prefix.update(model):
        session.inform(news, origin="update")
    session.report_warnings()
    for queue in (inbox.context, [prompt] if prompt else [], inbox.steering):
        while queue:
            await session.add(queue.pop(0))
    budget.start_step()
    session.emit(StepStarted(budget.steps, model.name))
    reply = await send(session, session.request())
    calls = with_unique_ids(reply.calls, session.log.call_ids)
    await session.add(reply if calls is reply.calls else replace(reply, calls=calls))
    session.emit(StepEnded(budget.steps, reply.usage or Usage()))
    if reply.truncated and not calls:
        session.emit(Notice("The reply was cut off at the output limit. Raise max_tokens, or ask to continue."))
    tools = ((call, session.toolbox.get(call.name)) for call in map(unwrap, calls))
    if budget.count_repeats([call for call, tool in tools if not (tool and tool.polls)]) == _REPEATS_BEFORE_WARNING:
        session.inform("You keep making the same call. Try another way, or answer with what you have.", "repeats")


async def run(session: Session, prompt: Message | None, answers: Mapping[str, Any], output_type: Any) -> RunResult:
    """One run, with its middleware and time limit. However it ends, the history is valid and `RunEnded` is sent."""
    unused = dict(answers)

    async def plain(prompt: Message | None) -> RunResult:
        given = dict(unused)
        unused.clear()  # middleware may proceed again
        return _totalled(session, await converse(session, prompt, given))

    async def innermost(prompt: Message | None) -> RunResult:
        return await (plain(prompt) if output_type is None else with_output(session, output_type, prompt, plain))

    session.emit(RunStarted(prompt.text if prompt else ""))
    seconds = session.settings["max_seconds"]
    deadline = asyncio.timeout(seconds)
    try:
        try:
            async with deadline:
                result = await session.plugins.wrap(
                    "wrap_run", "prompt", innermost, session=session, prompt=prompt, answers=answers
                )
        except TimeoutError:
            if deadline.expired():
                raise limit_reached("max_seconds", seconds, "seconds") from None
            raise
    except BaseException as error:
        await _end_early(session, error)
        raise
    return await _end(session, result)


async def _end_early(session: Session, error: BaseException) -> None:
    status: Status = "cancelled" if not isinstance(error, Exception) else "failed"
    status = "limit" if isinstance(error, LimitExceeded) else status
    why = "the run was cancelled" if status == "cancelled" else describe(error)
    try:
        if not isinstance(error, StoreError):
            await _despite_cancelling(Batch(session, {}).abandon(why.rstrip(".")))
    finally:
        result = await _end(session, RunResult(status=status, error=session.mask(why)))
        if isinstance(error, LimitExceeded):
            error.result = result


async def _despite_cancelling(clean_up: Coroutine[Any, Any, None]) -> None:
    """A second cancel waits for the clean-up, though not for a store that hangs."""
    task = asyncio.create_task(clean_up)
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        clock = asyncio.get_running_loop().time
        deadline = clock() + _CLEAN_UP_SECONDS
        while not task.done() and clock() < deadline:
            with suppress(asyncio.CancelledError):
                await asyncio.wait([task], timeout=deadline - clock())
        await cancel_and_wait(task)
        raise


async def _end(session: Session, result: RunResult) -> RunResult:
    result = _totalled(session, result)
    session.report_warnings()
    session.emit(RunEnded(result))
    await session.events.drain()
    return result


def _totalled(session: Session, result: RunResult) -> RunResult:
    return replace(result, usage=session.budget.usage, steps=session.budget.steps, session_id=session.id)
