"""Making sure that an answer goes to the very question that it was given for, and only once."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._base.errors import AlreadyAnswered, ConfigError
from ..._contracts.approvals import Approval
from ..log import Log


def check_answers(log: Log, answers: Mapping[str, Any], seen: Mapping[str, str]) -> None:
    """Call it as the writer. `seen` is what `log.pause_ids()` gave before that."""
    waiting = log.pause_ids() if answers else {}
    for call_id in answers:
        if call_id in waiting and seen.get(call_id) == waiting[call_id]:
            continue
        if call_id in seen or log._was_asked(call_id):
            raise AlreadyAnswered(f"No call {call_id} waits for this answer: it has had one, or was abandoned.")
        raise ConfigError(f"No call {call_id} waits for an answer. Waiting: {', '.join(waiting) or 'none'}.")
    for pending in log.pending if answers else ():
        if pending.via and pending.asked and Approval.of(answers.get(pending.call_id)).arguments:
            raise ConfigError(
                f"{pending.via} makes this call to {pending.tool} itself, so it cannot be edited. Say no."
            )
