"""What the tools do. They use whichever `ArtifactStore` the agent has."""

from __future__ import annotations

import base64
from pathlib import Path

from agent_core import ArtifactStore, Attachment, Session, ToolError, ToolResult, in_thread

from .store import check_size

PAGE = 40_000  # characters
LARGEST_IMAGE = 5_000_000
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")


async def save(session: Session, name: str, content: str | None, path: str) -> str:
    if bool(content) == bool(path) and (path or content is None):
        raise ToolError("Give either content or path.")
    data = await in_thread(_read, session.resolve(path)) if path else (content or "").encode(errors="replace")
    version = await session.service(ArtifactStore).save(session, name, data)
    return f"Saved {name} as version {version} ({len(data):,} bytes)."


def _read(path: Path) -> bytes:
    if not path.is_file():
        raise ToolError(f"{path} is not a file.")
    check_size(path.stat().st_size)
    return path.read_bytes()


async def load(session: Session, name: str, version: int | None, offset: int) -> ToolResult:
    data, media_type = await session.service(ArtifactStore).load(session, name, version)
    about = f"{name}: {media_type}, {len(data):,} bytes."
    if media_type in _IMAGES and len(data) <= LARGEST_IMAGE:
        return ToolResult(about, attachments=(Attachment(media_type, base64.b64encode(data).decode(), name),))
    if b"\0" in data[:8192] or media_type == "application/pdf":
        return ToolResult(f"{about} It is not text. The user can fetch it with `agent artifacts get`.")
    text = session.mask(data.decode("utf-8-sig", errors="replace"))  # whole, or a page could end inside a secret
    if not 0 <= offset <= len(text):
        raise ToolError(f"The offset must be between 0 and {len(text)}.")
    end = offset + PAGE
    more = f"\n[{len(text) - end:,} more characters; continue with offset={end}]" if end < len(text) else ""
    return ToolResult(text[offset:end] + more or about)
