"""The contract between whoever wants a program run and whoever runs it: this machine, a sandbox, a container."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, NamedTuple, Protocol

if TYPE_CHECKING:
    from collections.abc import Callable, Mapping, Sequence
    from pathlib import Path

    from .._runtime.session import Session

Stream = Literal["stdout", "stderr"]


class Launch(NamedTuple):
    """A program to start."""

    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    """The whole environment; nothing is inherited."""
    stdin: bool = False
    """Keep standard input open for `Process.write`. Otherwise the program reads end-of-file."""
    tty: bool = False
    """Attach all three streams to a pseudo-terminal."""
    merge_stderr: bool = True
    writable: Sequence[Path] = ()
    """Folders besides the workspace that a confining executor lets the program write."""


class Process(Protocol):
    """A started program together with its descendants."""

    @property
    def pid(self) -> int: ...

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

    async def start(self, session: Session, launch: Launch) -> Process: ...
