"""What a paused call shows to whoever answers it."""

from __future__ import annotations

from ..._base.errors import Suspend
from ..._base.messages import Json, ToolCall, to_json
from ..._base.results import Pending
from ..._contracts.approvals import ApprovalPause
from ..._contracts.log import new_id
from ..._contracts.tools import ToolContext


def pending_of(pause: Suspend, context: ToolContext, again: bool, edits: Json | None) -> Pending:
    call, asked = context.call, pause.asked if isinstance(pause, ApprovalPause) else ()
    approved = tuple(sorted(context._approved))
    pending = Pending(
        call.id, call.name, call.arguments, pause.kind, pause.prompt, to_json(pause.data), asked, approved
    )
    if not isinstance(pause, ApprovalPause):
        pending = innermost(pending)
    elif pause.call and pause.call.id != call.id:
        pending = _showing(pending, pause.call)
    if pending.via and again:  # it is another action, which the answer to the last must not approve
        pending = pending._replace(call_id=f"{call.id}-{new_id()[:8]}")
    return pending._replace(edits=edits)


def innermost(pending: Pending) -> Pending:
    """An approval that was passed up from a child names the real call in its data."""
    real = pending.data.get("call") if pending.kind == "approval" and isinstance(pending.data, dict) else None
    if pending.via or not (isinstance(real, dict) and real.keys() == {"tool", "arguments"}):
        return pending
    return _showing(pending, ToolCall("", real["tool"], real["arguments"]))


def _showing(pending: Pending, call: ToolCall) -> Pending:
    return pending._replace(tool=call.name, arguments=call.arguments, via=pending.tool)
