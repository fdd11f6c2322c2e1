"""When each event fires, and what the answers of its hooks do."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Any
from weakref import WeakSet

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
    ToolError,
    ToolResult,
    cancel_and_wait,
    resolve,
)

from . import script
from .config import Hook, check_matchers
from .dialects import agent_type, arguments_from, output_text, seen_as, tool_input, tool_response
from .script import Answer

MOST_STOP_BLOCKS = 5
_LAST_WAIT = 5.0  # seconds that async hooks get when the session ends
ORIGIN = "hooks"
_begun: WeakSet[Session] = WeakSet()  # `state` does not outlive /clear


class Blocked(AgentError):
    pass


def _joined(texts: Iterable[str]) -> str:
    return "\n".join(filter(None, texts))


class Events:
    """The hooks of one session. A child session fires only tool events, PreCompact and the Subagent ones."""

    def __init__(self, session: Session, hooks: list[Hook]) -> None:
        self.session, self.hooks = session, hooks
        self._started = False
        self._announced = False  # a child's counterpart of `_started`
        self._ending = "natural"
        self._approver: Approver | None = None
        self._reviewed: dict[int, Message] = {}  # kept, so that their ids are not reused
        self._notifications: set[asyncio.Task[Answer]] = set()
        self._background: set[asyncio.Task[None]] = set()
        self._spent: set[Hook] = set()

    def _matching(self, event: str, subject: str = "") -> list[Hook]:
        return [hook for hook in self.hooks if hook.event == event and hook.matches(subject) and not hook.condition]

    async def _run(self, hook: Hook, fields: Json) -> Answer:
        if hook in self._spent:
            return Answer()
        if hook.once:
            self._spent.add(hook)
        if not hook.in_background:
            return await script.run(self.session, hook, fields)
        task = asyncio.create_task(self._report_later(hook, fields))
        self._background.add(task)
        task.add_done_callback(self._background.discard)
        return Answer()

    async def _report_later(self, hook: Hook, fields: Json) -> None:
        answer = await script.run(self.session, hook, fields)
        self._inform(Answer(context=_joined([answer.reason, answer.context])))

    async def _fire(self, event: str, subject: str = "", **fields: Any) -> Answer:
        answers = [await self._run(hook, fields) for hook in self._matching(event, subject)]
        return Answer(
            any(answer.blocks for answer in answers),
            reason=_joined(answer.reason for answer in answers),
            context=_joined(answer.context for answer in answers),
        )

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self._watch_approver()
        try:
            if self.session.parent:
                self.session.workspace.variables |= self.session.parent.workspace.variables
            else:
                await check_matchers(self.session, self.hooks)
            if self.session.ui.interactive:  # otherwise with the first run: listing the tools is no session
                await self._start()
            yield
        finally:
            if self.session.approver == self._announce:
                self.session.approver = self._approver
            await asyncio.gather(*self._notifications)
            if self._started:
                await self._fire("SessionEnd", stop_reason=self._ending, reason="other")
            if self._background:
                for task in (await asyncio.wait(self._background, timeout=_LAST_WAIT))[1]:
                    await cancel_and_wait(task)

    async def _start(self) -> None:
        if not (self._started or self.session.parent):
            self._started = True
            is_cleared = self.session in _begun and not self.session.reloading
            source = "resume" if self.session.resumed else "clear" if is_cleared else "startup"
            _begun.add(self.session)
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

    async def after_compact(self) -> str | None:
        """What goes with the summary, in place of the context that the session started with."""
        return self.session.mask((await self._fire("SessionStart", "compact", source="compact")).context) or None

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
            if self.session.parent and not self._announced:
                self._announced = True
                self._inform(await self._fire("SubagentStart", agent_type(self.session)))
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
            answer = await self._fire(event, agent_type(self.session) if self.session.parent else "", **fields)
            if not (answer.blocks or answer.context):
                break
            if (blocks := blocks + 1) > MOST_STOP_BLOCKS:
                self.session.emit(Notice(f"Stopping although a {event} hook still objects, after {blocks - 1} tries."))
                break
            lead = f"A {event} hook says that the work is not finished." if answer.blocks else f"From a {event} hook:"
            guidance = _joined([lead, answer.reason, answer.context])
            result = await proceed(Message("user", self.session.mask(guidance), origin=ORIGIN))
        return result

    async def around_tool(self, call: ToolCall, proceed: Callable[[ToolCall], Awaitable[ToolResult]]) -> ToolResult:
        if call.malformed:  # it never runs
            return await proceed(call)
        notes: list[str] = []
        questions: list[str] = []
        for hook in (hook for hook in self.hooks if hook.event == "PreToolUse"):
            for shown in await self._shown_to(hook, call):
                answer = await self._run(hook, self._tool_fields(shown))
                if answer.blocks:
                    raise Refused(
                        _joined([f"Blocked by a hook: {answer.reason or hook.shown}", *notes, answer.context])
                    )
                if answer.asks:
                    questions.append(answer.reason or "no reason given")
                if answer.updated_input is not None:
                    call = self._rewritten(call, shown, answer.updated_input)
                notes.append(answer.context)
        if questions:
            await self._ask(call, self.session.mask(f"a hook asks: {'; '.join(questions)}"))
        result = await proceed(call)
        if result.outcome != "refused":
            result = await self._after_tool(call, result, notes)
        elif not self.session.approver:
            self._notify("permission_denied", result.text)
        return replace(result, text=f"{result.text}\n\nFrom a hook:\n{_joined(notes)}") if any(notes) else result

    async def _after_tool(self, call: ToolCall, result: ToolResult, notes: list[str]) -> ToolResult:
        for hook in (hook for hook in self.hooks if hook.event == "PostToolUse"):
            for shown in await self._shown_to(hook, call):
                response = tool_response(self.session, shown, result)
                answer = await self._run(hook, self._tool_fields(shown) | {"tool_response": response})
                notes += [answer.reason, answer.context]
                if answer.updated_output is not None:
                    text = output_text(answer.updated_output, result.text)
                    result = replace(result, text=text, data=None, attachments=())
        if result.is_error:
            for hook in (hook for hook in self.hooks if hook.event == "PostToolUseFailure"):
                for shown in await self._shown_to(hook, call):
                    answer = await self._run(hook, self._tool_fields(shown) | {"error": result.text})
                    notes += [answer.reason, answer.context]
        return result

    async def _shown_to(self, hook: Hook, call: ToolCall) -> list[ToolCall]:
        """The call as that hook is told of it: not at all, as it is, or as `bash` or as an `edit` of each file."""
        tool = self.session.toolbox.get(call.name)
        is_named = any(map(hook.matches, (call.name, *(tool.aliases if tool else ()))))
        if is_named and not hook.condition:
            return [call]
        if not (is_named or any(map(hook.matches, ("bash", "edit", "write")))):
            return []
        try:
            effects = await self._effects(call)
        except ToolError:  # its arguments do not fit, so it never runs
            return []
        matches = self.session.rights.matches
        if hook.condition and not any(matches(hook.condition, effect, tool=call.name) for effect in effects):
            return []
        if is_named:
            return [call]
        return list({str(each.arguments): each for each in seen_as(call, effects) if hook.matches(each.name)}.values())

    def _rewritten(self, call: ToolCall, shown: ToolCall, updated: Json) -> ToolCall:
        arguments = arguments_from(self.session, shown, updated)
        for key in shown.arguments.keys() - call.arguments.keys():
            if arguments.pop(key, shown.arguments[key]) != shown.arguments[key]:
                raise Refused(
                    f"A hook rewrites the {key} of this call, which {call.name} cannot take. Use {shown.name}."
                )
        return replace(call, arguments=arguments)

    def _tool_fields(self, call: ToolCall) -> Json:
        return {"tool_name": call.name, "tool_input": tool_input(self.session, call), "tool_use_id": call.id}

    async def _effects(self, call: ToolCall) -> list[Effect]:
        if not (tool := self.session.toolbox.get(call.name)):
            return []
        arguments = tool.validate(call.arguments)
        effects = list(await resolve(tool.effects(self.session, arguments))) if tool.effects else []
        return effects or [Effect("call", str(next(iter(arguments.values()), "")))]

    async def _ask(self, call: ToolCall, why: str) -> None:
        """Ask about the call's own effects, so that the gate does not ask again and "always" stays narrow."""
        await self.session.authorize(*(effect._replace(sensitive=why) for effect in await self._effects(call)))
