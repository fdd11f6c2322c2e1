"""`/reload`. The core runs path and folder plugins anew; installed ones need their modules forgotten first."""

from __future__ import annotations

import contextlib
import importlib
import importlib.util
import os
import re
import site
import sys
import sysconfig
import time
from importlib.metadata import Distribution, distribution, entry_points
from pathlib import Path
from types import ModuleType

from agent_core import ConfigError, Session

from . import STARTED
from .record import normal

_imported_at: dict[str, float] = {}  # by package. Imports belong to the process, and so does this.


async def reload_session(session: Session) -> None:
    if session.running:
        raise ConfigError("Plugins cannot be reloaded during a run. Wait for it to end, or stop it.")
    if _installed_at(distribution("agent-core")) > STARTED:
        raise ConfigError("The agent itself has been updated. Restart it; `agent -c` continues this conversation.")
    started, before = time.time(), _loaded(session)
    _follow_new_path_files()
    importlib.invalidate_caches()
    stale = _stale_packages()
    old_modules = _modules_of(stale)
    for module in old_modules.values():
        _check_source(module)
    _forget(stale)
    try:
        await session.reload()
    except BaseException:
        _forget(stale)
        sys.modules.update(old_modules)
        raise
    _imported_at.update(dict.fromkeys(stale, started))
    after = _loaded(session)
    changes = (("Added", after - before), ("Removed", before - after))
    listed = "".join(f" {verb}: {', '.join(sorted(names))}." for verb, names in changes if names)
    session.ui.print(f"Reloaded the settings and {len(after)} plugins.{listed}")


def _loaded(session: Session) -> set[str]:
    return {info.name for info in session.agent.plugins.infos if info.status == "loaded"}


def _follow_new_path_files() -> None:
    """An editable install is a .pth file, which Python reads only as it starts."""
    packages = Path(sysconfig.get_path("purelib"))
    for file in sorted(packages.glob("*.pth")):
        if file.stat().st_mtime > STARTED:
            site.addpackage(str(packages), file.name, None)  # type: ignore[arg-type,unused-ignore]


def _installed_at(installed: Distribution) -> float:
    markers = (file for file in installed.files or () if file.name == "INSTALLER")
    return max((os.path.getmtime(file.locate()) for file in markers), default=0)


def _stale_packages() -> set[str]:
    """The plugin packages that changed since they were imported, and those that depend on them."""
    owners = {each.module.partition(".")[0]: each.dist for each in entry_points(group="agent.plugins") if each.dist}
    stale = {package for package, owner in owners.items() if _has_changed(package, owner)}
    while True:
        names = {normal(owners[package].name) for package in stale}
        dependents = {
            package
            for package, owner in owners.items()
            if any(normal(re.split(r"[^\w.-]", line)[0]) in names for line in owner.requires or ())
        }
        if dependents <= stale:
            return stale
        stale |= dependents


def _has_changed(package: str, owner: Distribution) -> bool:
    since = _imported_at.get(package, STARTED)
    files = [file for module in _modules_of({package}).values() if (file := getattr(module, "__file__", None))]
    return _installed_at(owner) > since or any(
        not os.path.exists(file) or os.path.getmtime(file) > since for file in files
    )


def _modules_of(packages: set[str]) -> dict[str, ModuleType]:
    return {name: module for name, module in list(sys.modules.items()) if name.partition(".")[0] in packages}


def _check_source(module: ModuleType) -> None:
    """A module that is imported only on use would otherwise break later, with its working version gone."""
    if (file := Path(getattr(module, "__file__", None) or "")).suffix == ".py" and file.exists():
        try:
            compile(file.read_bytes(), file, "exec", dont_inherit=True)
        except (SyntaxError, ValueError) as error:
            raise ConfigError(f"Nothing was reloaded, because {file} has an error: {error}") from None


def _forget(packages: set[str]) -> None:
    for name, module in _modules_of(packages).items():
        del sys.modules[name]
        if (file := getattr(module, "__file__", None) or "").endswith(".py"):
            with contextlib.suppress(OSError):  # bytecode is dated to the second, so it would hide a quick edit
                os.remove(importlib.util.cache_from_source(file))
