"""wrap_run: once the model has answered, ask it to check its work."""

from collections.abc import Awaitable, Callable

from agent_core import Message, RunResult, hookimpl


@hookimpl
async def wrap_run(prompt: Message | None, proceed: Callable[[Message | None], Awaitable[RunResult]]) -> RunResult:
    result = await proceed(prompt)
    if result.status != "done":
        return result
    return await proceed(Message("user", "Check your answer, then give it again.", origin="double_check"))
