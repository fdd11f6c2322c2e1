"""Finding plugins, and importing their entry modules."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .._base.errors import ConfigError
from .._base.paths import config_dir

if TYPE_CHECKING:
    from .._config.settings import Settings

GROUP = "agent.plugins"
BUILT_IN = ("executor", "openai", "headless", "commands", "repl")


class Candidate(NamedTuple):
    name: str
    source: str  # built-in, installed, user, project, path or object
    target: Any  # "module[:attribute]", a Path, or the plugin itself
    distribution: str = ""
    version: str = ""

    def load(self) -> Any:
        if self.source in ("built-in", "installed"):
            module, _, attribute = self.target.partition(":")
            loaded = importlib.import_module(module.strip())
            return getattr(loaded, attribute.strip()) if attribute else loaded
        return self.target if self.source == "object" else _import_path(self.target)


def plugin_name(text: object) -> str:
    return str(text).strip().lower().replace("-", "_").removeprefix("agent_plugin_")


def discover(settings: Settings) -> list[Candidate]:
    """Every plugin that could load, in order. One from a folder or path replaces an earlier one of its name."""
    found = [Candidate(name, "built-in", f"agent_core.builtins.{name}") for name in BUILT_IN]
    found += sorted(_installed())
    found += _in_folder(config_dir() / "plugins", "user")
    project_folder = settings.project / ".agent/plugins"
    if project_folder.is_dir() and settings.trust.trusted:
        found += _in_folder(project_folder, "project")
    for given in settings["plugin_paths"]:
        path = (settings.cwd / os.path.expanduser(given)).resolve()
        inside = [] if _is_plugin(path) else _in_folder(path / "src", "path") or _in_folder(path, "path")
        if not (inside or _is_plugin(path)):
            raise ConfigError(f"There is no plugin at {path}. Give a .py file, a package, or a folder that holds some.")
        found += inside or [Candidate(plugin_name(path.stem), "path", path)]
    return list({candidate.name: candidate for candidate in found}.values())


def _installed() -> Iterator[Candidate]:
    """Read entry points directly: `importlib.metadata` parses every distribution's, which costs 20 ms a run."""
    seen = set()
    for folder in sys.path:
        for info in _listing(folder or "."):
            if not info.endswith((".dist-info", ".egg-info")):
                continue
            distribution, _, version = info.rpartition(".")[0].partition("-")
            if distribution in seen:
                continue
            seen.add(distribution)
            try:
                with open(os.path.join(folder, info, "entry_points.txt"), "rb") as file:
                    section = file.read().partition(f"[{GROUP}]".encode())[2].partition(b"\n[")[0]
            except OSError:
                continue
            for name, equals, target in (line.partition("=") for line in section.decode().splitlines()):
                if equals:
                    yield Candidate(
                        plugin_name(name), "installed", target.strip(), distribution.replace("_", "-"), version
                    )


def _listing(folder: str | Path) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:
        return []


def _is_plugin(path: Path) -> bool:
    return (path.suffix == ".py" and path.is_file()) or (path / "__init__.py").is_file()


def _in_folder(folder: Path, source: str) -> list[Candidate]:
    inside = (folder / name for name in sorted(_listing(folder)) if not name.startswith((".", "_")))
    return [Candidate(plugin_name(path.stem), source, path) for path in inside if _is_plugin(path)]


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
