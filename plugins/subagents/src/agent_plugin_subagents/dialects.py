"""How agent files written for opencode and GitHub Copilot limit tools."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any

_SEARCH, _EDIT, _SHELL = ("grep", "find"), ("edit", "write", "apply_patch"), ("bash", "bash_output", "kill_bash")
# Copilot names a set of tools, or one of its members as `set/member`.
_SETS = {
    "search": _SEARCH,
    "codebase": _SEARCH,
    "usages": _SEARCH,
    "editfiles": _EDIT,
    "execute": _SHELL,
    "runcommands": _SHELL,
    "runinterminal": _SHELL,
    "web": ("webfetch", "websearch"),
    "todos": ("todo",),
    "runsubagent": ("task",),
}
_SETS_WITH_MEMBERS = {"read": ("read",), "edit": _EDIT, "agent": ("task",), "vscode": ("vscode",), **_SETS}


def as_our_rules(written: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(rule for each in written for rule in _rules_for(each)))


def _rules_for(written: str) -> tuple[str, ...]:
    if "(" in written:
        return (written,)
    group, slash, member = written.rpartition("/")
    if not slash:
        return _SETS.get(written.lower()) or (_as_name(written),)
    return _SETS_WITH_MEMBERS.get(group.lower()) or (f"mcp__{_as_name(group)}__{_as_name(member)}",)


def _as_name(text: str) -> str:
    return text if text.startswith("tool.") else re.sub(r"[^\w*-]", "_", text)


def permission_denials(permission: Any) -> tuple[list[str], list[str]]:
    """The deny rules for opencode's `permission`, and what of it cannot be met. It never grants."""
    rules: list[str] = []
    unmet = []
    for tool, given in (permission if isinstance(permission, dict) else {"*": permission or "allow"}).items():
        actions = given if isinstance(given, dict) else {"*": given}
        for pattern, action in actions.items():
            rule = str(tool) if pattern == "*" else f"{tool}({pattern})"
            if action in ("deny", False):
                rules += _EDIT if rule == "edit" else [rule]
            elif action == "ask":
                unmet.append(f"{rule} asks only if the mode does")
            elif actions.get("*") == "deny":
                unmet.append(f"{rule} is refused with the rest of {tool}")
    return rules, unmet
