"""Rendering `.j2` templates. They may come from an untrusted project, and only a process can be bounded."""

from __future__ import annotations

import json
import re
import sys
from pathlib import Path

from agent_core import AgentError
from agent_core.kit.process import run

from .expansion import split_arguments

LONGEST_WAIT = 20  # seconds; where the system can limit processor time, that ends it much sooner
_NAMED = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


async def render(name: str, source: str, line: str) -> str:
    """The template sees `args` (a list), `arguments` (the line as typed), and each `key=value` by its key."""
    words = split_arguments(line)
    named = {match[1]: match[2] for word in words if (match := _NAMED.fullmatch(word))}
    values = named | {"args": [word for word in words if not _NAMED.fullmatch(word)], "arguments": line}
    request = json.dumps({"source": source, "values": values})
    renderer = [sys.executable, "-P", str(Path(__file__).with_name("_renderer.py"))]
    job = await run(renderer, input=request, timeout=LONGEST_WAIT, limit=None)
    if job.exit_code:
        why = job.stderr.text().strip().rpartition("\n")[2] or "it takes too long"
        raise AgentError(f"The template {name} cannot be rendered: {why}.")
    reply = json.loads(job.stdout.data)
    if "error" in reply:
        where = f", line {reply['line']}" if reply["line"] else ""
        remedy = " Give a value as key=value." if "is undefined" in reply["error"] else ""
        raise AgentError(f"The template {name}{where} cannot be rendered: {reply['error']}.{remedy}")
    text: str = reply["text"].strip()
    return text if reply["takes_arguments"] or not line else f"{text}\n\n{line}"
