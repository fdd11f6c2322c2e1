"""Where settings, data and caches live. Nothing here creates a folder."""

from __future__ import annotations

import os
from pathlib import Path


def _xdg(variable: str, default: str) -> Path:
    return Path(os.environ.get(variable) or os.path.expanduser(default), "agent")


def config_dir() -> Path:
    return _xdg("XDG_CONFIG_HOME", "~/.config")


def data_dir() -> Path:
    return _xdg("XDG_DATA_HOME", "~/.local/share")


def cache_dir() -> Path:
    return _xdg("XDG_CACHE_HOME", "~/.cache")


def nearest_with(folder: Path, *markers: str) -> Path | None:
    """The closest folder at or above `folder` that holds a marker. The search stops below the home folder."""
    home = os.path.realpath(os.path.expanduser("~"))
    for candidate in (folder, *folder.parents):
        if str(candidate) == home and candidate != folder:
            break
        if any(os.path.exists(os.path.join(candidate, marker)) for marker in markers):
            return candidate
    return None
