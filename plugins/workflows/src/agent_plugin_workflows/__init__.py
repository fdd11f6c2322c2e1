"""Typed graphs of functions, agents and tools. The public names load on first use."""

from typing import TYPE_CHECKING

from agent_core import EntryKind, Subcommand, hookimpl, lazy_names

if TYPE_CHECKING:
    from .checkpoints import Checkpointer, DatabaseCheckpointer, MemoryCheckpointer, SqliteCheckpointer
    from .compiled import CompiledGraph, RunOptions
    from .context import NodeContext, interrupt
    from .edges import Arrow
    from .events import NodeEnded, NodeProgress, NodeStarted, WorkflowEnded
    from .graph import Graph, StateGraph, runnable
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
else:
    __getattr__ = lazy_names(
        __name__,
        checkpoints=["Checkpointer", "DatabaseCheckpointer", "MemoryCheckpointer", "SqliteCheckpointer"],
        compiled=["CompiledGraph", "RunOptions"],
        context=["NodeContext", "interrupt"],
        edges=["Arrow"],
        events=["NodeEnded", "NodeProgress", "NodeStarted", "WorkflowEnded"],
        graph=["Graph", "runnable", "StateGraph"],
        host=["WorkflowAgent"],
        loading=["load"],
        nodes=["Prompt"],
        state=["AgentState", "add_messages", "append", "last", "merge"],
        teams=["Chain", "Loop", "Parallel"],
        values=[
            "END",
            "START",
            "CachePolicy",
            "Command",
            "Interrupt",
            "RemoveMessage",
            "RetryPolicy",
            "Send",
            "Snapshot",
            "WorkflowResult",
        ],
    )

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

CHECKPOINT_ENTRY = EntryKind("checkpoint")


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("workflow", "agent_plugin_workflows.cli:app", "Run, resume and draw workflows.")]


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [CHECKPOINT_ENTRY]
