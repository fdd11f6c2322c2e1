"""When each event fires, and what the answers of its hooks do."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any

from agent_core import (
    AgentError,
    Approval,
    ApprovalRequest,
    Approver,
    Effect,
    Json,
    Message,
    Notice,
    Refused,
    RunResult,
    Session,
    ToolCall,
    ToolResult,
    resolve,
)

from . import script
from .config import Hook
from .dialects import arguments_from, tool_input, tool_response
from .script import Answer

MOST_STOP_BLOCKS = 5
ORIGIN = "hooks"


class Blocked(AgentError):
    pass


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


class Events:
    """The hooks of one session. A child session fires only tool events, PreCompact and SubagentStop."""

    def __init__(self, session: Session, hooks: list[Hook]) -> None:
        self.session, self.hooks = session, hooks
        self._started = False
        self._ending = "natural"
        self._approver: Approver | None = None
        self._reviewed: dict[int, Message] = {}  # kept, so that their ids are not reused
        self._notifications: set[asyncio.Task[Answer]] = set()

    def _matching(self, event: str, subject: str = "") -> list[Hook]:
        return [hook for hook in self.hooks if hook.event == event and hook.matches(subject)]

    async def _fire(self, event: str, subject: str = "", **fields: Any) -> Answer:
        answers = [await script.run(self.session, hook, fields) for hook in self._matching(event, subject)]
        return Answer(
            any(answer.blocks for answer in answers),
            reason=_joined(answer.reason for answer in answers),
            context=_joined(answer.context for answer in answers),
        )

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self._watch_approver()
        try:
            if self.session.ui.interactive:  # otherwise with the first run: listing the tools is no session
                await self._start()
            yield
        finally:
            if self.session.approver == self._announce:
                self.session.approver = self._approver
            await asyncio.gather(*self._notifications)
            if self._started:
                await self._fire("SessionEnd", stop_reason=self._ending, reason="other")

    async def _start(self) -> None:
        if not (self._started or self.session.parent):
            self._started = True
            source = "resume" if self.session.resumed else "startup"
            self._inform(await self._fire("SessionStart", source, source=source))

    def _inform(self, answer: Answer) -> None:
        if answer.context:
            self.session.inform(answer.context, ORIGIN)

    def _watch_approver(self) -> None:
        """Children inherit the watched approver."""
        if self.session.approver and not (self._approver or self.session.parent):
            self._approver, self.session.approver = self.session.approver, self._announce

    async def _announce(self, request: ApprovalRequest) -> Approval | bool:
        assert self._approver
        self._notify("permission_prompt", f"Approval is needed for {request}")
        answer: Approval | bool = await resolve(self._approver(request))
        return answer

    def _notify(self, kind: str, message: str) -> None:
        """In the background, so that a slow notifier does not hold up the question."""
        task = asyncio.create_task(self._fire("Notification", kind, message=message, notification_type=kind))
        self._notifications.add(task)
        task.add_done_callback(self._notifications.discard)

    async def before_compact(self, trigger: str) -> None:
        await self._fire("PreCompact", trigger, trigger=trigger, custom_instructions="")

    async def _submit(self, prompt: Message) -> None:
        answer = await self._fire("UserPromptSubmit", prompt=prompt.text)
        if answer.blocks:
            why = self.session.mask(answer.reason) or "it gave no reason."
            raise Blocked(f"A UserPromptSubmit hook blocked the prompt: {why}")
        self._inform(answer)

    async def review(self, queue: list[Message]) -> None:
        """What a person types during a run is a prompt too. More may come, or be taken back, while a hook runs."""
        while message := next((each for each in queue if not (each.origin or id(each) in self._reviewed)), None):
            try:
                await self._submit(message)
            except Blocked as error:
                queue[:] = [each for each in queue if each is not message]
                self.session.emit(Notice(str(error)))
            else:
                self._reviewed[id(message)] = message

    async def around_run(
        self, prompt: Message | None, proceed: Callable[[Message | None], Awaitable[RunResult]]
    ) -> RunResult:
        self._ending = "aborted"
        self._watch_approver()  # it may have been set after the session opened
        try:
            await self._start()
            if prompt and not (prompt.origin or self.session.parent):
                await self._submit(prompt)
            result = await self._until_allowed_to_stop(await proceed(prompt), proceed)
        except Exception:
            self._ending = "error"
            raise
        self._ending = "natural"
        return result

    async def _until_allowed_to_stop(
        self, result: RunResult, proceed: Callable[[Message | None], Awaitable[RunResult]]
    ) -> RunResult:
        event, blocks = "SubagentStop" if self.session.parent else "Stop", 0
        while result.status == "done":
            fields = {"stop_reason": "end_turn", "stop_hook_active": blocks > 0, "last_assistant_message": result.text}
            if not (answer := await self._fire(event, "", **fields)).blocks:
                break
            if (blocks := blocks + 1) > MOST_STOP_BLOCKS:
                self.session.emit(Notice(f"Stopping although a {event} hook still objects, after {blocks - 1} tries."))
                break
            guidance = _joined([f"A {event} hook says that the work is not finished.", answer.reason, answer.context])
            result = await proceed(Message("user", self.session.mask(guidance), origin=ORIGIN))
        return result

    async def around_tool(self, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
        if call.malformed:  # it never runs
            return await proceed(call)
        notes: list[str] = []
        questions: list[str] = []
        for hook in self._matching("PreToolUse", call.name):
            answer = await script.run(self.session, hook, self._tool_fields(call))
            if answer.blocks:
                raise Refused(_joined([f"Blocked by a hook: {answer.reason or hook.command}", *notes, answer.context]))
            if answer.asks:
                questions.append(answer.reason or "no reason given")
            if answer.updated_input is not None:
                call = replace(call, arguments=arguments_from(self.session, call, answer.updated_input))
            notes.append(answer.context)
        if questions:
            await self._ask(call, self.session.mask(f"a hook asks: {'; '.join(questions)}"))
        result = await proceed(call)
        if result.outcome == "refused":
            if not self.session.approver:
                self._notify("permission_denied", result.text)
        elif self._matching("PostToolUse", call.name):
            response = tool_response(self.session, call, result)
            answer = await self._fire("PostToolUse", call.name, **self._tool_fields(call), tool_response=response)
            notes += [answer.reason, answer.context]
        return replace(result, text=f"{result.text}\n\nFrom a hook:\n{_joined(notes)}") if any(notes) else result

    def _tool_fields(self, call: ToolCall) -> Json:
        return {"tool_name": call.name, "tool_input": tool_input(self.session, call), "tool_use_id": call.id}

    async def _ask(self, call: ToolCall, why: str) -> None:
        """Ask about the call's own effects, so that the gate does not ask again and "always" stays narrow."""
        session = self.session
        if tool := session.toolbox.get(call.name):
            arguments = tool.validate(call.arguments)
            effects = list(await resolve(tool.effects(session, arguments))) if tool.effects else []
            effects = effects or [Effect("call", str(next(iter(arguments.values()), "")))]
            await session.authorize(*(effect._replace(sensitive=why) for effect in effects))
