"""Running sub-agents. One in the background belongs to the run that started it, which waits for its report."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from agent_core import (
    AgentError,
    Json,
    LimitExceeded,
    Message,
    RunResult,
    Session,
    StoreError,
    ToolContext,
    ToolError,
    ToolResult,
    cancel_and_wait,
    core_settings,
)

from . import DELEGATED, MAX_SUBAGENTS, REPORTS_ENTRY, SUBAGENT_MAX_STEPS, TEAM
from .definitions import DEFAULT, Definition, find
from .isolation import in_worktree, worktree_name
from .roles import narrow, overrides

ORIGIN = "subagents"
LONGEST_REPORT = 100_000
_CANNOT_WAIT = "a background task cannot wait for an answer, so say in your report what is left to do"


async def start(
    context: ToolContext, prompt: str, description: str, agent: str, background: bool, worktree: bool
) -> ToolResult:
    session = context.session
    if not prompt.strip():
        raise ToolError("The prompt is empty. Describe the whole job, since the sub-agent sees nothing else.")
    job = Job(session, find(session, agent) if agent else DEFAULT, description, prompt)
    if worktree or job.definition.worktree:
        job.worktree = worktree_name(context, job.name)
    team: Team = session.state.get(TEAM) or session.state.setdefault(TEAM, Team(session))
    if background and session.running:  # outside a run, nobody would collect the report
        return team.launch(job)
    async with team.slots:
        return await job.report(lambda: context.delegate(job.name, prompt, job.prepare, **job.settings))


class Job:
    def __init__(self, parent: Session, definition: Definition, description: str, prompt: str) -> None:
        self.parent, self.definition, self.prompt = parent, definition, prompt
        self.worktree = ""  # its name, if the job has one
        self.name = " ".join(description.split())[:60] or ("task" if definition is DEFAULT else definition.name)
        steps = min(
            definition.max_steps or parent.settings[SUBAGENT_MAX_STEPS], parent.settings[core_settings.MAX_STEPS]
        )
        self.settings: Json = overrides(parent, definition) | {"max_steps": steps, "active_agent": definition.name}

    def prepare(self, child: Session) -> None:
        self.child = child
        child.state[DELEGATED] = True
        narrow(child, self.definition)
        if self.worktree:  # the parent's rules name paths in the parent's checkout, and must hold for their copies too
            child.restrict(*(str(rule) for each in self.parent.rights.restrictions for rule in each.deny))

    async def unattended(self) -> RunResult:
        self.prepare(self.parent.child(self.name, **self.settings))
        async with self.child as child:
            result = await child.run(self.prompt)
            while result.pending:
                result = await child.resume({pending.call_id: _CANNOT_WAIT for pending in result.pending})
        return result

    async def report(self, work: Callable[[], Awaitable[RunResult]]) -> ToolResult:
        if not self.worktree:
            return await self._outcome(work)
        return await in_worktree(self.parent, self.worktree, self.settings, lambda: self._outcome(work))

    async def _outcome(self, work: Callable[[], Awaitable[RunResult]]) -> ToolResult:
        """A limit of the shared budget needs no passing on: the parent meets it with its own next request."""
        try:
            result = await work()
        except StoreError:
            raise
        except LimitExceeded as error:
            out_of_steps = error.result and error.result.steps >= self.settings["max_steps"]
            why = f"It used all its {self.settings['max_steps']} steps." if out_of_steps else str(error)
            return ToolResult(f"The sub-agent did not finish. {why}{self._progress()}", is_error=True)
        except AgentError as error:
            return ToolResult(f"The sub-agent failed: {error}{self._progress()}", is_error=True)
        details = {"summary": f"{result.steps} steps, {result.usage.total_tokens:,} tokens", "session": self.child.id}
        return ToolResult(result.text or "The sub-agent finished without a report.", details=details)

    def _progress(self) -> str:
        """What the parent needs so as not to do the same work again."""
        messages = self.child.messages if hasattr(self, "child") else ()
        said = [message.text for message in messages if message.role == "assistant" and message.text]
        calls = [f"\n- {call.name} {call.arguments!s:.120}" for message in messages for call in message.calls]
        text = f"\nIts last calls, whose effects remain:{''.join(calls[-10:])}" if calls else ""
        return text + (f"\nIts last message:\n{said[-1]}" if said else "")


class Team:
    """The sub-agents of one run."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.slots = asyncio.Semaphore(session.settings[MAX_SUBAGENTS])
        self._tasks: dict[asyncio.Task[None], str] = {}

    def launch(self, job: Job) -> ToolResult:
        label = f"Background task {len(self._tasks) + 1} ({job.name})"

        async def work() -> None:
            async with self.slots:
                result = await job.report(job.unattended)
            self.session.steer(self.session.mask(f"{label} reports:\n{result.text[:LONGEST_REPORT]}"), ORIGIN)

        self._tasks[asyncio.create_task(work())] = label
        text = f"{label} has started. Its report will come as a message; if you have nothing else to do, end your turn."
        return ToolResult(text, details={"summary": "in the background"})

    def _working(self) -> list[asyncio.Task[None]]:
        for task in self._tasks:
            if task.done():
                task.result()  # a failure of the store ends the run
        return [task for task in self._tasks if not task.done()]

    async def finish(self, result: RunResult, proceed: Callable[[Message | None], Awaitable[RunResult]]) -> RunResult:
        """Keep the run going until the model has seen every report."""
        inbox = self.session.inbox
        while self._tasks and result.status == "done" and ((working := self._working()) or inbox.steering):
            if inbox.steering:
                result = await proceed(None)
            else:  # what the user types meanwhile is answered too
                await asyncio.wait(working, timeout=0.1, return_when=asyncio.FIRST_COMPLETED)
        if self._tasks and result.status == "paused":  # the run may resume in another process
            await asyncio.gather(*self._working())
            await self.session.append(REPORTS_ENTRY, {"version": 1, "reports": self._take_reports()})
        return result

    def _take_reports(self) -> list[str]:
        return [message.text for message in self.session.inbox.withdraw(ORIGIN)]

    async def stop(self) -> None:
        unfinished = [label for task, label in self._tasks.items() if not task.done()]
        await cancel_and_wait(*self._tasks)
        for label in unfinished:
            self.session.inform(f"{label} was stopped before it finished; it may have had effects.", ORIGIN)
