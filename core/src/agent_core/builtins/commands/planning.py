"""Plan mode.

A setting records the choice, since settings outlast /clear and /reload. The restriction is made from it each time a
conversation opens, and lifted as it closes.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable

from agent_core import EntryKind, Message, PromptSection, RunResult, Session, Setting, cancel_and_wait

PLAN_MODE = Setting("plan_mode", bool, False, "Investigate and change nothing, as after /plan.", per_run=True)
PLAN_ENTRY = EntryKind("plan_mode_plan")
_INSTRUCTIONS = "Plan mode is on: investigate, change nothing, and end with a step-by-step plan."
_FOR_SUB_AGENTS = "Plan mode is on: investigate, change nothing, and report what you found and would change."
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


def sections(session: Session) -> list[PromptSection]:
    found = []
    if session.parent and _is_planning_above(session):
        found.append(PromptSection("plan mode", _FOR_SUB_AGENTS))
    elif is_planning(session):
        found.append(PromptSection("plan mode", _INSTRUCTIONS))
    if session.entries("summary") and (plans := session.entries(PLAN_ENTRY)):
        plan = plans[-1].data["text"]
        if all(message.text != plan for message in session.messages):  # a summary stands for it
            found.append(PromptSection("plan", f"Your latest plan, which may be partly or wholly done:\n{plan}", 90))
    return found


def _is_planning_above(session: Session) -> bool:
    return session.parent is not None and (is_planning(session.parent) or _is_planning_above(session.parent))


async def offer_to_carry_out(
    session: Session, result: RunResult, proceed: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    while is_planning(session) and not session.parent and result.status == "done" and result.text.strip():
        await session.append(PLAN_ENTRY, {"version": 1, "text": result.text})
        if await _is_accepted(session):
            set_planning(session, False)
            session.refresh()
            return await proceed(Message("user", "Carry out the plan."))
        if not session.inbox.steering:
            break
        result = await proceed(None)
    return result


async def _is_accepted(session: Session) -> bool:
    """A message in place of an answer is a remark on the plan, so the question goes away."""
    asking = asyncio.create_task(session.ui.confirm("Carry out this plan?"))
    try:
        while not (asking.done() or session.inbox.steering):
            await asyncio.wait([asking], timeout=0.1)
        return asking.done() and asking.result()
    finally:
        await cancel_and_wait(asking)
