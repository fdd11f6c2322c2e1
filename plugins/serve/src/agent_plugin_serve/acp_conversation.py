"""One editor conversation: its prompts, permission requests and cancelling."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from typing import Any

from acp import Client
from acp import schema as acp
from agent_core import (
    UI,
    Agent,
    Approval,
    ApprovalRequest,
    ConfigError,
    Event,
    LimitExceeded,
    ProviderError,
    RunResult,
    Session,
    ToolCall,
    new_id,
    split_command,
)

from .acp_updates import call_fields, said, shown, updates_of
from .content import Part, file_part, preview_of, prompt_of, question_of, quoted_file


def _parts(session: Session, blocks: Iterable[Any]) -> Iterator[Part]:
    for block in blocks:
        if block.type == "text":
            yield block.text
        elif block.type == "resource_link":
            yield f"[{block.name}]({block.uri})"
        elif block.type == "resource":
            held = block.resource
            is_text = hasattr(held, "text")
            yield quoted_file(held.uri, held.text) if is_text else file_part(session, held.blob, held.uri)
        elif block.type == "image":
            yield file_part(session, block.data)
        else:
            raise ConfigError(f"A prompt cannot hold {block.type}. Send text, images or files.")


class _EditorUI(UI):
    """The protocol has buttons but no field for text, so an editor answers only yes or no."""

    def __init__(self, emit: Callable[[Event], None], confirm: Callable[[str], Awaitable[bool]]) -> None:
        super().__init__(emit)
        self._confirm = confirm

    async def confirm(self, question: str) -> bool:
        return await self._confirm(question)


class Conversation:
    def __init__(self, editor: Client, agent: Agent, id: str | None, **settings: Any) -> None:
        self._editor = editor
        self.session: Session = agent.session(
            id, approver=self._approve, on_event=self._tell, attended=True, **settings
        )
        self.session.ui = _EditorUI(self.session.emit, self._confirm)
        self.id = self.session.id  # stays the editor's name for it, even if a command switches the session
        self._turn: asyncio.Task[RunResult] | None = None
        self._early: list[Any] | None = []  # warnings from before the first prompt, which is when editors show them

    async def send(self, updates: Iterable[Any]) -> None:
        for update in updates:
            await self._editor.session_update(session_id=self.id, update=update)

    async def _tell(self, event: Event) -> None:
        if self._early is None:
            await self.send(updates_of(self.session, event))
        else:
            self._early += updates_of(self.session, event)

    async def announce(self) -> None:
        commands = [
            acp.AvailableCommand(name=name, description=command.help or name)
            for name, command in (await self.session.commands()).items()
        ]
        listing = acp.AvailableCommandsUpdate(session_update="available_commands_update", available_commands=commands)
        await self.send([listing])

    async def prompt(self, blocks: Sequence[Any]) -> acp.StopReason:
        if self._turn:
            raise ConfigError("This session is still working on a prompt. Wait for it, or cancel it.")
        turn = self._turn = asyncio.create_task(self._converse(blocks))
        try:
            result = await turn
        except asyncio.CancelledError:
            return "cancelled"
        except LimitExceeded as error:
            await self.send([said(f"\n\n{error}")])
            return "max_turn_requests"
        except ProviderError as error:
            if error.kind not in ("refusal", "cut_off"):
                raise
            await self.send([said(f"\n\n{error}")])
            return "refusal" if error.kind == "refusal" else "max_tokens"
        finally:
            self._turn = None
            await self.session.events.drain()
        if result.status == "blocked":
            await self.send([said(result.error)])
            return "refusal"
        return "end_turn"

    async def stop(self) -> None:
        if turn := self._turn:
            if not turn.cancelling():
                turn.cancel()
            await asyncio.wait([turn])

    async def _converse(self, blocks: Sequence[Any]) -> RunResult:
        early, self._early = self._early, None
        await self.send(early or ())
        session, parts = self.session, list(_parts(self.session, blocks))
        prompt = await prompt_of(session, parts)
        typed = blocks[0].text if blocks and blocks[0].type == "text" else ""
        if (command := split_command(typed)) and command[0] in await session.commands():
            result = await session.submit(typed, extra=(await prompt_of(session, parts[1:])).text)
        elif session.pending and session.pending[0].kind != "approval":
            result = await session.resume({session.pending[0].call_id: prompt.text})
        else:
            result = await session.run(prompt)
        while result.pending and (first := result.pending[0]).kind == "approval":
            call = ToolCall(first.call_id, first.tool, first.arguments)
            approval = await self._ask(call, preview_of(first) or first.prompt)
            result = await session.resume({first.call_id: approval.allowed})
        if result.pending:  # a question, which the next prompt answers
            reply = next(message for message in reversed(session.messages) if message.role == "assistant")
            gap = "\n\n" if reply.text else ""
            await self.send([said(gap + question_of(result.pending[0]))])
        return result

    async def _confirm(self, question: str) -> bool:
        if not self._turn:  # the editor may not know this session yet
            return False
        await self.session.events.drain()
        options = [
            acp.PermissionOption(option_id="once", name="Yes", kind="allow_once"),
            acp.PermissionOption(option_id="no", name="No", kind="reject_once"),
        ]
        asked = acp.ToolCallUpdate(tool_call_id=new_id(), title=question, kind="other", status="pending")
        reply = await self._editor.request_permission(session_id=self.id, tool_call=asked, options=options)
        await self.send(
            [
                acp.ToolCallProgress(
                    session_update="tool_call_update", tool_call_id=asked.tool_call_id, status="completed"
                )
            ]
        )
        return getattr(reply.outcome, "option_id", "no") == "once"

    async def _approve(self, request: ApprovalRequest) -> Approval:
        call = request.call or ToolCall(new_id(), "read")
        if request.session is not self.session:  # a sub-agent numbers its calls by itself
            call = ToolCall(new_id(), call.name, call.arguments)
        return await self._ask(call, request.preview, f"Allow {request}?", ", ".join(map(str, request.rules)))

    async def _ask(self, call: ToolCall, preview: str, question: str = "", rules: str = "") -> Approval:
        await self.session.events.drain()
        options = [acp.PermissionOption(option_id="once", name="Allow", kind="allow_once")]
        if rules:
            options.append(acp.PermissionOption(option_id="always", name=f"Always allow {rules}", kind="allow_always"))
        options.append(acp.PermissionOption(option_id="no", name="Refuse", kind="reject_once"))
        content = [*shown(self.session, call, preview), *shown(self.session, call, question)]
        asked = acp.ToolCallUpdate(status="pending", content=content, **call_fields(self.session, call))
        reply = await self._editor.request_permission(session_id=self.id, tool_call=asked, options=options)
        chosen = getattr(reply.outcome, "option_id", "no")
        return Approval(chosen in ("once", "always"), "always" if chosen == "always" else "once")
