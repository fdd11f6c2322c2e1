"""Our tools as an MCP server. Each call passes the hooks and the gate, with nobody to ask."""

from __future__ import annotations

import asyncio
from contextlib import nullcontext
from typing import Any

from agent_core import Session, Tool
from mcp import types
from mcp.server import Server
from mcp.server.stdio import stdio_server

from . import MCP_FIRST_WAIT, content


async def serve_stdio(session: Session) -> None:
    one_at_a_time = asyncio.Lock()
    session.settings[MCP_FIRST_WAIT] = 0  # no other server is used, so none is started

    async def offered() -> dict[str, Tool]:
        # Other servers' tools are left out: the client can reach them itself, and one of them may be this server.
        return {name: tool for name, tool in (await session.toolbox.refresh()).items() if not name.startswith("mcp__")}

    async def list_tools(context: Any, params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_listed(tool) for tool in (await offered()).values()])

    async def call_tool(context: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        if not (tool := (await offered()).get(params.name)):
            text = f"There is no tool called {params.name}."
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)
        async with nullcontext() if tool.parallel else one_at_a_time:
            return content.to_protocol(await session.call_tool(tool.name, params.arguments))

    server = Server("agent-core", version=content.version(), on_list_tools=list_tools, on_call_tool=call_tool)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())


def _listed(tool: Tool) -> types.Tool:
    hints = types.ToolAnnotations(read_only_hint=tool.read_only, idempotent_hint=tool.idempotent)
    return types.Tool(name=tool.name, description=tool.description, input_schema=tool.schema, annotations=hints)
