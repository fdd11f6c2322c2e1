"""A file that is dropped on a terminal arrives as a paste of its path, in that terminal's own spelling."""

from __future__ import annotations

import contextlib
import os
import shlex
from pathlib import Path
from urllib.parse import unquote

from agent_core import media_type_of

_LONGEST = 4000


def dropped_images(pasted: str, folder: Path) -> list[Path]:
    """Empty unless the paste is nothing but paths of images."""
    if len(pasted) > _LONGEST:
        return []
    readings = [pasted.strip().splitlines()]
    with contextlib.suppress(ValueError):
        readings.append(shlex.split(pasted))
    for words in readings:
        names = (unquote(word.removeprefix("file://")) if word.startswith("file://") else word for word in words)
        paths = [folder / os.path.expanduser(name) for name in names]
        if paths and all(map(_is_image, paths)):
            return paths
    return []


def _is_image(path: Path) -> bool:
    if '"' in str(path) or not os.path.isfile(path):
        return False
    with contextlib.suppress(OSError), path.open("rb") as file:
        return (media_type_of(file.read(16)) or "").startswith("image/")
    return False
