"""The state that a front end shares with the agent's tools."""

from __future__ import annotations

from agent_core import Json, Session


def shared_state(session: Session) -> Json:
    """The AG-UI state of this conversation. Change it in place, and the front end is told."""
    while session.parent:
        session = session.parent
    state: Json = session.state.setdefault("serve", {})
    return state
