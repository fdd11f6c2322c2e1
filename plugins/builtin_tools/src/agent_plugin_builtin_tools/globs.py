"""File name patterns as people and models write them: `*.py`, `src/**/*.{ts,tsx}`."""

from __future__ import annotations

import re

from agent_core import ToolError

_TOKEN = re.compile(r"\*\*/|\*+|\[!?\]?[^\]]*\]|\\.|.", re.DOTALL)


def spelled_out(glob: str) -> str:
    """`src/` means what is in that folder, and `*.ts,*.tsx` means either."""
    negation, parts = "!" * glob.startswith("!"), [part.strip() for part in glob.removeprefix("!").split(",")]
    if len(parts) > 1 and "{" not in glob and all("*" in part for part in parts):
        return negation + "{" + ",".join(parts) + "}"
    return f"{glob}**" if glob.endswith("/") else glob


def compile_glob(glob: str) -> re.Pattern[str]:
    """A pattern for `/`-separated relative paths. A glob without a slash matches the name at any depth."""
    if len(glob) > 500 or len(re.findall(r"\*+", glob)) > 8:
        raise ToolError("The glob is too complex: use at most 500 characters and 8 wildcards.")
    parts, depth = [], 0
    for token in _TOKEN.findall(glob.removeprefix("./")):
        if token == "**/":
            parts.append("(?:.*/)?")
        elif token[0] == "*":
            parts.append("[^/]*" if token == "*" else ".*")
        elif token == "?":
            parts.append("[^/]")
        elif token[0] == "[" and len(token) > 2:
            members = token[1:-1].replace("\\", "\\\\").replace("[", r"\[")
            # Folders such as `[id]` are common in web projects, so brackets also stand for themselves.
            parts.append(f"(?:[{re.sub('^!', '^', members)}]|{re.escape(token)})")
        elif token == "{" or (depth and token in ",}"):
            depth += {"{": 1, ",": 0, "}": -1}[token]
            parts.append({"{": "(?:", ",": "|", "}": ")"}[token])
        else:
            parts.append(re.escape(token[-1]))
    try:
        return re.compile(("" if "/" in glob else "(?:.*/)?") + "".join(parts), re.DOTALL)
    except re.error:
        raise ToolError(
            f"The glob {glob!r} has an unclosed brace or a bad range. An example: src/**/*.{{ts,tsx}}"
        ) from None
