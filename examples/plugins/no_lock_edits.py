"""wrap_tool: a guard that turns a call down and tells the model what to do instead."""

from collections.abc import Awaitable, Callable

from agent_core import ToolCall, ToolResult, hookimpl

required = True  # if this plugin cannot be registered, start-up stops


@hookimpl
async def wrap_tool(call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
    if call.name in ("write", "edit") and str(call.arguments.get("path")).endswith(".lock"):
        return ToolResult("Lock files are generated. Run the package manager instead.", is_error=True)
    return await proceed(call)
