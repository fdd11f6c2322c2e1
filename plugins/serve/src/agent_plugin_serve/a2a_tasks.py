"""A2A tasks: a run told as a task's updates."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from a2a.helpers import new_data_part
from a2a.types import a2a_pb2 as a2a
from agent_core import Event, Pending, Retrying, StepStarted, TextDelta, ToolStarted, new_id

from .a2a_store import TaskStore
from .content import encoded, preview_of, question_of, sendable
from .host import Run

Update = a2a.Task | a2a.TaskStatusUpdateEvent | a2a.TaskArtifactUpdateEvent
ANSWER = "answer"
_STATES = {
    "done": a2a.TASK_STATE_COMPLETED,
    "paused": a2a.TASK_STATE_INPUT_REQUIRED,
    "blocked": a2a.TASK_STATE_REJECTED,
    "cancelled": a2a.TASK_STATE_CANCELED,
}


def set_status(task: a2a.Task, state: Any, text: str = "", data: Any = None) -> a2a.TaskStatusUpdateEvent:
    status = a2a.TaskStatus(state=state)
    status.timestamp.GetCurrentTime()
    if text:
        parts = [a2a.Part(text=sendable(text)), *([new_data_part(data)] if data else [])]
        ids = {"message_id": new_id(), "task_id": task.id, "context_id": task.context_id}
        status.message.CopyFrom(a2a.Message(role=a2a.ROLE_AGENT, parts=parts, **ids))
    task.status.CopyFrom(status)
    return a2a.TaskStatusUpdateEvent(task_id=task.id, context_id=task.context_id, status=status)


def snapshot(task: a2a.Task) -> a2a.Task:
    copy = a2a.Task()
    copy.CopyFrom(task)
    return copy


class LiveTask:
    """Keeps a task up to date with its run, for any number of watchers."""

    def __init__(self, task: a2a.Task, run: Run, store: TaskStore) -> None:
        self.task, self.run, self._store = task, run, store
        self._watchers: list[asyncio.Queue[Update | None]] = []
        self._streamed: list[str] = []  # the text of the current step
        set_status(task, a2a.TASK_STATE_WORKING)
        self.saved = asyncio.Event()  # from then on, other servers know of it
        self.following = asyncio.create_task(self._follow())

    async def watch(self) -> AsyncGenerator[Update, None]:
        """The task as it stands, and then each change."""
        queue: asyncio.Queue[Update | None] = asyncio.Queue()
        if self.following.done():
            queue.put_nowait(None)
        self._watchers.append(queue)
        try:
            yield self.current()
            while (update := await queue.get()) is not None:
                yield update
        finally:
            self._watchers.remove(queue)

    def current(self) -> a2a.Task:
        if self._streamed:
            del self.task.artifacts[:]
            self.task.artifacts.append(_answer("".join(self._streamed)))
        return snapshot(self.task)

    async def _follow(self) -> None:
        user = self.run.session.user
        vouching = asyncio.create_task(self._store.vouch_for(user, self.task.id))
        try:
            await self._store.save(user, self.task)
            self.saved.set()
            async for batch in self.run.batches():
                for event in batch:
                    self._translate(event)
            self._finish()
            await self._store.save(user, self.current())
        finally:
            self.run.cancel()
            self.saved.set()
            vouching.cancel()
            self._publish(None)

    def _translate(self, event: Event) -> None:
        if isinstance(event, TextDelta) and event.text:
            self._say(event.text)
        elif isinstance(event, StepStarted | Retrying):  # what was said before a call is not the answer
            self._streamed = []
        elif isinstance(event, ToolStarted):
            self._publish(set_status(self.task, a2a.TASK_STATE_WORKING, f"Calling {event.call.name}"))

    def _say(self, text: str, last: bool = False) -> None:
        update = a2a.TaskArtifactUpdateEvent(task_id=self.task.id, context_id=self.task.context_id, last_chunk=last)
        update.artifact.CopyFrom(_answer(text))
        update.append = bool(self._streamed)
        self._streamed.append(text)
        self._publish(update)

    def _finish(self) -> None:
        result = self.run.result
        if result.status == "done":
            if "".join(self._streamed) != result.text:
                self._streamed = []
            self._say("" if self._streamed else result.text, last=True)
        text, data = _question(result.pending) if result.pending else (result.error, None)
        self._publish(set_status(self.task, _STATES.get(result.status, a2a.TASK_STATE_FAILED), text, data))

    def _publish(self, update: Update | None) -> None:
        for queue in self._watchers:
            queue.put_nowait(update)


def _answer(text: str) -> a2a.Artifact:
    return a2a.Artifact(artifact_id=ANSWER, name=ANSWER, parts=[a2a.Part(text=sendable(text))])


def _question(pending: Sequence[Pending]) -> tuple[str, Any]:
    """One at a time, so that a plain "yes" can mean only one thing."""
    first = pending[0]
    shown = preview_of(first) or f"{first.tool} {encoded(first.arguments)}"
    text = f"{first.prompt}\n{shown}\nAnswer yes or no." if first.kind == "approval" else question_of(first)
    return text or f"{first.tool} needs an answer.", {"id": first.call_id, "kind": first.kind, "tool": first.tool}
