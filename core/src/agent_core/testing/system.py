"""Running real programs from tests."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import Any


def require_program(name: str) -> str:
    """The program's path. Without it the test skips, except in CI, where it fails.

    Args:
        name: The program to look for on the PATH.
    """
    import pytest

    if not (path := shutil.which(name)):
        if os.environ.get("CI"):
            pytest.fail(f"{name} must be installed in CI")
        pytest.skip(f"{name} is not installed")
    return path


class AgentCommand:
    """Runs the real `agent` command against a server. Call it with the command's arguments.

    Args:
        url: The server's base URL, such as `ScriptedServer.url`.

    Attributes:
        argv: How the command is started.
        env: Variables added to every run.
        plugins: The installed plugins to load, besides providers.
    """

    argv = (sys.executable, "-m", "agent_core")

    def __init__(self, url: str) -> None:
        self.env = {"AGENT_MODEL": "scripted", "OPENAI_BASE_URL": url, "AGENT_RETRY_DELAY": "0.01"}
        self.plugins: Sequence[str] = ()

    def environment(self, extra: Mapping[str, str] | None = None) -> dict[str, str]:
        """The whole environment of a run, for starting the command some other way.

        Args:
            extra: Variables to add.
        """
        return {**os.environ, "AGENT_PLUGINS": ",".join(self.plugins) or "[]", **self.env, **(extra or {})}

    def __call__(
        self, *args: object, input: str = "", env: Mapping[str, str] | None = None, **options: Any
    ) -> subprocess.CompletedProcess[str]:
        """Run the command to its end, capturing its output as text.

        Args:
            *args: Its arguments.
            input: What it reads from stdin.
            env: Variables to add for this run.
            **options: Keywords of `subprocess.run`.
        """
        argv = [*self.argv, *map(str, args)]
        return subprocess.run(
            argv, input=input, env=self.environment(env), capture_output=True, encoding="utf-8", **options
        )

    def start(self, *args: object, env: Mapping[str, str] | None = None, **options: Any) -> subprocess.Popen[str]:
        """Start the command with its output in pipes. The caller must see that it ends.

        Args:
            *args: Its arguments.
            env: Variables to add for this run.
            **options: Keywords of `subprocess.Popen`.
        """
        pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        argv = [*self.argv, *map(str, args)]
        return subprocess.Popen(argv, env=self.environment(env), encoding="utf-8", **pipes | options)
