"""Finding plugins, and importing their entry modules."""

from __future__ import annotations

import functools
import importlib
import importlib.util
import os
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import ConfigError
from .._base.paths import config_dir
from .._config import core_settings

if TYPE_CHECKING:
    from importlib.metadata import Distribution

    from .._config.settings import Settings

GROUP = "agent.plugins"
BUILT_IN = ("executor", "openai", "headless", "commands", "instructions", "repl")

_quick_scan_preferred = False


class Candidate(NamedTuple):
    name: str
    source: str  # built-in, installed, user, project, path or object
    target: Any  # "module[:attribute]", a Path, or the plugin itself
    distribution: str = ""
    version: str = ""

    def load(self) -> Any:
        if self.source in ("built-in", "installed"):
            return _load_entry_point(self.target)
        return self.target if self.source == "object" else _import_path(self.target)


def plugin_name(text: object) -> str:
    """A plugin's name as the core compares it: "My-Tools" and "agent_plugin_my_tools" both give "my_tools"."""
    return str(text).strip().lower().replace("-", "_").removeprefix("agent_plugin_")


def discover(settings: Settings) -> list[Candidate]:
    """Every plugin that could load, in order. One from a folder or path replaces an earlier one of its name."""
    found = [Candidate(name, "built-in", f"agent_core.builtins.{name}") for name in BUILT_IN]
    found += sorted(_installed())
    found += _in_folder(config_dir() / "plugins", "user")
    project_folder = settings.project / ".agent/plugins"
    if project_folder.is_dir() and settings.trust.trusted:
        found += _in_folder(project_folder, "project")
    for given in settings[core_settings.PLUGIN_PATHS]:
        path = (settings.cwd / os.path.expanduser(given)).resolve()
        inside = [] if _is_plugin(path) else _in_folder(path / "src", "path") or _in_folder(path, "path")
        if not (inside or _is_plugin(path)):
            raise ConfigError(f"There is no plugin at {path}. Give a .py file, a package, or a folder that holds some.")
        found += inside or [Candidate(plugin_name(path.stem), "path", path)]
    return list({_identity(candidate): candidate for candidate in found}.values())


def _identity(candidate: Candidate) -> str:
    """Someone's own `commands.py` or `executor.py` has a common name, and does not mean to replace ours."""
    if candidate.source == "built-in" and candidate.name in ("commands", "executor", "instructions"):
        return str(candidate.target)
    return candidate.name


def prefer_quick_scan() -> None:
    """For the `agent` command alone: find entry points without `importlib.metadata`, which costs 25 ms a run."""
    global _quick_scan_preferred
    _quick_scan_preferred = True


def _installed() -> Iterable[Candidate]:
    if _quick_scan_preferred and (found := quick_scan()) is not None:
        return found
    return _cached_library_scan(tuple((os.path.abspath(folder), _modified(folder or ".")) for folder in sys.path))


def _modified(folder: str) -> int:
    try:
        return os.stat(folder).st_mtime_ns
    except OSError:
        return 0


@functools.lru_cache(maxsize=1)
def _cached_library_scan(state_of_path: object) -> tuple[Candidate, ...]:
    """Installing or removing a package changes its folder's time, and so the argument."""
    return tuple(library_scan())


def library_scan() -> list[Candidate]:
    """The installed plugins, as `importlib.metadata` sees them."""
    from importlib import metadata

    # Not `metadata.entry_points()`, which fails if any unrelated package has a malformed file.
    found: list[Candidate] = []
    for name in {each.name for each in metadata.distributions() if _mentions_group(each)} - {None}:
        try:
            distribution = metadata.distribution(name)  # the first on the path hides the others
            entries = [(each.name, each.value) for each in distribution.entry_points.select(group=GROUP)]
        except metadata.PackageNotFoundError:
            continue
        except (TypeError, ValueError):
            entries = [(name, "")]  # listed, so that loading it reports the fault
        found += _candidates(entries, name, distribution.version)
    return found


def _mentions_group(distribution: Distribution) -> bool:
    try:
        return GROUP in (distribution.read_text("entry_points.txt") or "")
    except UnicodeError:
        return False


def quick_scan() -> list[Candidate] | None:
    """What `library_scan` gives, read from `.dist-info` folders. None if anything less usual is installed."""
    finders = [finder for finder in sys.meta_path if hasattr(finder, "find_distributions")]
    if finders != [PathFinder] or any(os.path.isfile(each) or str(each).endswith(".egg") for each in sys.path):
        return None
    found: list[Candidate] = []
    seen: set[str] = set()
    for folder in sys.path:
        for info in _listing(folder or "."):
            if not info.endswith((".dist-info", ".egg-info")):
                continue
            name, _, version = info.rpartition(".")[0].partition("-")
            if (normalized := _normalized(name)) in seen:
                continue
            seen.add(normalized)
            try:
                entries = _read_entry_points(os.path.join(folder, info, "entry_points.txt"))
            except ValueError:
                return None
            if entries and not (version and info.endswith(".dist-info")):
                return None
            found += _candidates(entries, name, version)
    return found


def _read_entry_points(path: str) -> list[tuple[str, str]]:
    """The names and targets in our group. Raises `ValueError` if the file is malformed."""
    try:
        with open(path, "rb") as file:
            text = file.read().decode()
    except OSError:
        return []
    if GROUP not in text:
        return []
    entries, section = [], None
    for line in map(str.strip, text.splitlines()):
        if line.startswith("[") and line.endswith("]"):
            section = line.strip("[]")
        elif line and section is not None and not line.startswith("#"):
            name, target = line.split("=", 1)
            if section == GROUP:
                entries.append((name.strip(), target.strip()))
    return entries


def _candidates(entries: Iterable[tuple[str, str]], distribution: str, version: str) -> list[Candidate]:
    return [
        Candidate(plugin_name(name), "installed", target, _normalized(distribution), version)
        for name, target in entries
    ]


def _normalized(distribution: str) -> str:
    return distribution.lower().replace("_", "-").replace(".", "-")


def _load_entry_point(target: str) -> Any:
    """Import `module`, or `module:attribute.attribute`. Any `[extras]` after it concern only the installer."""
    module, _, attributes = target.partition("[")[0].partition(":")
    if not module.strip():
        raise ConfigError("Its entry_points.txt is malformed. Install it again, or remove it.")
    loaded = importlib.import_module(module.strip())
    for attribute in filter(None, attributes.strip().split(".")):
        loaded = getattr(loaded, attribute)
    return loaded


def _listing(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_plugin(path: Path) -> bool:
    return (path.suffix == ".py" and path.is_file()) or (path / "__init__.py").is_file()


def _in_folder(folder: Path, source: str) -> list[Candidate]:
    inside = (folder / name for name in sorted(_listing(folder)) if not name.startswith((".", "_")))
    modules = (path for path in inside if _is_plugin(path) and not _is_program(path))
    return [Candidate(plugin_name(path.stem), source, path) for path in modules]


def _is_program(path: Path) -> bool:
    """Importing a script that is meant to be run could wait for input for ever."""
    if not (path.is_file() and os.access(path, os.X_OK | os.R_OK)):
        return False
    source = path.read_bytes()
    return source.startswith(b"#!") and b"agent_core" not in source


def _import_path(path: Path) -> Any:
    """Import under a fresh name, so that agents do not share the module and a reload sees its changes."""
    file = path / "__init__.py" if path.is_dir() else path
    name = f"agent_path_plugin_{path.stem.replace('.', '_')}_{os.urandom(4).hex()}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    # From source: cached bytecode misses a quick edit, and is not what the user agreed to trust.
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), module.__dict__)
    return module
