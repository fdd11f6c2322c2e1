"""The public names."""

from .checkpoints import Checkpointer, DatabaseCheckpointer, MemoryCheckpointer, SqliteCheckpointer
from .compiled import CompiledGraph, RunOptions
from .context import NodeContext, interrupt
from .edges import Arrow
from .events import NodeEnded, NodeProgress, NodeStarted, WorkflowEnded
from .graph import Graph, runnable
from .host import WorkflowAgent
from .loading import load
from .nodes import Prompt
from .state import AgentState, add_messages, append, last, merge
from .teams import Chain, Loop, Parallel
from .values import (
    END,
    START,
    CachePolicy,
    Command,
    Interrupt,
    RemoveMessage,
    RetryPolicy,
    Send,
    Snapshot,
    WorkflowResult,
)

StateGraph = Graph

__all__ = [
    "END",
    "START",
    "AgentState",
    "Arrow",
    "CachePolicy",
    "Chain",
    "Checkpointer",
    "Command",
    "CompiledGraph",
    "DatabaseCheckpointer",
    "Graph",
    "Interrupt",
    "Loop",
    "MemoryCheckpointer",
    "NodeContext",
    "NodeEnded",
    "NodeProgress",
    "NodeStarted",
    "Parallel",
    "Prompt",
    "RemoveMessage",
    "RetryPolicy",
    "RunOptions",
    "Send",
    "Snapshot",
    "SqliteCheckpointer",
    "StateGraph",
    "WorkflowAgent",
    "WorkflowEnded",
    "WorkflowResult",
    "add_messages",
    "append",
    "interrupt",
    "last",
    "load",
    "merge",
    "runnable",
]
