"""wrap_tool: a guard that turns a call down and tells the model what to do instead."""

import re
from collections.abc import Awaitable, Callable

from agent_core import ToolCall, ToolResult, hookimpl

required = True  # if this plugin cannot be registered, start-up stops


@hookimpl
async def wrap_tool(call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
    paths = [str(call.arguments.get("path"))] if call.name in ("write", "edit") else []
    if call.name == "apply_patch":
        paths = re.findall(r"(?m)^\s*\*\*\* [\w ]+:(.+)", str(call.arguments.get("input")))
    if any(path.strip().endswith(".lock") for path in paths):
        return ToolResult("Lock files are generated. Run the package manager instead.", is_error=True)
    return await proceed(call)
