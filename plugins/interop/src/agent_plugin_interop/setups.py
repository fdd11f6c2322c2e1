"""All the set-ups that one agent finds, and which of their powers may be used."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any, Literal, NamedTuple

from agent_core import Agent

from . import claude, codex, installed, pi
from .consent import Answers, fingerprint
from .source import Source, markdown_files

Kind = Literal["hook", "server", "grant", "folder", "variable", "programs", "commands"]


class Power(NamedTuple):
    """Something that runs code or grants a right."""

    source: Source
    kind: Kind
    name: str
    value: Any = None

    @property
    def key(self) -> str:
        return fingerprint(self.source.label, self.kind, self.name, self.value)

    def __str__(self) -> str:
        if self.kind == "hook":
            entries = self.value.get("hooks", [self.value]) if isinstance(self.value, dict) else self.value
            return f"{self.name} hook: {'; '.join(map(_line, entries if isinstance(entries, list) else [entries]))}"
        if self.kind == "server":
            return f"MCP server {self.name}: {_line(self.value)}"
        if self.kind == "commands":
            return "the allowed-tools of a command, when you type it"
        verbs = {"grant": "allow", "folder": "work in", "variable": "set", "programs": "find programs in"}
        return f"{verbs[self.kind]} {self.value if self.kind == 'programs' else self.name}"


def _line(entry: Any) -> str:
    if not isinstance(entry, dict):
        return str(entry)
    if url := entry.get("url"):
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", str(url))
    args = entry.get("args")
    return " ".join(map(str, [entry.get("command") or entry.get("type"), *(args if isinstance(args, list) else ())]))


def powers_of(source: Source) -> Iterator[Power]:
    for hooks in source.hooks:
        for event, groups in hooks.items():
            yield from (
                Power(source, "hook", event, each) for each in (groups if isinstance(groups, list) else [groups])
            )
    yield from (Power(source, "server", name, entry) for name, entry in source.servers.items())
    yield from (Power(source, "programs", folder.name, str(folder)) for folder in source.programs)
    yield from (Power(source, "grant", rule) for rule in dict.fromkeys(source.allow))
    yield from (Power(source, "folder", folder) for folder in source.folders)
    yield from (Power(source, "variable", name, value) for name, value in source.environment.items())


class Setups:
    """Read once, as it was when trust was checked: a later change must not start anything."""

    def __init__(self, agent: Agent) -> None:
        self._settings = settings = agent.settings
        found = [*claude.sources(settings), *codex.sources(settings), *pi.sources(settings)]
        ours = list(installed.sources(settings))
        found = [each for each in found if not each.plugin or each.plugin not in (own.plugin for own in ours)]
        self.sources = sorted([*found, *ours], key=lambda source: (bool(source.plugin), not source.in_project))
        self.powers = [power for source in self.sources for power in powers_of(source)]

    @cached_property
    def answers(self) -> Answers:
        return Answers()

    def allows(self, power: Power) -> bool:
        owner = power.source.owner
        if owner == "user":
            return self.answers.given.get(power.key, False)
        return owner == "installed" or (owner == "project" and self._settings.trust.trusted)

    def allowed(self, kind: Kind) -> list[Power]:
        return [power for power in self.powers if power.kind == kind and self.allows(power)]

    def personal(self, *, unanswered: bool = False) -> list[Power]:
        """The powers that are the user's to allow."""

        def is_wanted(power: Power) -> bool:
            return power.source.owner == "user" and not (unanswered and power.key in self.answers.given)

        commands = (Power(source, "commands", "") for source in self.sources if source.dialect == "claude")
        return [*filter(is_wanted, self.powers), *filter(_commands_grant, filter(is_wanted, commands))]


def _commands_grant(power: Power) -> bool:
    for path, _ in (each for place in power.source.commands for each in markdown_files(place)):
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            if b"allowed-tools" in file.read(4096).lower():
                return True
    return False
