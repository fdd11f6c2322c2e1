"""Where each conversation keeps its long output."""

from __future__ import annotations

from pathlib import Path

from .paths import cache_dir


def spill_folder(user: str, session_id: str) -> Path:
    """The folder that is `session.workspace.spill_dir` for a conversation. It may not exist.

    Args:
        user: Whose conversation it is.
        session_id: Its id.
    """
    import hashlib

    return cache_dir() / "spill" / hashlib.sha256(f"{user}\0{session_id}".encode()).hexdigest()[:16]
