"""`/shell`: the person's own shell, on a pseudo-terminal that is joined to theirs. The model sees none of it."""

from __future__ import annotations

import asyncio
import contextlib
import os
import shutil
import signal
import sys
from collections.abc import Iterator

from agent_core import ConfigError, Executor, Launch, Process, Session
from agent_core.kit.process import shell_argv

# An executor need not be able to resize, so the first size is set from inside.
_START = 'stty rows "$1" cols "$2" 2>/dev/null; exec "$3" -i'


async def open_shell(session: Session) -> None:
    if sys.platform == "win32":
        raise ConfigError("/shell needs a pseudo-terminal, which Windows lacks. Use !COMMAND.")
    shell = shutil.which(os.environ.get("SHELL", "")) or shell_argv("")[0]
    async with session.ui.lend_terminal():
        columns, rows = os.get_terminal_size(1)
        argv = ["/bin/sh", "-c", _START, "sh", str(rows), str(columns), shell]
        launch = Launch(argv, session.cwd, session.workspace.child_env(), stdin=True, tty=True)
        process = await session.service(Executor).start(session, launch)
        try:
            with _joined_to(process):
                _show(b"Entered shell mode. Type 'exit' to return.\r\n")
                await process.watch(lambda stream, data: _show(data))
        finally:
            await process.stop()
    session.ui.print("Left shell mode.", "dim")


def _show(data: bytes) -> None:
    with contextlib.suppress(OSError), open(1, "wb", closefd=False) as terminal:
        terminal.write(data)


@contextlib.contextmanager
def _joined_to(process: Process) -> Iterator[None]:
    """Every key goes to the shell as it is, Ctrl+C and Ctrl+Z included."""
    import termios
    import tty

    def pass_keys() -> None:
        with contextlib.suppress(OSError):
            if keys := os.read(0, 4096):
                return process.write(keys)
        loop.remove_reader(0)  # the terminal has gone
        return None

    def pass_size(*_: object) -> None:
        if resize := getattr(process, "resize", None):
            resize(*termios.tcgetwinsize(1))

    loop, before = asyncio.get_running_loop(), termios.tcgetattr(0)
    tty.setraw(0, termios.TCSANOW)
    loop.add_reader(0, pass_keys)
    on_resize = signal.signal(signal.SIGWINCH, pass_size)
    try:
        yield
    finally:
        signal.signal(signal.SIGWINCH, on_resize)
        loop.remove_reader(0)
        with contextlib.suppress(termios.error):
            termios.tcsetattr(0, termios.TCSANOW, before)
