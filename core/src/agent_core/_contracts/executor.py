"""The contract between whoever wants a program run and whoever runs it: this machine, a sandbox, a container."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

from .._base.effects import Effect

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from pathlib import Path

    from .._runtime.session import Session

Stream = Literal["stdout", "stderr"]


class Launch(NamedTuple):
    """A program to start.

    Attributes:
        argv: The program and its arguments.
        cwd: The folder that it starts in.
        env: The whole environment; nothing is inherited.
        stdin: Keep standard input open for `Process.write`. Otherwise the program reads end-of-file.
        tty: Attach all three streams to a pseudo-terminal.
        merge_stderr: Deliver standard error as part of standard output.
        writable: Folders besides the workspace that a confining executor lets the program write.
        pass_fds: Open file descriptors that the program inherits. Not on Windows.
        before_exec: Called in the new process just before the program replaces it. It must take no lock and import
            nothing. Not on Windows.
        vetted: The caller has checked all that the program will print from a repository's history and settings, so a
            `Confiner` leaves them readable even if they hold a secret.
    """

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    stdin: bool = False
    tty: bool = False
    merge_stderr: bool = True
    writable: Sequence[Path] = ()
    pass_fds: Sequence[int] = ()
    before_exec: Callable[[], None] | None = None
    vetted: bool = False


class Process(Protocol):
    """A started program together with its descendants."""

    @property
    def pid(self) -> int:
        """The id of the process that was started."""

    async def watch(self, sink: Callable[[Stream, bytes], None]) -> int:
        """Pass output to `sink` until the program exits, and return its exit code. Called once."""

    def write(self, data: bytes) -> None:
        """Queue input for the program."""

    def close_stdin(self) -> None:
        """End the input once what is queued has been sent."""

    async def stop(self) -> None:
        """End the program and its descendants, by force if need be. Harmless when repeated."""


class Executor(Protocol):
    """The service that starts the commands a model asks for."""

    @property
    def confined(self) -> bool:
        """Whether commands are sandboxed, and so may run without asking."""

    async def start(self, session: Session, launch: Launch) -> Process:
        """Start a program on behalf of a session. Raises `ToolError` if it cannot be started."""


class Confiner(Protocol):
    """The service that starts programs confined to looking.

    The operating system lets such a program read only the workspace and installed software, less secrets and denied
    paths, write only a private temporary folder, and reach no network, socket or other process.
    """

    async def prepare(self, session: Session) -> bool:
        """Get ready for the session's next program, and say whether all of that can be enforced for it."""

    def shows(self, session: Session, path: str) -> bool:
        """Whether a confined program could read that absolute path, as of the last `prepare` or `start`."""

    def withheld(self, session: Session) -> Sequence[str]:
        """The secret and denied paths in the workspace, as of the last `prepare` or `start`."""

    async def start(self, session: Session, launch: Launch) -> Process:
        """Start a program, confined. Raises `ToolError` if it cannot be confined or started."""


class CommandParser(Protocol):
    """A service that tells the gate what a shell command line would do."""

    def effects(self, session: Session, line: str, cwd: Path | None = None) -> list[Effect]:
        """Each command in `line`, and each path that it names, as run in `cwd` (by default the session's)."""


class WholeLineParser:
    """The default: with no parser installed, a line is one command that nobody has looked into."""

    def effects(self, session: Session, line: str, cwd: Path | None = None) -> list[Effect]:
        return [Effect("command", line, opaque=True)]
