"""Installing, removing and updating packages. Each operation takes effect wholly or not at all."""

from __future__ import annotations

import copy
import functools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib.metadata import Distribution, distributions
from pathlib import Path

from agent_core import AgentError, ConfigError
from packaging.requirements import InvalidRequirement, Requirement

from . import record
from .programs import without_passwords
from .record import Record, normal
from .sources import CORE, PLUGIN_PREFIX, SUITE, Source, installed_source, is_reserved
from .stage import Stage, staged

GROUP = "agent.plugins"
_OTHER_WAYS = "Give its folder or URL or, for a package of another name on an index, a version: 'NAME>=1'."
LazySource = Callable[[], Source]


def install(targets: Sequence[str], editable: bool = False) -> list[str]:
    return _install([_arguments(target, editable) for target in targets])


def reinstall(name: str) -> str:
    return _install([record.read()[name]])[0]


def restore() -> list[str]:
    return _install(lost) if (lost := _lost()) else []


def _lost() -> list[list[str]]:
    lost = {name: arguments for name, arguments in record.read().items() if not any(distributions(name=name))}
    for name, arguments in lost.items():
        if (path := Path(_split_extras(arguments[-1])[0])).is_absolute() and not path.exists():
            raise ConfigError(
                f"Your plugin {name} came from {path}, which is gone. "
                f"Install it from its new place, or forget it with: agent plugins uninstall {name}"
            )
    return list(lost.values())


def _install(requests: Iterable[list[str]]) -> list[str]:
    wanted, source = record.read(), functools.cache(lambda: installed_source(newest=False))
    with staged() as stage:
        added = {_put_plugin(stage, arguments, source): arguments for arguments in requests}
        _satisfy(stage, wanted | added, source)
    record.change(added)
    return list(added)


def uninstall(names: Sequence[str]) -> None:
    recorded = record.read()
    if present := [name for name in names if any(distributions(name=name))]:
        with staged() as stage:
            for other, distribution in stage.installed().items():
                if other not in (SUITE, *names) and (needed := _required_names(distribution).intersection(names)):
                    raise ConfigError(f"{other} needs {min(needed)}. Uninstall both, or use `agent plugins disable`.")
            stage.remove(*present)
    if forgotten := recorded.keys() & names:
        record.change(dict.fromkeys(forgotten))


def update(source: Source) -> None:
    wanted, lost = record.read(), _lost()
    with staged() as stage:
        before = stage.installed()
        left_out = _required_names(before[SUITE]) - before.keys() if SUITE in before else set()
        replaced = {name for name, arguments in wanted.items() if not _member_name(arguments[-1])}
        members = before.keys() & source.members.keys() - replaced
        stage.put(*(argument for name in sorted(members) for argument in source.members[name]))
        for arguments in lost:
            _put_plugin(stage, arguments, lambda: source)
        _satisfy(stage, {name: [name] for name in members} | wanted, lambda: source, left_out)


def _split_extras(target: str) -> tuple[str, str]:
    """What stands before the brackets of `./x[a]` or `x[a]>=1`, and what stands in them."""
    match = re.fullmatch(r"(.+?)\[([\w, .-]*)\](?:\s*[@<>=~!].*)?", target)
    return (match[1], match[2]) if match else (target, "")


def _member_name(target: str) -> str:
    """The reserved name that a requirement gives without a path or URL, if it does."""
    try:
        requirement = Requirement(target)
    except InvalidRequirement:
        return ""
    return name if is_reserved(name := normal(requirement.name)) and not requirement.url else ""


def _arguments(target: str, editable: bool) -> list[str]:
    """Turn what the user typed into arguments that mean the same from any folder."""
    base, extras = _split_extras(target)
    brackets, path = f"[{extras}]" if extras else "", Path(base).expanduser()
    is_project = any((path / name).is_file() for name in ("pyproject.toml", "setup.py"))
    if is_project or (path.is_file() and path.name.endswith((".whl", ".tar.gz", ".zip"))):
        return ["-e"] * (editable and is_project) + [f"{path.resolve()}{brackets}"]
    if editable:
        raise ConfigError(f"--editable takes a folder with a pyproject.toml, and {target} is none.")
    if re.match(r"(git\+\w+|https?|file)://", target):
        return [target]
    if base.endswith(".py"):
        raise ConfigError(f"A single file needs no installing: copy {base} to ~/.config/agent/plugins/.")
    try:
        requirement = Requirement(target)
    except InvalidRequirement:
        requirement = None
    if not requirement or base.endswith((".whl", ".tar.gz", ".zip")):
        raise ConfigError(
            f"{without_passwords(target)} is not a folder with a pyproject.toml, a wheel, a URL or a package name."
        )
    if re.fullmatch(r"[\w-]+", base) and base + brackets == target and not is_reserved(normal(base)):
        return [normal(PLUGIN_PREFIX + base) + brackets]
    return [target]


def _put_plugin(stage: Stage, arguments: list[str], source: LazySource) -> str:
    shown = without_passwords(arguments[-1])
    if name := _member_name(arguments[-1]):
        arguments = _member(name, source, _OTHER_WAYS)
    if len(names := stage.put(*arguments)) != 1:
        raise AgentError(f"The installer did not install {shown}.")
    if not stage.installed()[name := names.pop()].entry_points.select(group=GROUP):
        raise ConfigError(f"{shown} is no plugin: it has no entry point in the group {GROUP}.")
    return name


def _member(name: str, source: LazySource, remedy: str) -> list[str]:
    if name not in (found := source()).members:
        raise ConfigError(f"{name} is not in {found.description}, and no index is asked for that name. {remedy}")
    return found.members[name]


def _requirements(distribution: Distribution, extra: str = "") -> Iterator[Requirement]:
    parsed = map(Requirement, distribution.requires or ())
    return (each for each in parsed if not each.marker or each.marker.evaluate({"extra": extra}))


def _required_names(distribution: Distribution) -> set[str]:
    return {normal(each.name) for each in _requirements(distribution)}


def _satisfy(stage: Stage, wanted: Record, source: LazySource, left_out: Iterable[str] = ()) -> None:
    """Install what all plugins need, together. Reserved names come from `source`, and others from the index."""
    installed = stage.installed()
    plugins = {name for name, each in installed.items() if each.entry_points.select(group=GROUP)}
    pending = [(name, "") for name in (CORE, *plugins, *wanted) if name in installed]
    for name in wanted.keys() & installed.keys():
        pending += [(name, extra.strip()) for extra in _split_extras(wanted[name][-1])[1].split(",")]
    seen, libraries = set(), set()
    while pending:
        if (item := pending.pop()) in seen:
            continue
        seen.add(item)
        for requirement in _requirements(installed[item[0]], item[1]):
            if not is_reserved(name := normal(requirement.name)):
                (library := copy.copy(requirement)).marker = None
                libraries.add(str(library))
                continue
            if name not in installed:
                if item[0] == SUITE and name in left_out:
                    continue
                by_url = [f"{name} @ {requirement.url}"] if requirement.url and item[0] != SUITE else None
                stage.put(*by_url or _member(name, source, f"{item[0]} needs it: install both by folder or URL."))
                installed = stage.installed()
            if not requirement.specifier.contains(version := installed[name].version, prereleases=True):
                raise AgentError(f"{item[0]} needs {name}{requirement.specifier}, which does not fit {version}.")
            pending += [(name, extra) for extra in ("", *requirement.extras)]
    # A library may itself depend on a reserved name. The pins keep a stranger's upload from replacing ours.
    pins = stage.folder / "pins.txt"
    pins.write_text("".join(f"{name}=={each.version}\n" for name, each in installed.items() if is_reserved(name)))
    stage.install("--constraint", pins.name, *sorted(libraries))
