"""What was taken from each set-up, and what could not be."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from agent_core import AgentError

from .setups import Power, Setups
from .source import Source, markdown_files
from .use import Use

_NOUNS = {
    "hook": "hook",
    "server": "MCP server",
    "grant": "allow rule",
    "folder": "folder",
    "variable": "variable",
    "programs": "program folder",
}
_REMEDIES = {
    "user": "off until you run `agent interop allow`",
    "project": "off until you run `agent trust`",
    "nearby": "off, because it is not at the project's root",
}
_MOST_NAMED = 8


def _counted(noun: str, names: Iterable[str]) -> str:
    if not (listed := list(names)):
        return ""
    shown = ", ".join(list(dict.fromkeys(listed))[:_MOST_NAMED]) + (", …" if len(listed) > _MOST_NAMED else "")
    return f"{len(listed)} {noun}{'s' if len(listed) > 1 else ''} ({shown})"


def _files(places: list[Path]) -> Iterator[str]:
    return (":".join([*folders, path.stem]) for place in places for path, folders in markdown_files(place))


def _powers(powers: list[Power]) -> list[str]:
    kinds = Counter(power.kind for power in powers)
    return [_counted(_NOUNS[kind], (power.name for power in powers if power.kind == kind)) for kind in kinds]


def summary(source: Source, powers: list[Power]) -> str:
    parts = [
        _counted("instruction file", _files(source.instructions)),
        _counted("skill", (file.parent.name for root in source.skills for file in _skill_files(root))),
        _counted("command", _files(source.commands)),
        _counted("agent", _files(source.agents)),
        _counted("deny rule", dict.fromkeys(source.deny)),
        _counted("ask rule", dict.fromkeys(source.ask)),
        *_powers(powers),
    ]
    return ", ".join(filter(None, parts))


def _skill_files(root: Path) -> list[Path]:
    return sorted(file for pattern in ("", "*/", "*/*/") for file in root.glob(f"{pattern}SKILL.md"))


def lines(setups: Setups) -> Iterator[tuple[str, str, str]]:
    for source in setups.sources:
        powers = [power for power in setups.powers if power.source is source]
        if taken := summary(source, list(filter(setups.allows, powers))):
            yield source.label, "ok", f"taken: {taken}"
        if waiting := _powers([power for power in powers if not setups.allows(power)]):
            yield source.label, "warn", f"{_REMEDIES[source.owner]}: {', '.join(waiting)}"
        if source.left:
            yield source.label, "ok", f"not taken: {'; '.join(dict.fromkeys(source.left))}"
        yield from ((source.label, "warn", problem) for problem in dict.fromkeys(source.unmet))


async def checks(use: Use) -> list[tuple[str, str, str]]:
    found, toolbox = list(lines(use.setups)), use.session.toolbox
    await toolbox.refresh()
    with suppress(AgentError):  # so that each file that cannot be used is named in a warning
        await use.session.commands()
        await use.session.next_request()
    for source in use.sources:
        if faulty := [rule for rule in source.allow if use.fault_of(rule)]:
            found.append((source.label, "warn", f"not taken, as they cannot be read: {', '.join(faulty)}"))
        names = dict.fromkeys(rule.partition("(")[0] for rule in (*source.deny, *source.ask))
        if unknown := [name for name in names if not ("__" in name or "*" in name or toolbox.meant_by(name))]:
            found.append((source.label, "warn", f"its rules name {', '.join(unknown)}: there is no such tool here"))
    return found
