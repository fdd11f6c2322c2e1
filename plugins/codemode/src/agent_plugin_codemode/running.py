"""Running one script in a Monty worker, which has no files, network or environment."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from typing import Any

from agent_core import AgentError, Session, ToolContext, ToolError, ToolResult, cancel_and_wait
from agent_core.kit.output import Output
from pydantic_monty import AsyncMonty, MontyError, MontyRuntimeError, MontySyntaxError, ResourceLimits

from . import CODEMODE_MAX_CALLS, CODEMODE_MEMORY_MB, CODEMODE_SECONDS
from .calling import Calls

_SHOWN_BYTES = 30_000
_MOST_PRINTED = 20_000_000
_LONGEST_ERROR = 4_000


class Printout:
    def __init__(self, session: Session, stop: Callable[[ToolError], None]) -> None:
        self._output = Output(_SHOWN_BYTES, lambda: session.workspace.spill_dir, session.agent.secrets)
        self._size, self._stop = 0, stop

    def add(self, stream: str, text: str) -> None:
        self._size += len(text)
        if self._size > _MOST_PRINTED:
            self._stop(ToolError(f"The script printed over {_MOST_PRINTED // 10**6} MB. Print only what you need."))
        else:
            self._output.feed(text.encode(errors="replace"))

    def text(self) -> str:
        return self._output.text().rstrip()


async def run_script(context: ToolContext, code: str) -> ToolResult:
    session = context.session
    if not code.strip():
        raise ToolError("The code is empty.")
    calls = Calls(session)
    printout = Printout(session, calls.stop)
    running = asyncio.create_task(_evaluate(session, code, calls, printout))
    endings: list[asyncio.Future[Any]] = [running, calls.stopped]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await calls.close()
        await cancel_and_wait(running)
        printed = printout.text()
    match calls.stopped.result() if calls.stopped.done() else running.result():
        case ToolResult() as final:
            return final
        case ToolError() as error:
            failure = str(error)
        case AgentError() as error:
            raise error
        case _:
            failure = ""
    if calls.cut_off and not failure:
        failure = f"The script ended without awaiting {calls.cut_off} of its calls, which were stopped. Await each one."
    details = {"summary": "1 call" if calls.count == 1 else f"{calls.count} calls"}
    if failure:
        text = "\n".join(filter(None, (printed, failure, calls.effects_that_remain())))
        return ToolResult(text, is_error=True, details=details)
    return ToolResult(printed or f"The script printed nothing, and made {details['summary']}.", details=details)


async def _evaluate(session: Session, code: str, calls: Calls, printout: Printout) -> ToolError | None:
    settings = session.settings
    limits: ResourceLimits = {
        "max_feed_duration_secs": settings[CODEMODE_SECONDS],
        "max_total_sleep_secs": settings[CODEMODE_SECONDS],
        "max_memory": settings[CODEMODE_MEMORY_MB] * 2**20,
        "max_suspensions": 1000 + 5 * settings[CODEMODE_MAX_CALLS],  # a call takes a few, and so does a clock reading
    }
    try:
        async with AsyncMonty() as pool, pool.checkout(script_name="script", limits=limits) as worker:
            await worker.feed_run("import asyncio, json, re")  # which models tend to forget
            value: Any = await worker.feed_run(code, external_lookup=calls.functions(), print_callback=printout.add)
            if isinstance(value, str) and value.startswith("<coroutine "):
                return ToolError("The last expression is a call that is not awaited. Put `await` before it.")
            if value is not None:
                printout.add("stdout", str(value)[: _MOST_PRINTED // 2])
    except (MontyRuntimeError, MontySyntaxError) as error:
        return ToolError(error.display("traceback")[-_LONGEST_ERROR:] + _remedy(error.exception()))
    except (MontyError, RuntimeError, OSError) as error:
        return ToolError(f"The script was stopped: {error}")
    return None


def _remedy(error: BaseException) -> str:
    if isinstance(error, NameError):
        return "\nIf that is meant to be a tool, tool_search has the names."
    if isinstance(error, TypeError) and "JSON object must be" in str(error):
        return "\nA tool's data comes already parsed. Use it without json.loads."
    if isinstance(error, NotImplementedError) and "gather" in str(error):
        return "\nTo go on past failures, gather calls of an async function of your own that catches RuntimeError."
    if isinstance(error, PermissionError | ImportError):
        return "\nA script has no files, programs or packages of its own. Use tools, as in `await read(path=...)`."
    if isinstance(error, TimeoutError | MemoryError):
        return "\nDo less in one script; the limits are codemode_seconds and codemode_memory_mb."
    return ""
