"""The public names."""

from .checkpoints import Checkpointer, DatabaseCheckpointer, MemoryCheckpointer, SqliteCheckpointer
from .compiled import CompiledGraph
from .context import NodeContext, interrupt
from .events import NodeEnded, NodeProgress, NodeStarted, WorkflowEnded
from .graph import Graph, runnable
from .host import WorkflowAgent
from .loading import load
from .nodes import Prompt
from .state import AgentState, add_messages, append, last, merge
from .teams import Chain, Loop, Parallel
from .values import END, START, CachePolicy, Command, Interrupt, RetryPolicy, Send, Snapshot, WorkflowResult

StateGraph = Graph

__all__ = [
    "END",
    "START",
    "AgentState",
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
    "RetryPolicy",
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
