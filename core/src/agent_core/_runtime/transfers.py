"""The tool with which one agent hands a conversation to another, and what it leaves in the log."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .._base.errors import ToolError
from .._base.messages import Message
from .._contracts.tools import Tool, ToolContext
from .log import HANDOFF, Log

if TYPE_CHECKING:
    from .agent import Agent

PREFIX = "transfer_to_"
DECLINED = "handoff_declined"  # the origin of the message that undoes a transfer


class Transferred(Exception):
    """Every call of the last reply has its result, and one of them was a transfer."""


def transfer_tool(to: Agent) -> Tool:
    async def transfer(context: ToolContext) -> str:
        if earlier := due_transfer(context.session.log):
            raise ToolError(f"The conversation already goes to {earlier}.")
        return f"Transferred. You are now the agent {to.name}; go on with the user's request."

    about = f"Hand this conversation to the agent {to.name}, which answers from then on. {to.description}"
    return Tool(transfer, name=PREFIX + to.name, description=about.strip(), read_only=True, parallel=False)


def target_of(message: Message) -> str:
    is_transfer = message.role == "tool" and message.tool.startswith(PREFIX) and not message.is_error
    return message.tool.removeprefix(PREFIX) if is_transfer else ""


def due_transfer(log: Log) -> str:
    """The agent that the last reply chose, unless the log says that it has taken over."""
    for entry in reversed(log._window):
        if entry.kind == HANDOFF or (entry.kind == "message" and entry.data.role != "tool"):
            break
        if entry.kind == "message" and (name := target_of(entry.data)):
            return name
    return ""
