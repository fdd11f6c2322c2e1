"""The arguments that other agents' shell tools take, in our words."""

from __future__ import annotations

from agent_core import Json

_MOST_SECONDS = 600


def bash_arguments(arguments: Json) -> Json:
    """Codex sends a list of words and a folder. A `timeout` is seconds in pi, and milliseconds in Claude Code."""
    import shlex

    timeout = arguments.get("timeout")
    if isinstance(timeout, str) and timeout.isdecimal():
        timeout = int(timeout)
    if isinstance(timeout, int | float):
        del arguments["timeout"]
        arguments.setdefault("timeout_ms", int(timeout * 1000 if timeout <= _MOST_SECONDS else timeout))
    match arguments.get("command"):
        case ["bash" | "sh" | "/bin/bash" | "/bin/sh", "-c" | "-lc", str(line)] | [str(line)]:
            arguments["command"] = line
        case [*words] if words and all(isinstance(word, str) for word in words):
            arguments["command"] = shlex.join(words)
    for key in ("workdir", "cwd", "directory"):
        if isinstance(arguments.get(key), str) and isinstance(command := arguments.get("command"), str):
            if (folder := arguments.pop(key)) not in ("", "."):
                arguments["command"] = f"(cd {shlex.quote(folder)} && {{ {command}\n}})"
            break
    return arguments
