"""A session's tools, as the functions that one script calls."""

from __future__ import annotations

import asyncio
import contextlib
from collections import Counter
from collections.abc import Awaitable, Callable
from typing import Any

from agent_core import (
    AgentError,
    Json,
    Session,
    Suspend,
    Tool,
    ToolError,
    ToolResult,
    cancel_and_wait,
    core_settings,
    resolve,
    to_json,
)

from . import CODEMODE_MAX_CALLS, script

_MOST_LISTED = 20


class Calls:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._slots = asyncio.Semaphore(session.settings[core_settings.MAX_PARALLEL_TOOLS])
        self._writing = asyncio.Lock()
        self._tasks: set[asyncio.Task[Any]] = set()
        self._closed = False
        self.count = self._finished = 0
        self._changing: list[str] = []
        self.stopped: asyncio.Future[AgentError | ToolResult] = asyncio.get_running_loop().create_future()
        """What ends the script in a way that it cannot catch: a limit, a failed store, or a tool's final result."""

    @property
    def cut_off(self) -> int:
        """How many calls gave no result."""
        return self.count - self._finished

    def functions(self) -> dict[str, Callable[..., Awaitable[Any]]]:
        """A refused tool is among them, so that the gate says why it may not be called."""

        def function_for(name: str) -> Callable[..., Awaitable[Any]]:
            async def function(*ordered: Any, **named: Any) -> Any:
                return await self._call(name, self._named(name, ordered, named))

            return function

        async def tool_call(name: str, arguments: Json | None = None) -> Any:
            if not (isinstance(name, str) and isinstance(arguments, dict | None)):
                raise TypeError("tool_call takes a tool's name and a dict of its arguments.")
            return await self._call(name, arguments or {})

        names = [*self._session.toolbox.known, "tool_search"]
        respelled = {name.replace("-", "_"): function_for(name) for name in names if "-" in name}
        return respelled | {name: function_for(name) for name in names} | {"tool_call": tool_call}

    def _named(self, name: str, ordered: tuple[Any, ...], named: Json) -> Json:
        tool = self._session.toolbox.get(name)
        parameters = list(tool.schema.get("properties", ())) if tool and ordered else []
        if len(ordered) == 1 and isinstance(ordered[0], dict) and not named and ordered[0].keys() <= {*parameters}:
            return ordered[0]
        if len(ordered) > len(parameters) or named.keys() & set(parameters[: len(ordered)]):
            raise TypeError(f"Pass the arguments of {name} by name: {', '.join(parameters) or 'it has none'}.")
        return dict(zip(parameters, ordered, strict=False)) | named

    async def _call(self, name: str, arguments: Json) -> Any:
        session = self._session
        if self.count >= (most := session.settings[CODEMODE_MAX_CALLS]):
            self.stop(ToolError(f"A script makes at most {most:,} calls (codemode_max_calls)."))
        if self._closed:
            raise RuntimeError("The script has ended.")
        tool = session.toolbox.meant_by(name)
        if name == "tool_call" or (tool and tool.name in (script.name, "tool_call")):
            raise RuntimeError(f"A script cannot call {name} this way.")
        self.count += 1
        self._tasks.add(task := asyncio.create_task(self._in_turn(name, tool, to_json(arguments))))
        task.add_done_callback(self._tasks.discard)
        try:
            result = await task
        except Suspend as pause:
            self._finished += 1
            raise RuntimeError(
                f"{name} waits for an answer ({pause.prompt}), which a script cannot. Call it directly."
            ) from None
        except AgentError as error:
            self.stop(error)
            raise RuntimeError(str(error)) from None
        self._finished += 1
        if result.is_error:
            raise RuntimeError(f"{name}: {result.text}")
        if result.final:
            self.stop(result)
        if result.data is not None:
            return to_json(result.data)
        unseen = "\n[A script gets no attachments. Call the tool directly to see them.]" if result.attachments else ""
        return result.text + unseen

    async def _in_turn(self, name: str, tool: Tool | None, arguments: Json) -> ToolResult:
        """Two edits of one file at the same time would lose one, so calls that write take turns."""
        turn = self._writing if await self._writes(tool, arguments) else contextlib.nullcontext()
        async with turn, self._slots:
            result = await self._session.call_tool(name, arguments, separate=True)
        if tool and not tool.read_only and result.outcome not in ("refused", "skipped"):
            self._changing.append(f"{tool.name} {next(iter(arguments.values()), '')!s:.60}".strip())
        return result

    async def _writes(self, tool: Tool | None, arguments: Json) -> bool:
        if tool is None or tool.parallel or tool.effects is None:
            return False
        try:
            effects = await resolve(tool.effects(self._session, tool.validate(arguments)))
        except Exception:  # arguments in another agent's words, or wrong ones, which the call will name
            return True
        return any(effect.kind in ("write", "state") for effect in effects)

    def stop(self, why: AgentError | ToolResult) -> None:
        self._closed = True
        if not self.stopped.done():
            self.stopped.set_result(why)

    async def close(self) -> None:
        """No call outlives its script."""
        self._closed = True
        await cancel_and_wait(*self._tasks)

    def effects_that_remain(self) -> str:
        """So that the model does not repeat them when it mends a script that failed."""
        if not self._changing:
            return ""
        listed = self._changing
        if len(listed) > _MOST_LISTED:
            counts = Counter(each.partition(" ")[0] for each in listed)
            listed = [*(f"{name} {count} times" for name, count in counts.items()), f"the last was {listed[-1]}"]
        return f"These calls had already run, and their effects remain: {'; '.join(listed)}"
