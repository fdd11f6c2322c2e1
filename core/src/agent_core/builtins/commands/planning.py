"""Plan mode.

A setting records the choice, since settings outlast /clear and /reload. The restriction is made from it each time a
conversation opens, and lifted as it closes.
"""

from __future__ import annotations

from agent_core import PromptSection, Session, Setting

PLAN_MODE = Setting("plan_mode", bool, False, "Investigate and change nothing, as after /plan.", per_run=True)
INSTRUCTIONS = PromptSection(
    "plan mode", "Plan mode is on: investigate, change nothing, and end with a step-by-step plan."
)
_REASON = "plan mode is on, so nothing may be changed; describe the change instead"
_LIFT = "commands.lift_plan_mode"  # in `session.state`: the function that `session.restrict` returned


def is_planning(session: Session) -> bool:
    return _LIFT in session.state


def set_planning(session: Session, wanted: bool) -> None:
    if wanted == is_planning(session):
        return
    session.settings[PLAN_MODE] = wanted
    if wanted:
        restrict(session)
    else:
        lift(session)


def restrict(session: Session) -> None:
    session.state[_LIFT] = session.restrict(read_only=True, reason=_REASON)


def lift(session: Session) -> None:
    if lift_restriction := session.state.pop(_LIFT, None):
        lift_restriction()
