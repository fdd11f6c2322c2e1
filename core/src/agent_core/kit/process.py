"""Running programs: `run` waits for one, and `start` returns a `Job` to poll, write to and stop.

Given a `session`, the program goes through that session's executor (so it obeys a sandbox), starts in its workspace,
gets no provider keys, and spills long output to a file. Without one it runs on this machine, unconfined.
Neither function asks the policy: declare the command as an effect of your tool.
"""

from __future__ import annotations

import asyncio
import codecs
import os
import shutil
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypedDict, Unpack

from .._base.results import ToolResult
from .._contracts.executor import Confiner, Executor, Launch, Process, Stream
from ._local import LocalProcess
from .output import Output, readable

if TYPE_CHECKING:
    from .._runtime.session import Session

__all__ = [
    "UNATTENDED",
    "Job",
    "LocalExecutor",
    "Options",
    "Output",
    "outcome",
    "run",
    "shell_argv",
    "start",
    "tool_result",
]

UNATTENDED: Mapping[str, str] = {
    **dict.fromkeys(["PAGER", "GIT_PAGER", "MANPAGER", "GH_PAGER"], "cat"),
    **dict.fromkeys(["EDITOR", "VISUAL", "GIT_EDITOR", "GIT_SEQUENCE_EDITOR"], "true"),
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "NO_COLOR": "1",
    "TERM": "dumb",
}
"""Variables that keep common programs from waiting for a person. They are part of the default environment."""


class Options(TypedDict, total=False):
    """The keywords of `run` and `start`.

    Attributes:
        session: Run through this session's executor, in its workspace and without provider keys.
        cwd: The working folder. By default the session's, or else ours.
        env: The whole environment, in place of the default.
        extra_env: Variables to add to it.
        timeout: Seconds until the program is stopped and marked `timed_out`. None by default.
        limit: Bytes kept of each stream, half from each end: 30,000 by default, None for all.
        merge_stderr: Interleave stderr with stdout. False by default.
        tty: Attach all three streams to a pseudo-terminal.
        writable: Folders besides the workspace that a sandbox lets the program write.
        on_output: Called with the text of either stream as it arrives. With a `session`, known secrets are masked.
        looking: Run it confined to looking, through the `Confiner` of the `session`.
        vetted: With `looking`, it may read git's history and settings even if they hold a secret. See `Launch`.
        encoding: What the program writes where it does not write UTF-8. Its output is then collected as UTF-8.
    """

    session: Session | None
    cwd: Path
    env: Mapping[str, str]
    extra_env: Mapping[str, str]
    timeout: float | None
    limit: int | None
    merge_stderr: bool
    tty: bool
    writable: Sequence[Path]
    on_output: Callable[[str], None] | None
    looking: bool
    vetted: bool
    encoding: str | None


class LocalExecutor:
    """The default `Executor`: this machine, with the user's own rights.

    Attributes:
        confined: False, since there is no sandbox.
    """

    confined = False

    async def start(self, session: Session | None, launch: Launch) -> Process:
        """Start a program.

        Args:
            session: Not used here.
            launch: What to start, and how.

        Raises:
            ToolError: The program cannot be started.
        """
        return await LocalProcess.spawn(launch)


class _Transcoder:
    """Turns one stream into UTF-8. Programs that print a file's own bytes write UTF-8 in any locale."""

    def __init__(self, encoding: str) -> None:
        self._utf8 = codecs.getincrementaldecoder("utf-8")()
        self._other = codecs.getincrementaldecoder(encoding)("replace")

    def convert(self, data: bytes) -> bytes:
        if not self._other.getstate()[0]:
            try:
                return self._utf8.decode(data).encode()
            except UnicodeDecodeError:
                data = self._utf8.getstate()[0] + data
                self._utf8.reset()
        return self._other.decode(data).encode()


class Job:
    """A program that is running or has run. Its output is collected whether or not anybody is waiting.

    Get one from `run` or `start`.

    Attributes:
        stdout: Its standard output.
        stderr: Its standard error, unless that is merged into `stdout`.
        exit_code: None while it runs; negative if a signal ended it.
        timeout: The seconds it was given, if limited.
        timed_out: Whether it was stopped for taking longer.
        pid: Its process id.
    """

    def __init__(self, process: Process, options: Options) -> None:
        session, limit = options.get("session"), options.get("limit", 30_000)
        spill_dir, secrets = (lambda: session.workspace.spill_dir, session.agent.secrets) if session else (None, None)
        self.stdout, self.stderr = Output(limit, spill_dir, secrets), Output(limit, spill_dir, secrets)
        self.exit_code: int | None = None
        self.timeout, self.timed_out = options.get("timeout"), False
        self.pid = process.pid
        self._process, self._on_output, self._secrets = process, options.get("on_output"), secrets
        self._decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in ("stdout", "stderr")}
        encoding = options.get("encoding")
        self._transcoders = {name: _Transcoder(encoding) for name in self._decoders} if encoding else {}
        self._started = self._last_output = time.monotonic()
        self._ended: float | None = None
        self._task = asyncio.create_task(self._supervise())

    @property
    def running(self) -> bool:
        """Whether the program has yet to end."""
        return not self._task.done()

    @property
    def duration(self) -> float:
        """Seconds it has run."""
        return (self._ended or time.monotonic()) - self._started

    async def wait(self, timeout: float | None = None) -> bool:
        """Wait for the end, and say whether it came. Cancelling the wait leaves the program running.

        Args:
            timeout: The most seconds to wait. None waits for as long as it takes.
        """
        await asyncio.wait([self._task], timeout=timeout)
        if self._task.done() and not self._task.cancelled():
            self._task.result()
        return self._task.done()

    async def settle(self, timeout: float, quiet: float = 0.3) -> None:
        """Wait for a reply: until there is untaken output and `quiet` seconds of silence, the end, or `timeout`.

        Args:
            timeout: The most seconds to wait.
            quiet: Seconds without output after which a reply counts as complete.
        """
        began = time.monotonic()
        while (now := time.monotonic()) < began + timeout and not await self.wait(min(0.05, timeout)):
            if (self.stdout.data or self.stderr.data) and now - max(began, self._last_output) >= quiet:
                return

    def write(self, data: bytes | str) -> None:
        """Queue input for a program that was started with `stdin` or `tty`.

        Args:
            data: The input. Text is sent as UTF-8.
        """
        self._process.write(data.encode() if isinstance(data, str) else data)

    def close_stdin(self) -> None:
        """End the input once what is queued has been sent."""
        self._process.close_stdin()

    async def stop(self) -> None:
        """End the program and its descendants, including those that a finished program left in the background."""
        await self._process.stop()
        await self.wait(timeout=5)

    def _receive(self, stream: Stream, data: bytes) -> None:
        self._last_output = time.monotonic()
        if self._transcoders:
            data = self._transcoders[stream].convert(data)
        (self.stdout if stream == "stdout" else self.stderr).feed(data)
        if self._on_output and (text := self._decoders[stream].decode(data)):
            self._on_output(self._secrets.mask(text) if self._secrets else text)  # before a display cuts it

    async def _supervise(self) -> None:
        watching = asyncio.create_task(self._process.watch(self._receive))
        try:
            await asyncio.wait([watching], timeout=self.timeout)
            if not watching.done():
                self.timed_out = True
                await self._process.stop()
            self.exit_code = await watching
        except BaseException:  # Usually the event loop is shutting down.
            await self._process.stop()
            raise
        finally:
            self._ended = time.monotonic()


async def start(argv: Sequence[str], *, stdin: bool = False, **options: Unpack[Options]) -> Job:
    """Start a program. The caller must see that it is stopped.

    Args:
        argv: The program and its arguments. `shell_argv` makes them from a command line.
        stdin: Keep its input open for `Job.write`, as `tty` does.
        **options: See `Options`.

    Returns:
        The running job.

    Raises:
        ToolError: The program cannot be started.
    """
    session = options.get("session")
    env = options.get("env")
    if env is None:
        env = {**(session.workspace.child_env() if session else os.environ), **UNATTENDED}
    launch = Launch(
        argv,
        options.get("cwd") or (session.cwd if session else Path.cwd()),
        {**env, **options.get("extra_env", {})},
        stdin=stdin,
        tty=options.get("tty", False),
        merge_stderr=options.get("merge_stderr", False),
        writable=options.get("writable", ()),
        vetted=options.get("vetted", False),
    )
    if options.get("looking"):
        if session is None:
            raise ValueError("looking=True needs a session.")
        return Job(await session.service(Confiner).start(session, launch), options)
    process = await (session.service(Executor).start(session, launch) if session else LocalProcess.spawn(launch))
    return Job(process, options)


async def run(argv: Sequence[str], *, input: bytes | str | None = None, **options: Unpack[Options]) -> Job:
    """Run a program to its end. Cancelling stops it and its descendants.

    Args:
        argv: The program and its arguments. `shell_argv` makes them from a command line.
        input: What it reads. Text is sent as UTF-8.
        **options: See `Options`.

    Returns:
        The finished job, also after a failure or timeout.

    Raises:
        ToolError: The program cannot be started.
    """
    job = await start(argv, stdin=input is not None, **options)
    try:
        if input is not None:
            job.write(input)
            job.close_stdin()
        await job.wait()
    except BaseException:
        await job.stop()
        raise
    return job


def outcome(job: Job) -> str:
    """A few words on how a job ended, such as "exit code 1".

    Args:
        job: A finished job.
    """
    if job.timed_out:
        return f"timed out after {job.timeout:g} s"
    code = job.exit_code or 0
    return f"ended by signal {-code}" if code < 0 else f"exit code {code}"


def tool_result(job: Job, timeout_advice: str = "") -> ToolResult:
    """A finished job as a model should see it. It takes the job's stdout, so run with `merge_stderr`.

    Args:
        job: A finished job.
        timeout_advice: What to tell the model if it timed out.

    Returns:
        The output, as an error if the program failed, with `exit_code` in its details.
    """
    text = readable(job.stdout.take()).rstrip("\n")
    failed = job.timed_out or job.exit_code != 0
    if failed:
        advice = f". {timeout_advice}" if job.timed_out and timeout_advice else ""
        text = f"{text}\n[{outcome(job)}{advice}]".lstrip("\n")
    return ToolResult(text or "(no output)", failed, details={"exit_code": job.exit_code})


def shell_argv(command: str) -> list[str]:
    """The arguments that run a command line: bash, else sh; on Windows Git's bash, else PowerShell, else cmd.

    Args:
        command: The command line, which the shell interprets.
    """
    if sys.platform != "win32":
        return [shutil.which("bash") or "/bin/sh", "-c", command]
    # The bash on Windows's own PATH starts WSL, which is another machine with other paths.
    git = shutil.which("git")
    for root in Path(git).parents[1:3] if git else ():
        if (bash := root / "bin" / "bash.exe").is_file():
            return [str(bash), "-c", command]
    if powershell := shutil.which("pwsh") or shutil.which("powershell"):
        return [powershell, "-NoProfile", "-NonInteractive", "-Command", command]
    return [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/s", "/c", command]
