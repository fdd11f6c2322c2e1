"""What a running node can do besides returning an update: ask a person, call a tool, report progress."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from agent_core import (
    AgentError,
    Approval,
    ApprovalPause,
    Json,
    Pending,
    Session,
    Suspend,
    ToolResult,
    as_tool,
    to_json,
)

from .events import NodeProgress
from .values import UNSET, Interrupt

if TYPE_CHECKING:
    import typing_extensions

    from .engine import Run
    from .journal import Task

    Deps = typing_extensions.TypeVar("Deps", default=Any)
else:
    Deps = TypeVar("Deps")

current_node: ContextVar[NodeContext] = ContextVar("current_node")
UNKNOWN_OUTCOME = "was cut off while it ran, so its outcome is unknown. Check before repeating it."


class Paused(BaseException):
    """Not an `Exception`, so that a node's own error handling lets it pass."""

    def __init__(self, *interrupts: Interrupt) -> None:
        self.interrupts = interrupts


def interrupt(value: Any = "") -> Any:
    """Pause the workflow to ask a person.

    On resuming, the node starts again from its first line, so what comes before this call must be safe to repeat.

    Args:
        value: What to show. It becomes `Interrupt.value`.

    Returns:
        The answer that was given to `resume`.

    Raises:
        AgentError: It was called outside a node.
    """
    if (context := current_node.get(None)) is None:
        raise AgentError("interrupt() works only inside a workflow's node.")
    return context.interrupt(value)


class NodeContext(Generic[Deps]):
    """What a running node can do besides returning an update. A function `(state, context)` gets one.

    Attributes:
        attempt: Which try this is under the node's `RetryPolicy`; the first is 1.
    """

    def __init__(self, run: Run, task: Task, attempt: int) -> None:
        self._graph_run, self._graph_task, self.attempt = run, task, attempt
        self._questions = self._calls = 0

    @property
    def node(self) -> str:
        """The node's name."""
        return self._graph_task.node

    @property
    def step(self) -> int:
        """The number of this step, counted from the thread's latest input; the first is 1."""
        return self._graph_run.head.step + 1

    @property
    def key(self) -> str:
        """The same for every attempt at this task and for no other task: an idempotency key."""
        return f"{self._graph_run.journal.thread}/{self._graph_task.id}"

    @property
    def session(self) -> Session:
        """The session that the workflow runs in, whose model, rights and budget the node shares."""
        assert self._graph_run.scope.session, "a graph whose nodes take a context always has a session"
        return self._graph_run.scope.session

    @property
    def deps(self) -> Deps:
        """What the run was given as `deps=`. Write `NodeContext[Shop]` to give it a type."""
        deps: Deps = self.session.deps
        return deps

    def progress(self, data: Any) -> None:
        """Send a `NodeProgress` event that carries `data`. Safe to call from any thread."""
        self.session.emit(NodeProgress(self.node, self._graph_run.path_of(self._graph_task), data))

    def interrupt(self, value: Any = "") -> Any:
        """Pause and show `value` to a person. On resuming, the node starts again and this returns the answer.

        Answers are matched to a node's questions by the order in which it asks them.
        """
        self._questions += 1
        return self._wait_for(str(self._questions), value)

    def _answer_to(self, name: str) -> Any:
        """Return the saved answer to this task's question `name`, or the marker `UNSET`. It never pauses."""
        return self._graph_run.journal.read(self._graph_task.id, f"answer {self._graph_task.id}/{name}", UNSET)

    def _question(self, name: str, value: Any, kind: str = "question", data: Any = None) -> Interrupt:
        """Build the `Interrupt` that `wait_for` would pause with for these arguments, without pausing."""
        return Interrupt(f"{self._graph_task.id}/{name}", self.node, value, kind, data)

    def _wait_for(self, name: str, value: Any, kind: str = "question", data: Any = None) -> Any:
        """Like `interrupt`, for a question that is known by its name and not by its order.

        Args:
            name: Unique among this task's questions, and the same when the node runs again.
            value: What to show.
            kind: "question", "approval" or "breakpoint".
            data: Anything else that whoever answers needs.

        Returns:
            The answer. Until there is one, the workflow pauses here.
        """
        if (answer := self._answer_to(name)) is UNSET:
            raise Paused(self._question(name, value, kind, data))
        return answer

    async def _may_repeat(self, what: str, *, ask: bool = False) -> bool:
        """Decide whether work that was cut off, with an unknown outcome, may run again.

        A durable job pauses to ask a person, whose answer holds for one try. Other runs get False; they have
        `resume(restart=True)`.

        Args:
            what: The work, as the subject of a sentence, such as "The call to deploy".
            ask: Pause to ask in any run.
        """
        if not (ask or self._graph_run.is_job):
            return False
        asked = self._graph_run.journal.read(self._graph_task.id, "repeats", 0)
        answer = self._wait_for(f"again{asked}", f"{what} {UNKNOWN_OUTCOME} Run it again?", "approval")
        await self._graph_run.journal.note(self._graph_task.id, "repeats", asked + 1)
        return Approval.of(answer).allowed

    async def call_tool(self, tool: Any, arguments: Json | None = None) -> ToolResult:
        """Call a tool under the session's permissions. If it needs a person's answer, the workflow pauses.

        When the node runs again, after an interrupt or a crash, a call that had finished returns its saved result.

        Args:
            tool: A tool, a function, or the name of one of the session's tools.
            arguments: The arguments by name.

        Returns:
            The result. A call that failed or was refused has `is_error` set.

        Raises:
            AgentError: The node ran again and made a different call at this point.
        """
        self._calls += 1
        key, arguments = f"call{self._calls}", arguments or {}
        if isinstance(tool, str):
            return await self._call(self.session, key, tool, arguments)
        tool = as_tool(tool)
        async with self.session.child(self.node, tools=[tool]) as child:  # no other node gains the tool
            return await self._call(child, key, tool.name, arguments)

    async def _call(self, session: Session, key: str, name: str, arguments: Json) -> ToolResult:
        journal, call = self._graph_run.journal, [name, to_json(arguments)]
        memo: Json = journal.read(self._graph_task.id, key) or {"pauses": 0, "state": "new"}
        if memo["state"] == "new":
            memo = {"call": call, "pauses": memo["pauses"], "approved": []}
        elif memo["call"] != call:
            raise AgentError(
                f"The node {self.node} made a different call to {name} when it ran again. "
                "Work out changing values, such as the time, in an earlier node."
            )
        elif memo["state"] == "done":
            return ToolResult(**memo["result"])
        elif memo["state"] == "started":
            idempotent = getattr((await session.toolbox.refresh()).get(name), "idempotent", False)
            if not (idempotent or await self._may_repeat(f"The call to {name}")):
                return ToolResult(f"The call to {name} {UNKNOWN_OUTCOME}", is_error=True)

        async def record(state: str, **more: Any) -> None:
            memo.update(more, state=state)
            await journal.note(self._graph_task.id, key, dict(memo))

        while True:
            resumed = answer = None
            if pause := memo.get("pause"):
                answer = self._wait_for(f"{key}.{memo['pauses']}", pause["prompt"], pause["kind"], pause["data"])
                if not pause["asked"]:
                    resumed = Pending("", name, arguments, pause["kind"], pause["prompt"], pause["data"])
                elif not (approval := Approval.of(answer)).allowed:
                    result = ToolResult.error(str(approval.refusal()), "refused")
                    break
                elif approval.arguments and pause.get("tool") != name:
                    result = ToolResult.error(f"Refused: the user edited a call that {name} makes itself.", "refused")
                    break
                else:
                    memo["approved"] = [*memo["approved"], *pause["asked"]]
                    memo["edits"] = memo.get("edits", {}) | to_json(approval.arguments or {})
            await record("started")
            try:
                result = await session.call_tool(
                    name, arguments | memo.get("edits", {}), approved=memo["approved"], resumed=resumed, answer=answer
                )
                break
            except Suspend as raised:
                pause = {"prompt": raised.prompt, "kind": raised.kind, "data": raised.data}
                pause["asked"] = list(raised.asked) if isinstance(raised, ApprovalPause) else []
                pause["tool"] = raised.call.name if isinstance(raised, ApprovalPause) and raised.call else ""
                await record("paused", pause=pause, pauses=memo["pauses"] + 1)
        await record("done", result=vars(result))
        return result

    async def _forget_failed_calls(self) -> None:
        """Drop the saved results of failed calls, so that the next attempt makes them again.

        The engine calls this when the node raises an error.
        """
        for key in (f"call{number + 1}" for number in range(self._calls)):
            memo = self._graph_run.journal.read(self._graph_task.id, key)
            if memo and memo["state"] == "done" and memo["result"]["is_error"]:
                await self._graph_run.journal.note(self._graph_task.id, key, {"state": "new", "pauses": memo["pauses"]})
