"""pi's folders."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

from agent_core import Settings

from . import places
from .source import Owner, Source, existing


def sources(settings: Settings) -> Iterator[Source]:
    for folder in places.project_folders(settings):
        if os.path.isdir(root := folder / ".pi"):
            yield _folder(root, "project" if folder == settings.project else "nearby", settings.project)
    if os.path.isdir(home := places.pi_home()):
        source = _folder(home, "user", None)
        source.instructions += existing(home / "AGENTS.md", home / "CLAUDE.md")[:1]
        yield source


def _folder(root: Path, owner: Owner, project: Path | None) -> Source:
    source = Source(places.shown(root, project), owner)
    source.instructions = existing(root / "APPEND_SYSTEM.md")
    source.skills, source.commands = existing(root / "skills"), existing(root / "prompts")
    config = source.read(root / "settings.json")
    for key, found in (("skills", source.skills), ("prompts", source.commands)):
        for given in config[key] if isinstance(config.get(key), list) else ():
            path = root / os.path.expanduser(str(given))
            if os.path.exists(path) and (project is None or path.resolve().is_relative_to(project)):
                found.append(Path(os.path.normpath(path)))
            else:
                source.left.append(f"{given!r:.80} in {key}")
    source.add_servers(source.table(source.read(root / "mcp.json"), "mcpServers"))
    source.left += [path.name for path in existing(root / "extensions", root / "SYSTEM.md")]
    source.left += [f"the skill {path.name}, which is no folder" for path in root.glob("skills/*.md")]
    source.left += [f"its {key}" for key in ("packages", "extensions") if config.get(key)]
    return source
