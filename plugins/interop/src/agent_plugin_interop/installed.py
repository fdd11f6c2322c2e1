"""The Claude Code plugins that `agent plugins install` has copied. Each folder has a record of where it came from."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

from agent_core import ConfigError, Json, PluginInfo, Settings, check_version, core_settings, plugin_name

from . import INTEROP, places
from .source import Source

RECORD = ".claude-plugin/installed.json"
VERSION = 1


def folders() -> dict[str, Path]:
    """By name, spelt as for any plugin."""
    found = (record.parents[1] for record in sorted(places.installed_plugins().glob(f"[!.]*/{RECORD}")))
    return {plugin_name(folder.name): folder for folder in found}


def record_of(folder: Path) -> Json:
    try:
        record: Json = json.loads((folder / RECORD).read_bytes())
        check_version(folder / RECORD, record["version"], VERSION, ConfigError)
        return {key: record[key] for key in ("target", "release")}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise ConfigError(f"{folder / RECORD} cannot be read ({error}). Install {folder.name} again.") from None


def is_enabled(settings: Settings, name: str) -> bool:
    return settings[INTEROP] and plugin_name(name) not in map(plugin_name, settings[core_settings.DISABLED_PLUGINS])


def sources(settings: Settings) -> Iterator[Source]:
    for name, folder in folders().items():
        if is_enabled(settings, name):
            from .claude_plugin import read_plugin

            yield read_plugin(folder, folder.name, "installed")


def infos(settings: Settings) -> Iterator[PluginInfo]:
    def info(name: str, source: str, version: str = "") -> PluginInfo:
        return PluginInfo(name, source, "", version, "loaded" if is_enabled(settings, name) else "disabled")

    for folder in folders().values():
        try:
            yield info(folder.name, "Claude Code", record_of(folder)["release"])
        except ConfigError as error:
            yield PluginInfo(folder.name, "Claude Code", "", "", "failed", str(error))
    yield from (info(path.stem, "executable") for path in places.executables())
