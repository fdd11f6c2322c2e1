"""File names that a model cannot type exactly, such as a screenshot's with a narrow no-break space."""

from __future__ import annotations

import os
import unicodedata
from pathlib import Path

_PLAIN = str.maketrans("‘’“”‐–—", "''\"\"---")


def typable(name: str) -> str:
    r"""A name with each byte that is not UTF-8 written as `\xe9`. `lookalike` leads back from that."""
    return name if name.isascii() else os.fsencode(name).decode(errors="backslashreplace")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", typable(name)).translate(_PLAIN).casefold()


def names_in(folder: Path) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def lookalike(cwd: Path, path: str) -> str | None:
    """The only existing path that differs in nothing but letter case, Unicode form, spaces, quotes or dashes."""
    found = Path()
    for part in Path(os.path.expanduser(path)).parts:
        if os.path.exists(cwd / found / part):
            found /= part
            continue
        similar = [name for name in names_in(cwd / found) if _folded(name) == _folded(part)]
        if len(similar) != 1:
            return None
        found /= similar[0]
    return str(found)
