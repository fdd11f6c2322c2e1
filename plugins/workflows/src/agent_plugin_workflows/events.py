"""The events of a workflow. `task` is unique in a thread, and starts with `parent`, the task that holds a subgraph."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

from agent_core import Event

from .values import WorkflowResult

NodeStatus = Literal["done", "cached", "paused", "failed", "cancelled"]


@dataclass(frozen=True)
class NodeStarted(Event):
    """A node begins.

    Attributes:
        graph: The name of the graph that holds the node.
        node: The node's name.
        task: The id of this execution, unique in the thread. In a subgraph it starts with `parent`.
        parent: The task that holds the subgraph, or empty at the top.
        step: The number of the step; the first is 1.
    """

    type = "node_start"
    graph: str
    node: str
    task: str
    parent: str
    step: int


@dataclass(frozen=True)
class NodeProgress(Event):
    """A node reported something with `context.progress`.

    Attributes:
        node: The node's name.
        task: The id that its `NodeStarted` had.
        data: What the node reported.
    """

    type = "node_update"
    node: str
    task: str
    data: Any


@dataclass(frozen=True)
class NodeEnded(Event):
    """A node has stopped. Every start has one end, however the node ended.

    Attributes:
        graph: The name of the graph that holds the node.
        node: The node's name.
        task: The id that its `NodeStarted` had.
        status: "done", "cached", "paused", "failed" or "cancelled".
        seconds: How long it took, retries included.
        update: The fields that it wrote, or None if it did not finish.
        error: Why it failed, or empty.
    """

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
    """The last event of `stream`, when the workflow has finished or paused.

    Attributes:
        result: What `run` would have returned.
    """

    type = "workflow_end"
    result: WorkflowResult[Any]
