"""wrap_execute: remember what cacheable tools return. It runs after the gate, so a hit is still authorised."""

import json
from collections.abc import Awaitable, Callable

from agent_core import Session, Tool, ToolCall, ToolResult, hookimpl


@hookimpl
async def wrap_execute(
    session: Session, call: ToolCall, tool: Tool, proceed: Callable[[], Awaitable[ToolResult]]
) -> ToolResult:
    cache: dict[str, ToolResult] = session.state.setdefault("result_cache", {})
    key = json.dumps([call.name, call.arguments], sort_keys=True)
    result = cache.get(key) or await proceed()
    if tool.cacheable and not result.is_error:
        cache[key] = result
    return result
