"""Deny rules, under every reading that their author could have meant. A grant is never widened like this."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from .._contracts.rules import Rule, with_one_root

_MOST_ALTERNATIVES = 64


def readings(rule: Rule, cwd: Path, project: Path) -> tuple[Rule, ...]:
    """The rule itself comes first."""
    if rule.pattern in (None, "*") or rule.kind not in ("read", "write", None):
        return (rule,)
    assert rule.pattern
    found = [with_one_root(rule)]
    for pattern in _alternatives(rule.pattern):
        for placed in _places(os.path.expandvars(pattern), str(cwd), str(project)):
            found.append(rule._replace(pattern=placed))
            if "?" in placed or "[" in placed:
                found.append(rule._replace(pattern=placed, glob=True))
    return tuple(dict.fromkeys(found))


def _alternatives(pattern: str) -> list[str]:
    """`*.{pem,key}` is two patterns."""
    patterns = [pattern]
    for each in patterns:
        if len(patterns) < _MOST_ALTERNATIVES and (group := re.search(r"\{([^{}]*,[^{}]*)\}", each)):
            patterns += [each[: group.start()] + part.strip() + each[group.end() :] for part in group[1].split(",")]
    return patterns


def _places(pattern: str, cwd: str, project: str) -> Iterator[str]:
    """A path may start at the working folder or the project's root, and `/x` is the project's `x` to other agents."""
    given = pattern[1:] if pattern.startswith("//") else pattern
    yield given
    whole = [os.path.normpath(os.path.join(cwd, os.path.expanduser(given)))]
    if not pattern.startswith(("//", "~", project + os.sep)) and pattern != "/":
        at_any_depth = "/" not in pattern.rstrip("/") and pattern.strip("./")
        in_project = os.path.normpath(os.path.join(project, "**" if at_any_depth else "", pattern.lstrip("/")))
        if pattern.startswith("/") or cwd != project:
            whole.append(in_project)
            yield in_project
    for path in whole:  # a file behind a link is the same file under its real name
        if (real := os.path.realpath(path)) != path:
            yield real
