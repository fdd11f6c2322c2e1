"""One conversation's commands: in the foreground, in the background and on terminals."""

from __future__ import annotations

import asyncio
import re

from agent_core import Notice, Session, ToolContext, ToolError, ToolResult
from agent_core.kit.output import LiveText, Output, readable
from agent_core.kit.process import Job, outcome, run, shell_argv, start, tool_result

DEFAULT_TIMEOUT_MS = 120_000
LONGEST_TIMEOUT_MS = 600_000
MOST_RUNNING = 32
_MEANT_TO_OUTLIVE = re.compile(r"\b(nohup|disown)\b")


class Background:
    def __init__(self, id: str, command: str, job: Job, log: Output, terminal: bool) -> None:
        self.id, self.command, self.job, self.terminal = id, command, job, terminal
        self.log = log
        """For the user, whose looking must not use up what the model has yet to read."""
        self.unsent_line = ""
        self.end_known = self.killed = False

    @property
    def status(self) -> str:
        return "running" if self.job.running else "killed" if self.killed else outcome(self.job)

    def report(self) -> ToolResult:
        """The output since the last report."""
        self.end_known = not self.job.running
        text = readable(self.job.stdout.take()).rstrip() or "(no new output)"
        details = {"summary": self.status, "exit_code": self.job.exit_code}
        return ToolResult(f"{text}\n[{self.id}: {self.status}]", details=details)


class Jobs:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.background: dict[str, Background] = {}
        self._finished: list[Job] = []  # They may have left children running.
        self._watchers: list[asyncio.Task[None]] = []

    @classmethod
    def of(cls, session: Session) -> Jobs:
        if "shell" not in session.state:
            session.state["shell"] = cls(session)
        jobs: Jobs = session.state["shell"]
        return jobs

    def get(self, id: str) -> Background:
        if found := self.background.get(id) or self.background.get(f"bash_{id}"):
            return found
        known = ", ".join(self.background) or "none (jobs end when the program exits)"
        raise ToolError(f"There is no job {id!r}. Jobs: {known}.")

    def rows(self) -> list[tuple[str, str, str, str]]:
        return [
            (each.id, each.status, f"{each.job.duration:.0f} s", " ".join(each.command.split())[:100])
            for each in self.background.values()
        ]

    async def run(self, context: ToolContext, command: str, timeout_ms: int) -> ToolResult:
        seconds = min(timeout_ms or DEFAULT_TIMEOUT_MS, LONGEST_TIMEOUT_MS) / 1000
        with LiveText(context.progress) as live:
            job = await run(
                _argv(command), session=self._session, timeout=seconds, merge_stderr=True, on_output=live.add
            )
        if not _MEANT_TO_OUTLIVE.search(command):
            self._finished.append(job)
        return tool_result(job, timeout_advice="Raise timeout_ms, or use run_in_background.")

    async def start(self, command: str, timeout_ms: int = 0, *, terminal: bool = False) -> Background:
        if sum(each.job.running for each in self.background.values()) >= MOST_RUNNING:
            raise ToolError(f"{MOST_RUNNING} jobs are running. Stop one with kill_bash first.")
        log = Output()
        job = await start(
            _argv(command),
            session=self._session,
            timeout=timeout_ms / 1000 or None,
            merge_stderr=True,
            tty=terminal,
            on_output=lambda text: log.feed(text.encode()),
        )
        entry = Background(self._next_id(), command, job, log, terminal)
        self.background[entry.id] = entry
        self._watchers.append(asyncio.create_task(self._announce_end(entry)))
        return entry

    def _next_id(self) -> str:
        """A resumed conversation may mention earlier jobs, and their ids must not come to mean new ones."""
        earlier = ((message.details or {}).get("bash_id", "") for message in self._session.messages)
        return f"bash_{1 + max((int(id[5:]) for id in (*earlier, *self.background) if id), default=0)}"

    async def kill(self, entry: Background) -> None:
        entry.killed |= entry.job.running
        await entry.job.stop()

    async def _announce_end(self, entry: Background) -> None:
        await entry.job.wait()
        await asyncio.sleep(0)  # Lets a call that was waiting for the end report it instead.
        if not entry.end_known:
            news = f"Background job {entry.id} ({entry.command[:100]}) ended: {entry.status}."
            self._session.inform(f"{news} bash_output has its output.", origin="shell")
            self._session.emit(Notice(self._session.mask(news), "info"))

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        jobs = [*self._finished, *(each.job for each in self.background.values())]
        await asyncio.gather(*(job.stop() for job in jobs))


def _argv(command: str) -> list[str]:
    if not command.strip():
        raise ToolError("The command is empty.")
    if len(command.encode(errors="replace")) > 120_000:
        raise ToolError("The command is over 120,000 bytes. Write it to a file and run that.")
    return shell_argv(command)
