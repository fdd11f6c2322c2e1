"""A conversation that is continued at the command line goes on in the mode that was chosen for it, short of auto."""

from __future__ import annotations

import contextlib

from agent_core import Conflict, Notice, Session, core_settings

from . import MODE_ENTRY
from .planning import PLAN_MODE, is_planning, set_planning

_CHOSEN = ("argument", "session")


async def record(session: Session) -> None:
    """Only a person's choice is stored, so that a change of the configured default still takes effect."""
    settings, entries = session.settings, session.entries(MODE_ENTRY)
    mode = settings[core_settings.MODE] if settings.origin(core_settings.MODE).kind in _CHOSEN else ""
    now = {"version": 1, "mode": mode, "plan": is_planning(session), "project": str(session.project)}
    changed = entries[-1].data != now if entries else mode or now["plan"]
    if changed and session.messages and not session.pending:
        with contextlib.suppress(Conflict):  # whoever runs it now stores their own
            await session.append(MODE_ENTRY, now)


def restore(session: Session) -> None:
    settings, entries = session.settings, session.entries(MODE_ENTRY)
    if not entries or settings.origin(core_settings.MODE).kind in _CHOSEN or settings[PLAN_MODE]:
        return
    then, now = entries[-1].data, settings[core_settings.MODE]
    if then["mode"] == "auto" and now != "auto":
        session.emit(Notice(f"Auto mode is not carried over, so the mode is {now}. -a turns it on again.", "info"))
    # Leave to edit one project is no leave to edit another.
    elif then["mode"] == "ask" or (then["mode"] == "edits" and then["project"] == str(session.project)):
        settings[core_settings.MODE] = then["mode"]
    if then["plan"]:
        set_planning(session, True)
