"""Whether a conversation is worth a review, and what the reviewer gets to read."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence

from agent_core import Message

LONGEST = 16_000  # characters, which even a small window holds
_CORRECTION = re.compile(
    r"^\W*(no|nope|wrong|actually|don['’]?t|do not|stop)\b|\b(instead|not what i|that['’]?s (wrong|not)|you forgot"
    r"|should have|next time|from now on)\b|不对|错了|应该",
    re.IGNORECASE,
)


def is_worth_a_review(messages: Sequence[Message], start: int, least_calls: int) -> bool:
    """After enough calls, a correction by the user, or an error that was overcome, from `start` on."""
    results = [each for each in messages[start:] if each.role == "tool" and each.outcome != "refused"]
    failures = [each.is_error for each in results]
    recovered = True in failures and False in failures[failures.index(True) :]
    first_reply = next((index for index, each in enumerate(messages) if each.role == "assistant"), len(messages))
    prompts = (each.text for each in messages[max(start, first_reply) :] if each.role == "user" and not each.origin)
    return len(results) >= least_calls or recovered or any(_CORRECTION.search(text[:500]) for text in prompts)


def transcript(messages: Sequence[Message]) -> str:
    """One JSON line for each message, so that a tool's output cannot pass for the user's words."""
    lines = []
    for message in messages:
        if message.role == "tool":
            said = [("tool error" if message.is_error else "tool result", _clipped(message.text, 500))]
        elif message.origin in ("", "summary"):
            said = [(message.origin or message.role, _clipped(message.text, 2000))] if message.text else []
            said += [(f"call of {call.name}", _clipped(str(call.arguments), 600)) for call in message.calls]
        else:
            continue
        lines += [json.dumps({who: text}, ensure_ascii=False) for who, text in said]
    return _clipped("\n".join(lines), LONGEST).encode(errors="replace").decode()


def _clipped(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]} […] {text[-most // 2 :]}"
