"""The gate: applies the policy to a call's effects and asks a person where the policy says so."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from ..._base.awaiting import resolve
from ..._base.effects import Effect
from ..._base.errors import Refused, Suspend
from ..._base.events import Notice
from ..._base.messages import Json, ToolCall
from ..._permissions.rules import Rule, rule_for

if TYPE_CHECKING:
    from ..._contracts.tools import Tool, ToolContext
    from ..._permissions.policy import Verdict
    from ..session import Session

current_call: ContextVar[ToolContext | None] = ContextVar("current_call", default=None)


class Approval(NamedTuple):
    allowed: bool
    scope: Literal["once", "session", "always"] = "once"
    reason: str = ""  # told to the model with a refusal

    @classmethod
    def of(cls, answer: Any) -> Approval:
        """Read an answer given to `resume`. Only a clear yes approves; other text is the reason for a no."""
        if isinstance(answer, Approval):
            return answer
        if answer is True or (isinstance(answer, str) and answer.strip().lower() in ("y", "yes")):
            return cls(True)
        return cls(False, reason=answer if isinstance(answer, str) else "")


class ApprovalRequest(NamedTuple):
    session: Session  # its `name` says who asks
    call: ToolCall | None  # None when no tool asks, as for an `@path`
    effects: tuple[Effect, ...]  # only those that need a yes
    reasons: tuple[str, ...]
    rules: tuple[Rule, ...]  # what "session" and "always" would grant
    preview: str  # the exact command or diff, where the tool gives one

    def __str__(self) -> str:
        asks = (f"{_describe(self.call, each)} ({why})" for each, why in zip(self.effects, self.reasons, strict=True))
        return "; ".join(asks)


class Approver(Protocol):
    """Any function of this shape, sync or async. It may raise `Suspend`."""

    def __call__(self, request: ApprovalRequest, /) -> Approval | bool | Awaitable[Approval | bool]: ...


def pause_for_approval(request: ApprovalRequest) -> Approval:
    """An approver that pauses the run, so that the answer can come later and from another process."""
    data = {"preview": request.preview, "rules": [str(rule) for rule in request.rules]}
    raise Suspend(f"Allow {request}?", kind="approval", data=data)


class ApprovalPause(Suspend):
    """An approver's `Suspend`, with the effects that it was asked about."""

    def __init__(self, cause: Suspend, request: ApprovalRequest) -> None:
        super().__init__(cause.prompt or f"Allow {request}?", kind="approval", data=cause.data)
        self.asked = tuple(_key(request.call, effect) for effect in request.effects)


async def effects_of(session: Session, tool: Tool, arguments: Json) -> list[Effect]:
    effects = list(await resolve(tool.effects(session, arguments))) if tool.effects else []
    sensitive = ""
    if tool.needs_approval:
        sensitive = "the tool needs approval"
    elif (tool.destructive or tool.risk in ("high", "critical")) and tool.name not in session.policy.own_tools:
        sensitive = "the tool is destructive" if tool.destructive else "the tool is high-risk"
    if sensitive or not effects:
        subject = next((arguments[name] for name in tool.schema.get("properties", ()) if name in arguments), "")
        effects.append(Effect("call", str(subject), sensitive, harmless=tool.read_only or tool.effects is not None))
    return effects


def judge(session: Session, effect: Effect) -> Verdict:
    context = _context_in(session)
    if context is None:
        return session.policy.judge("", effect)
    verdict = session.policy.judge(context.call.name, effect, context.readable)
    if verdict.action == "ask" and (context.preapproved or _key(context.call, effect) in context.approved):
        return verdict._replace(action="run")
    return verdict


async def authorize(
    session: Session, effects: Sequence[Effect], tool: Tool | None = None, arguments: Json | None = None
) -> None:
    """Return if all the effects may happen; otherwise raise `Refused`, or `Suspend` to wait for an answer."""
    context = _context_in(session)
    call = context.call if context else None
    asking: dict[Effect, Verdict] = {}
    for effect in effects:
        verdict = judge(session, effect)
        if verdict.action == "refuse":
            raise _refuse(session, f"{_describe(call, effect)}: {verdict.reason}.")
        if verdict.action == "ask":
            asking[effect] = verdict
    if asking:
        name = call.name if call else ""
        rules = dict.fromkeys(rule_for(name, effect, verdict.sensitive) for effect, verdict in asking.items())
        preview = await resolve(tool.preview(session, arguments or {})) if tool and tool.preview else ""
        reasons = tuple(verdict.reason for verdict in asking.values())
        await _ask(session, ApprovalRequest(session, call, tuple(asking), reasons, tuple(rules), session.mask(preview)))
    if context:
        context.approved.update(_key(call, effect) for effect in asking)
        if tool:  # what it finds inside a folder that it may read needs no second question
            reads = (effect.target for effect in effects if effect.kind == "read" and not effect.indirect)
            context.readable += [os.fspath(session.resolve(target)) for target in reads]


async def _ask(session: Session, request: ApprovalRequest) -> None:
    if session.approver is None:
        import shlex

        grants = " ".join(f"--allow-permission {shlex.quote(f'tool.{rule}')}" for rule in request.rules)
        auto = ", or run with -a" if set(request.reasons) == {"no rule covers it"} else ""
        raise _refuse(session, f"{request} needs approval and nobody can be asked.", f" Grant it with {grants}{auto}.")
    try:
        approval = Approval.of(await resolve(session.approver(request)))
    except Suspend as cause:
        raise ApprovalPause(cause, request) from None
    if not approval.allowed:
        raise refusal_by_person(approval)
    if approval.scope == "session":
        session.policy.session_grants.extend(request.rules)
    elif approval.scope == "always":
        session.settings.trust.add_grants(map(str, request.rules))


def refusal_by_person(approval: Approval) -> Refused:
    return Refused(f"Refused by the user{f': {approval.reason}' if approval.reason else '.'}")


def _refuse(session: Session, why: str, remedy: str = "") -> Refused:
    session.emit(Notice(session.mask(f"Refused: {why}{remedy}")))
    return Refused(f"Refused: {why}")


def _context_in(session: Session) -> ToolContext | None:
    context = current_call.get()
    return context if context and context.session is session else None


def _key(call: ToolCall | None, effect: Effect) -> str:
    return f"{call.name if call else ''} {effect.kind} {effect.target}"


def _describe(call: ToolCall | None, effect: Effect) -> str:
    if effect.kind in ("call", "state"):
        return call.name if call else effect.target
    return f"{effect.kind} {effect.target[:300]}"
