"""Skills that were loaded before a summary, which would only paraphrase them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from agent_core import Message, Session

from .catalog import load_catalog

_LOADED = re.compile(r'(?s)(?:Use this skill\.\n\n)?(<skill name="([^"\n]+)".*?\n</skill>)')


async def loaded_skills(session: Session, messages: Sequence[Message], room: int) -> str:
    """As the model had them, the latest first. Those that do not fit in `room` bytes are named."""
    loaded: dict[str, str] = {}
    for message in reversed(messages):
        is_source = message.tool == "skill_load" or (message.role == "user" and not message.origin)
        if is_source and (found := _LOADED.match(message.text)):
            loaded.setdefault(found[2], found[1])
    if not loaded:
        return ""
    readable = {skill.name for skill in (await load_catalog(session)).readable()}
    whole, named = [], []
    for name in filter(readable.__contains__, loaded):
        if (size := len(loaded[name].encode())) <= room:
            whole.append(loaded[name])
            room -= size
        else:
            named.append(name)
    parts = ["Skills that you loaded earlier:", *whole] if whole else []
    if named:
        parts.append(f"You had loaded these skills; use skill_load again before you rely on them: {', '.join(named)}")
    return "\n\n".join(parts)
