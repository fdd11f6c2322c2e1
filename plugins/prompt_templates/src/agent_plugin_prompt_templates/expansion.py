"""Filling `$1`, `$@` and their relatives with a command's arguments. docs/templates.md has the rules."""

from __future__ import annotations

import re

# A quote counts only if it is closed. An apostrophe opens only where no letter precedes it, so "isn't" is a word.
_PIECE = re.compile(
    r"""(?P<space>\s+)
      | \\(?P<escaped>[ "'])
      | "(?P<double>(?:\\"|[^"])*+)"
      | (?<!\w)'(?P<single>[^']*+)'(?!\w)
      | (?P<plain>[^\s\\"']+|.)""",
    re.VERBOSE | re.DOTALL,
)
_PLACEHOLDER = re.compile(
    r"""\\\$
      | \$(?P<bare>[0-9]{1,9}+(?![0-9]|[.,][0-9])|@|ARGUMENTS)
      | \$\{(?P<braced>[0-9]{1,9}|@|ARGUMENTS)(?::-(?P<default>[^}]{0,1000}+))?\}
      | \$\{(?:@|ARGUMENTS):(?P<start>[0-9]{1,9})(?::(?P<count>[0-9]{1,9}))?\}
      | (?P<misspelt>\$\{(?:[0-9]{1,9}|@|ARGUMENTS):)""",
    re.VERBOSE,
)


def split_arguments(line: str) -> list[str]:
    words: list[list[str]] = [[]]
    for piece in _PIECE.finditer(line):
        kind = piece.lastgroup or "plain"
        if kind == "space":
            words.append([])
        else:
            words[-1].append(piece[kind].replace('\\"', '"') if kind == "double" else piece[kind])
    return ["".join(word) for word in words if word]


def expand(template: str, line: str) -> str:
    """One pass, so what is inserted is never scanned. With no placeholder, the line is appended as typed."""
    arguments, used = split_arguments(line), False

    def fill(match: re.Match[str]) -> str:
        nonlocal used
        if match[0] == "\\$":
            return "$"
        used = True
        if match["misspelt"]:
            return match[0]
        if match["start"]:
            rest = arguments[max(int(match["start"]) - 1, 0) :]
            return " ".join(rest[: int(match["count"])] if match["count"] else rest)
        name = match["bare"] or match["braced"]
        chosen = arguments[int(name) - 1 : int(name)] if name.isdigit() else arguments
        return " ".join(chosen) or match["default"] or ""

    text = _PLACEHOLDER.sub(fill, template)
    return text if used or not line.strip() else f"{text}\n\n{line.strip()}"
