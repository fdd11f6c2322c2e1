"""Running installers and git."""

from __future__ import annotations

import re
import subprocess
from collections.abc import Mapping
from pathlib import Path

from agent_core import AgentError


def without_passwords(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*:[^/@\s]*@|(?<=https://)[^/@\s]*@", "", text)


def run(
    what: str, *argv: object, cwd: Path | None = None, env: Mapping[str, str] | None = None, timeout: float = 3600
) -> str:
    """The program's output. `what` starts the message if it fails."""
    words = list(map(str, argv))
    try:
        done = subprocess.run(
            words, cwd=cwd, env=env, timeout=timeout, capture_output=True, encoding="utf-8", errors="replace"
        )
    except FileNotFoundError:
        raise AgentError(f"{what} needs {words[0]}, which is not installed.") from None
    except subprocess.TimeoutExpired:
        raise AgentError(f"{what} did not finish in {timeout:g} s.") from None
    if done.returncode:
        raise AgentError(without_passwords(f"{what} failed:\n{(done.stderr or done.stdout).strip()[-2000:]}"))
    return done.stdout
