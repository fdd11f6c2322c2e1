"""The state that a front end shares with the agent's tools."""

from __future__ import annotations

from agent_core import Json, Session


def shared_state(session: Session) -> Json:
    """Return the AG-UI state of a conversation. Change it in place, and the front end is told.

    Args:
        session: The conversation's session, or that of any of its sub-agents; all get the same dict.
    """
    while session.parent:
        session = session.parent
    state: Json = session.state.setdefault("serve", {})
    return state
