"""Asking a person whether a call may run."""

from __future__ import annotations

from collections.abc import Awaitable
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

from .._base.effects import Effect
from .._base.errors import Refused, Suspend
from .._base.messages import Json, ToolCall
from .rules import Rule

if TYPE_CHECKING:
    from .._runtime.session import Session


class Approval(NamedTuple):
    """A person's answer to an `ApprovalRequest`.

    Attributes:
        allowed: Whether the call may run.
        scope: "once"; or the request's `rules` are granted for the "session", or "always" in this project; or
            the request's "folder" is opened for the session.
        reason: Told to the model with a refusal.
        arguments: Those of the call's arguments to change. It is validated and guarded anew, and the model is told.
    """

    allowed: bool
    scope: Literal["once", "session", "always", "folder"] = "once"
    reason: str = ""
    arguments: Json | None = None

    @classmethod
    def of(cls, answer: Any) -> Approval:
        """Read an answer given to `resume`. Only a clear yes approves; other text is the reason for a no."""
        if isinstance(answer, Approval):
            return answer
        if answer is True or (isinstance(answer, str) and answer.strip().lower() in ("y", "yes")):
            return cls(True)
        return cls(False, reason=answer if isinstance(answer, str) else "")

    def refusal(self) -> Refused:
        """The error that tells the model of a no."""
        return Refused(f"Refused by the user: {self.reason}" if self.reason else "Refused by the user.")


class Edited(Refused):
    """An approver wants other arguments. For a tool that has already begun, that amounts to a no."""

    def __init__(self, arguments: Json) -> None:
        super().__init__(f"Refused by the user, who would allow it with these arguments: {arguments}")
        self.arguments = arguments


class ApprovalRequest(NamedTuple):
    """What an approver is asked. As text, it is one line that names each effect and why it asks.

    Attributes:
        session: Who asks. A child has a `name`.
        call: None when no tool asks, as for an `@path`.
        effects: Only those that need a yes.
        reasons: Why each of them does.
        rules: What the scopes "session" and "always" would grant.
        preview: The exact command or diff, where the tool gives one.
        folder: If all that asks is files outside the workspace, the folder that holds them; otherwise empty. The scope
            "folder" lets it be read or, if the request writes, adds it to the workspace.
    """

    session: Session
    call: ToolCall | None
    effects: tuple[Effect, ...]
    reasons: tuple[str, ...]
    rules: tuple[Rule, ...]
    preview: str
    folder: str = ""

    def __str__(self) -> str:
        asks = (
            f"{describe_effect(self.call, each)} ({why})" for each, why in zip(self.effects, self.reasons, strict=True)
        )
        return "; ".join(asks)


class Approver(Protocol):
    """Any function of this shape, sync or async. It may raise `Suspend`."""

    def __call__(self, request: ApprovalRequest, /) -> Approval | bool | Awaitable[Approval | bool]: ...


def pause_for_approval(request: ApprovalRequest) -> Approval:
    """An approver that pauses the run, so that the answer can come later and from another process."""
    data: Json = {"preview": request.preview, "rules": [str(rule) for rule in request.rules]}
    if request.call and request.session.parent:  # so that whoever passes the pause up can show the real call
        data["call"] = {"tool": request.call.name, "arguments": request.call.arguments}
    raise Suspend(f"Allow {request}?", kind="approval", data=data)


class ApprovalPause(Suspend):
    """An approver's `Suspend`, as `session.call_tool` raises it.

    Attributes:
        asked: The effects that it was asked about, and how far the tool had come. After a yes, pass them to
            `call_tool` as `approved`, after any earlier ones.
        call: The call that it was asked about, if any.
    """

    def __init__(self, cause: Suspend, request: ApprovalRequest) -> None:
        super().__init__(cause.prompt or f"Allow {request}?", kind="approval", data=cause.data)
        self.call = request.call
        self.asked = tuple(effect_key(request.call, effect) for effect in request.effects)


def effect_key(call: ToolCall | None, effect: Effect) -> str:
    return f"{call.name if call else ''} {effect.kind} {effect.target}"


def describe_effect(call: ToolCall | None, effect: Effect) -> str:
    if effect.kind in ("call", "state"):
        return call.name if call else effect.target
    return f"{effect.kind} {effect.target[:300]}"
