"""The working state that plugins hold, which follows each summary word for word."""

from __future__ import annotations

from agent_core import Session, StoreError, describe_error, resolve

from .transcript import clip, encode


async def working_state(session: Session, keep_from: str | None, room: int) -> list[str]:
    """Each plugin's text, in `room` bytes together. One that fails must not cost the summary."""
    dropped = []
    for entry in await session.log.branch() if session.entries("summary") else session.entries():
        if entry.id == keep_from:
            break
        if entry.kind == "message":
            dropped.append(entry.data)
    texts: list[str] = []
    for hook in session.agent.plugins.implementations("working_state"):
        try:
            if text := await resolve(hook({"session": session, "dropped": dropped, "room": room})):
                texts.append(session.mask(text.strip()))
        except StoreError:
            raise
        except Exception as error:
            session.warn(f"The plugin {hook.plugin} failed in working_state: {describe_error(error)}")
    fitted = []
    for index, text in enumerate(sorted(texts, key=len)):
        fitted.append(clip(text, max(room, 0) // (len(texts) - index)))
        room -= len(encode(fitted[-1]))
    return fitted
