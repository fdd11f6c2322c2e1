"""The events of a workflow. `task` is unique in a thread, and starts with `parent`, the task that holds a subgraph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from agent_core import Event

from .values import WorkflowResult

NodeStatus = Literal["done", "cached", "paused", "failed", "cancelled"]


@dataclass(frozen=True)
class NodeStarted(Event):
    """A node begins."""

    type = "node_start"
    graph: str
    node: str
    task: str
    parent: str
    step: int


@dataclass(frozen=True)
class NodeProgress(Event):
    """A node reported something with `context.progress`."""

    type = "node_update"
    node: str
    task: str
    data: Any


@dataclass(frozen=True)
class NodeEnded(Event):
    """Every start has one end, however the node ended. `update` is what it wrote."""

    type = "node_end"
    graph: str
    node: str
    task: str
    status: NodeStatus
    seconds: float
    update: Any = None
    error: str = ""


@dataclass(frozen=True)
class WorkflowEnded(Event):
    """The last event of `stream`, when the workflow has finished or paused."""

    type = "workflow_end"
    result: WorkflowResult[Any]
