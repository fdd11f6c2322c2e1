"""Other agents' standing instructions."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from agent_core import InstructionFile
from agent_core.kit import frontmatter

from . import places
from .source import markdown_files

_HEAD = 20_000  # characters in which a rule's front matter is looked for
_MOST_PATTERNS = 1_000


def of_user(repository: Path) -> Iterator[InstructionFile]:
    yield from _of_claude(places.claude_home(), repository)
    yield from map(InstructionFile, (*places.codex_instructions(), *places.pi_instructions()))
    yield InstructionFile(places.pi_home() / "APPEND_SYSTEM.md")


def of_folder(folder: Path) -> Iterator[InstructionFile]:
    if not places.is_home(folder):
        yield from _of_claude(folder / ".claude", folder)
    yield InstructionFile(folder / "AGENTS.override.md")
    yield InstructionFile(folder / ".pi/APPEND_SYSTEM.md")


def _of_claude(root: Path, base: Path) -> Iterator[InstructionFile]:
    yield InstructionFile(root / "CLAUDE.md")
    for path, _ in markdown_files(root / "rules"):
        patterns = _patterns(path)
        yield InstructionFile(path, partial(_concerns, patterns, base) if patterns else None, front_matter=True)


def _patterns(path: Path) -> list[str]:
    """The `paths` that a rule is for, with `{a,b}` spelt out."""
    head = ""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        head = file.read(_HEAD)
    if "paths" not in head:
        return []
    document = frontmatter.parse(head)
    given = document.get("paths")
    waiting = list(map(str, given)) if isinstance(given, list) else [document.text("paths")]
    patterns: list[str] = []
    while waiting and len(patterns) + len(waiting) < _MOST_PATTERNS:
        if group := re.search(r"\{([^{}]*)\}", text := waiting.pop()):
            waiting += [text[: group.start()] + part.strip() + text[group.end() :] for part in group[1].split(",")]
        else:
            patterns += filter(None, (part.strip(" \"'") for part in text.split(",")))
    return patterns


def _concerns(patterns: list[str], base: Path, path: Path) -> bool:
    if not path.is_relative_to(base):
        return False
    parts = path.relative_to(base).parts
    return any(_matches(pattern, parts) for pattern in patterns)


def _matches(pattern: str, parts: tuple[str, ...]) -> bool:
    """As in `.gitignore`: a folder covers what is in it, and a pattern with no slash matches at any depth."""
    from fnmatch import fnmatchcase

    steps = [step for step in pattern.split("/") if step not in ("", ".")]
    reached = {0} if "/" in pattern.rstrip("/") else set(range(len(parts)))
    for step in steps:
        if step == "**" and reached:
            reached = set(range(min(reached), len(parts) + 1))
        else:
            reached = {place + 1 for place in reached if place < len(parts) and fnmatchcase(parts[place], step)}
    return bool(reached)
