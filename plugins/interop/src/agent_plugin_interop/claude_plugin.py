"""The layout of a Claude Code plugin."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from agent_core import Json, data_dir

from .source import Owner, Source, existing

MANIFEST = ".claude-plugin/plugin.json"
SHARES_FOLDER = "sharesFolder"  # our own key, in an installed copy's manifest
_NOT_TAKEN = {"lspServers": ".lsp.json", "outputStyles": "output-styles", "monitors": "monitors"}


def read_plugin(root: Path, name: str, owner: Owner) -> Source:
    source = Source(f"plugin {name}", owner, "claude")
    manifest = source.read(root / MANIFEST)
    source.plugin = name
    source.variables = {"CLAUDE_PLUGIN_ROOT": str(root), "CLAUDE_PLUGIN_DATA": str(data_dir() / "plugin-data" / name)}

    def component(key: str) -> list[Path]:
        """What the manifest names adds to the usual folder, unless several plugins share that."""
        named = list(_paths(source, root, key, manifest.get(key)))
        if named and manifest.get(SHARES_FOLDER):
            return named
        return [*existing(root / key), *(path for path in named if not path.is_relative_to(root / key))]

    source.commands, source.agents, source.skills = map(component, ("commands", "agents", "skills"))
    if not source.skills and os.path.isfile(root / "SKILL.md"):
        source.skills = [root]
    source.programs = existing(root / "bin")
    defaults = _defaults(source.table(manifest, "userConfig"))
    for hooks in _objects(source, root, manifest, "hooks", "hooks/hooks.json"):
        source.add_hooks(_filled(hooks if "hooks" in hooks else {"hooks": hooks}, defaults))
    for servers in _objects(source, root, manifest, "mcpServers", ".mcp.json"):
        entries = source.table(servers, "mcpServers") if "mcpServers" in servers else servers
        for server, entry in _filled(entries, defaults | source.variables).items():
            _add_server(source, server, entry)
    source.left += [f"its {key}" for key, usual in _NOT_TAKEN.items() if manifest.get(key) or existing(root / usual)]
    source.left += [f"its {key}" for key in ("dependencies", "channels") if manifest.get(key)]
    return source


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def _paths(source: Source, root: Path, key: str, value: Any) -> Iterator[Path]:
    for each in _listed(value):
        path = root / each.removeprefix("${CLAUDE_PLUGIN_ROOT}/") if isinstance(each, str) else None
        if path and os.path.exists(path) and path.resolve().is_relative_to(root.resolve()):
            yield Path(os.path.normpath(path))
        else:
            problems = source.unmet if key == "hooks" else source.left
            problems.append(f"{each!r:.80} in its {key}, which is no path inside the plugin")


def _objects(source: Source, root: Path, manifest: Json, key: str, usual: str) -> list[Json]:
    """A manifest gives these inline or by path, besides the usual file."""
    given = _listed(manifest.get(key))
    files = [root / usual, *_paths(source, root, key, [each for each in given if not isinstance(each, dict)])]
    return [*filter(None, map(source.read, dict.fromkeys(files))), *(each for each in given if isinstance(each, dict))]


def _defaults(options: Json) -> dict[str, str]:
    usable = {name: each for name, each in options.items() if isinstance(each, dict) and "default" in each}
    return {f"user_config.{name}": str(each["default"]) for name, each in usable.items()}


def _filled(value: Any, variables: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(each, variables) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, variables) for each in value]
    if isinstance(value, str):
        return re.sub(r"\$\{([\w.]+)\}", lambda match: variables.get(match[1], match[0]), value)
    return value


def _add_server(source: Source, name: str, entry: Any) -> None:
    if "${user_config." in str(entry):
        source.left.append(f"the server {name}, which needs values that only Claude Code asks for")
        return
    if isinstance(entry, dict) and entry.get("command") and isinstance(env := entry.get("env") or {}, dict):
        entry = {"args": []} | entry | {"env": source.variables | env}
    source.add_servers({f"plugin_{source.plugin}_{name}": entry})  # the name that its own rules and hooks use
