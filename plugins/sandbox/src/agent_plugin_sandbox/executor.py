"""The `Executor` service that confines what it starts."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Literal

from agent_core import ConfigError, Executor, Launch, Process, Session, core_settings
from agent_core.kit.process import LocalExecutor

from . import bubblewrap, seatbelt
from .boundary import survey

_OR_GO_WITHOUT = "or run without --sandbox."


def require_sandbox(session: Session) -> None:
    """Stop the session from opening unless its commands really will be confined."""
    if not session.service(Executor).confined:
        raise ConfigError("The sandbox is on for this session only. Set it for the whole agent: Agent(sandbox=True).")
    if isinstance(session.service(Executor), SandboxExecutor):
        _program(os.environ.get("PATH", os.defpath))
        for root in session.rights.workspace:
            if Path.home().resolve().is_relative_to(root):
                raise ConfigError(
                    f"A sandbox that may write {root} would expose your whole home folder. "
                    f"Start in a project's folder, {_OR_GO_WITHOUT}"
                )


@cache
def _program(search_path: str) -> str:
    """The confining program, once it has been seen to work."""
    if sys.platform == "darwin":
        program, trial = shutil.which("/usr/bin/sandbox-exec"), ["-p", "(version 1)(allow default)"]
    elif sys.platform == "linux":
        program, trial = shutil.which("bwrap", path=search_path), [*bubblewrap.ISOLATION, *bubblewrap.BASE_MOUNTS]
    else:
        raise ConfigError(f"There is no sandbox for this system. Use WSL or a container, {_OR_GO_WITHOUT}")
    if program is None:
        raise ConfigError(f"The sandbox needs bubblewrap (bwrap). Install that package, {_OR_GO_WITHOUT}")
    tried = subprocess.run([program, *trial, "/bin/sh", "-c", ":"], capture_output=True, stdin=subprocess.DEVNULL)
    if tried.returncode:
        why = tried.stderr.decode(errors="replace").strip()
        raise ConfigError(f"The sandbox cannot be enforced here ({why}). Allow user namespaces, {_OR_GO_WITHOUT}")
    return program


class SandboxExecutor:
    confined = True

    async def start(self, session: Session, launch: Launch) -> Process:
        require_sandbox(session)
        if "sandbox" not in session.state:
            session.state["sandbox"] = tempfile.TemporaryDirectory(prefix="agent-sandbox-", ignore_cleanup_errors=True)
        scratch = Path(session.state["sandbox"].name).resolve()
        boundary = await asyncio.to_thread(survey, session, launch, scratch)
        passed = session.settings[core_settings.PASS_ENV]
        env = {name: value for name, value in launch.env.items() if name in passed or session.mask(value) == value}
        program = _program(os.environ.get("PATH", os.defpath))
        with ExitStack() as held:
            if sys.platform == "darwin":
                argv = [program, *seatbelt.arguments(boundary), *launch.argv]
                env["TMPDIR"] = str(scratch)
            else:
                held.enter_context(bubblewrap.placeholders(boundary))
                argv = bubblewrap.command(program, boundary, launch)
            process = await LocalExecutor().start(session, launch._replace(argv=argv, env=env))
            return _Confined(process, held.pop_all())


class _Confined:
    """A process, and what must stay in place until it has ended."""

    def __init__(self, process: Process, held: ExitStack) -> None:
        self._process, self._held = process, held
        self.pid, self.write, self.close_stdin = process.pid, process.write, process.close_stdin

    async def watch(self, sink: Callable[[Literal["stdout", "stderr"], bytes], None]) -> int:
        code = await self._process.watch(sink)
        await self.stop()
        return code

    async def stop(self) -> None:
        try:
            await self._process.stop()
        finally:
            self._held.close()
