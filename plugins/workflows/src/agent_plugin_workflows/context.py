"""What a running node can do besides returning an update: ask a person, call a tool, report progress."""

from __future__ import annotations

from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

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
    from .engine import Run
    from .journal import Task

current_node: ContextVar[NodeContext] = ContextVar("current_node")
UNKNOWN_OUTCOME = "was cut off while it ran, so its outcome is unknown. Check before repeating it."


class Paused(BaseException):
    """Not an `Exception`, so that a node's own error handling lets it pass."""

    def __init__(self, *interrupts: Interrupt) -> None:
        self.interrupts = interrupts


def interrupt(value: Any = "") -> Any:
    """Pause and show `value` to a person. On resuming, the node starts again and this returns the answer."""
    if (context := current_node.get(None)) is None:
        raise AgentError("interrupt() works only inside a workflow's node.")
    return context.interrupt(value)


class NodeContext:
    """A function node gets this as its second argument, if it has one."""

    def __init__(self, run: Run, task: Task, attempt: int) -> None:
        self.run, self.task, self.attempt = run, task, attempt
        self._questions = self._calls = 0

    @property
    def node(self) -> str:
        return self.task.node

    @property
    def step(self) -> int:
        """Counted from the thread's latest input; the first is 1."""
        return self.run.head.step + 1

    @property
    def key(self) -> str:
        """The same for every attempt at this task and for no other task: an idempotency key."""
        return f"{self.run.journal.thread}/{self.task.id}"

    @property
    def session(self) -> Session:
        assert self.run.scope.session, "a graph whose nodes take a context always has a session"
        return self.run.scope.session

    def progress(self, data: Any) -> None:
        """Send a `NodeProgress` event. Safe to call from any thread."""
        self.session.emit(NodeProgress(self.node, self.run.path_of(self.task), data))

    def interrupt(self, value: Any = "") -> Any:
        self._questions += 1
        return self.wait_for(str(self._questions), value)

    def answer_to(self, name: str) -> Any:
        return self.run.journal.read(self.task.id, f"answer {self.task.id}/{name}", UNSET)

    def question(self, name: str, value: Any, kind: str = "question", data: Any = None) -> Interrupt:
        return Interrupt(f"{self.task.id}/{name}", self.node, value, kind, data)

    def wait_for(self, name: str, value: Any, kind: str = "question", data: Any = None) -> Any:
        if (answer := self.answer_to(name)) is UNSET:
            raise Paused(self.question(name, value, kind, data))
        return answer

    async def may_repeat(self, what: str) -> bool:
        """For work that was cut off. A job asks a person, whose answer holds for one try; other runs have `restart`."""
        if not self.run.is_job:
            return False
        asked = self.run.journal.read(self.task.id, "repeats", 0)
        answer = self.wait_for(f"again{asked}", f"{what} {UNKNOWN_OUTCOME} Run it again?", "approval")
        await self.run.journal.note(self.task.id, "repeats", asked + 1)
        return Approval.of(answer).allowed

    async def call_tool(self, tool: Any, arguments: Json | None = None) -> ToolResult:
        """Call a tool, or the session's tool of that name, through the gate.

        When the node runs again, after an interrupt or a crash, a call that had finished returns its saved result.
        """
        self._calls += 1
        key, arguments = f"call{self._calls}", arguments or {}
        if isinstance(tool, str):
            return await self._call(self.session, key, tool, arguments)
        tool = as_tool(tool)
        async with self.session.child(self.node, tools=[tool]) as child:  # no other node gains the tool
            return await self._call(child, key, tool.name, arguments)

    async def _call(self, session: Session, key: str, name: str, arguments: Json) -> ToolResult:
        journal, call = self.run.journal, [name, to_json(arguments)]
        memo: Json = journal.read(self.task.id, key) or {"pauses": 0, "state": "new"}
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
            idempotent = getattr((await session.tools()).get(name), "idempotent", False)
            if not (idempotent or await self.may_repeat(f"The call to {name}")):
                return ToolResult(f"The call to {name} {UNKNOWN_OUTCOME}", is_error=True)

        async def record(state: str, **more: Any) -> None:
            memo.update(more, state=state)
            await journal.note(self.task.id, key, dict(memo))

        while True:
            resumed = answer = None
            if pause := memo.get("pause"):
                answer = self.wait_for(f"{key}.{memo['pauses']}", pause["prompt"], pause["kind"], pause["data"])
                if not pause["asked"]:
                    resumed = Pending("", name, arguments, pause["kind"], pause["prompt"], pause["data"])
                elif (approval := Approval.of(answer)).allowed:
                    memo["approved"] = [*memo["approved"], *pause["asked"]]
                else:
                    text = f"Refused by the user{f': {approval.reason}' if approval.reason else '.'}"
                    result = ToolResult(text, is_error=True, details={"refused": True})
                    break
            await record("started")
            try:
                result = await session.call_tool(
                    name, arguments, approved=memo["approved"], resumed=resumed, answer=answer
                )
                break
            except Suspend as raised:
                pause = {"prompt": raised.prompt, "kind": raised.kind, "data": raised.data}
                pause["asked"] = list(raised.asked) if isinstance(raised, ApprovalPause) else []
                await record("paused", pause=pause, pauses=memo["pauses"] + 1)
        await record("done", result=vars(result))
        return result

    async def forget_failed_calls(self) -> None:
        """After the node has failed, so that its next attempt makes those calls again."""
        for key in (f"call{number + 1}" for number in range(self._calls)):
            memo = self.run.journal.read(self.task.id, key)
            if memo and memo["state"] == "done" and memo["result"]["is_error"]:
                await self.run.journal.note(self.task.id, key, {"state": "new", "pauses": memo["pauses"]})
