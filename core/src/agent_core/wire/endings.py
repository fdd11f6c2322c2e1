"""The reasons that providers give for the end of a reply."""

from __future__ import annotations

import re
from dataclasses import replace

from .._base.errors import FailureKind, ProviderError
from .._base.messages import Message

_WHOLE = r"|stop|end|eos|eos_token|end_turn|stop_sequence|completed?|tool_calls?|tool_use|function_call"
_CUT_OFF = r"length|max_tokens|max_output_tokens|max_messages|pause_turn"
_FAILED: tuple[tuple[str, FailureKind, str], ...] = (
    (
        r"malformed|unexpected_tool_call|schema_enforcement_failed",
        "no_answer",
        "The model at {host} garbled its reply ({reason}).",
    ),
    (
        r"context_window|model_length",
        "overflow",
        "The context window at {host} filled up during the reply ({reason}). Compact the conversation.",
    ),
    (
        r"refusal|content_filter|sensitive|safety|recitation|blocklist|prohibited|spii|guardrail",
        "refusal",
        "The model or content filter at {host} declined to answer ({reason}). Rephrase, or use another model.",
    ),
    (
        r"error|insufficient_system_resource|abort|timeout|deadline|overload|cancelled|failed",
        "unavailable",
        "The reply from {host} failed midway ({reason}).",
    ),
)
_UNKNOWN: tuple[FailureKind, str] = ("invalid", "{host} ended the reply for an unknown reason ({reason}).")


def is_known_trouble(reason: str) -> bool:
    """Whether the reply is known to have failed or been cut off."""
    word = reason.lower()
    return bool(re.fullmatch(_CUT_OFF, word)) or any(re.search(wording, word) for wording, _, _ in _FAILED)


def ended(reply: Message, reason: str, host: str, explanation: str = "") -> Message:
    """The reply, if its finish reason says that it is whole, or marked `truncated` if it can be continued.

    Args:
        reply: The message so far. Its usage goes with any error, since it is still billed.
        reason: The provider's finish or stop reason, in any vendor's words. Empty counts as whole.
        host: Who answered, for the message.
        explanation: What more the provider said.

    Raises:
        ProviderError: Any other reason, an unknown one included. None of the reply's calls then runs.
    """
    if re.fullmatch(_WHOLE, word := reason.lower()):
        return reply
    if re.fullmatch(_CUT_OFF, word):
        return replace(reply, truncated=True)
    kind, text = next(((kind, text) for wording, kind, text in _FAILED if re.search(wording, word)), _UNKNOWN)
    said = f" It said: {' '.join(explanation.split())[:600]}" if explanation else ""
    raise ProviderError(text.format(host=host, reason=reason[:100]) + said, kind, usage=reply.usage)
