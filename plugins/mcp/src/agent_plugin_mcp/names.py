"""Names that every provider accepts. Each depends on nothing but the server's name and the tool's own."""

from __future__ import annotations

import hashlib
import re

LONGEST = 64
_LONGEST_SERVER = 40
_HASH_DIGITS = 8
_HASHED = re.compile(rf"-[0-9a-f]{{{_HASH_DIGITS}}}$")
_PLAIN = re.compile(r"[A-Za-z0-9_-]+")


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()


def _fitted(name: str, room: int, force: bool) -> str:
    # A name that looks like an alias gets one too, so that it cannot collide with another's.
    if not force and len(name) <= room and _PLAIN.fullmatch(name) and not _HASHED.search(name):
        return name
    readable = re.sub(r"[^A-Za-z0-9-]+", "_", name).strip("_")
    return f"{readable[: room - _HASH_DIGITS - 1]}-{digest(name)[:_HASH_DIGITS]}"


def prefix(server: str) -> str:
    """No prefix begins another, so `mcp__server__*` in a rule means that server alone."""
    return f"mcp__{_fitted(server, _LONGEST_SERVER, '__' in server or server.endswith('_'))}__"


def alias(prefix: str, name: str) -> str:
    return prefix + _fitted(name, LONGEST - len(prefix), False)
