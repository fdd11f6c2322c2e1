"""Making sure that an answer goes to the very question that it was given for, and only once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import AlreadyAnswered, ConfigError
from ..log import Log


def check_answers(log: Log, answers: Mapping[str, Any], seen: Mapping[str, str]) -> None:
    """Call it as the writer. `seen` is what `log.pause_ids()` gave before that."""
    waiting = log.pause_ids() if answers else {}
    for call_id in answers:
        if call_id in waiting and seen.get(call_id) == waiting[call_id]:
            continue
        if call_id in seen or log.has_call(call_id):
            raise AlreadyAnswered(f"No call {call_id} waits for this answer: it has had one, or was abandoned.")
        raise ConfigError(f"No call {call_id} waits for an answer. Waiting: {', '.join(waiting) or 'none'}.")
