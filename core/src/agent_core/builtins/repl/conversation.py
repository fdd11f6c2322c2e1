"""The interactive loop: takes entered lines in turn, and runs each as a prompt, a command or a shell line."""

from __future__ import annotations

import asyncio
import contextlib
import re
import time
from collections.abc import Coroutine, Iterator
from pathlib import Path
from typing import Any

from prompt_toolkit.filters import to_filter

from agent_core import (
    Agent,
    AgentError,
    ConfigError,
    Event,
    Runner,
    RunResult,
    RunStarted,
    Session,
    StepEnded,
    cancel_and_wait,
    core_settings,
    describe_error,
    in_thread,
    mentioned_files,
    resolve,
    split_command,
    user_message,
)

from ..commands import modes, rights
from ..commands.status import known_window
from . import OPENING_PROMPT, SHOW_REASONING, desktop, onboarding
from .approval import Approvals
from .calls import duration
from .commands import AT_ONCE
from .completion import Completions
from .paint import one_line, styled
from .screen import Screen
from .status import Status
from .transcript import as_typed
from .ui import StrayOutput, TerminalUI

REPLAYED_MESSAGES = 200
_NEXT_MODE = {"ask": "edits", "edits": "plan"}  # never auto, which a stray key must not switch on
_AT_ONCE = {name for each in AT_ONCE for name in (each.name, *each.aliases)}
_STOP_AGAIN = 5.0  # seconds that a run gets to clean up before another Esc cuts that short too


async def converse(agent: Agent, screen: Screen) -> None:
    ui = TerminalUI(screen)
    with _output_kept_in_order(ui):
        # Once trusted, the project's own plugins may name more files, which the person has not seen yet.
        while onboarding.should_ask_about_trust(agent.settings):
            if not await onboarding.ask_about_trust(agent.settings, ui):
                break
            await agent.reload()
        await onboarding.ask_about_url(agent.settings, ui)
        agent.ui = ui  # so that choosing a conversation can ask
        conversation = Conversation(agent.session(await agent.selected_session(), ui=ui), ui)
        async with conversation.session:
            try:
                await conversation.run()
            finally:
                await conversation.close()


@contextlib.contextmanager
def _output_kept_in_order(ui: TerminalUI) -> Iterator[None]:
    def report(loop: object, context: dict[str, Any]) -> None:
        error = context.get("exception")
        ui.print(f"Error: {describe_error(error) if error else context['message']}", "error")

    loop, stray = asyncio.get_running_loop(), StrayOutput(ui)
    loop.set_exception_handler(report)
    try:
        with contextlib.redirect_stdout(stray), contextlib.redirect_stderr(stray):
            yield
    finally:
        loop.set_exception_handler(None)


class Conversation:
    def __init__(self, session: Session, ui: TerminalUI) -> None:
        self.session, self._ui, self.screen, self._transcript = session, ui, ui.screen, ui.transcript
        self.status = Status(session, ui)
        session.approver = self._approvals = Approvals(ui, self.interrupt)
        session.events.subscribe(self._on_event)
        self._work: asyncio.Task[None] | None = None
        self._started = self._stopped = 0.0
        self._leaving = False
        self._shown: tuple[str, str] = (session.id, "")  # the conversation on screen, and its last move
        self._attaching: list[asyncio.Task[None]] = []
        self._aside: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        buffer = self.screen.editor.buffer
        buffer.completer, buffer.complete_while_typing = Completions(self.session), to_filter(not self.screen.plain)
        self.screen.conversation = self
        settings = self.session.settings
        if opening := f"{settings[OPENING_PROMPT]} {settings[core_settings.PROMPT]}".strip():
            self.screen.editor.remember(opening)
            self.screen.waiting.insert(0, opening)
        await self._do(self._begin())
        while not self._leaving:
            if self.screen.waiting:
                await self._do(self._handle(self.screen.waiting.pop(0)))
            else:
                self.screen.wake.clear()
                await self.screen.wake.wait()

    async def close(self) -> None:
        await cancel_and_wait(*self._aside, *filter(None, [self._work]))
        self.screen.conversation = None
        await modes.record(self.session)

    async def _begin(self) -> None:
        session = self.session
        await self._find_command_tool()
        self.status.update()
        self._replay()
        modes.restore(session)
        try:
            _ = session.model
        except ConfigError as error:
            if session.settings[core_settings.MODEL]:
                raise ConfigError(f"{error} /setup chooses another.") from None
            if session.find_service(Runner) is None:  # a runner may need no model
                self._ui.print("No model is set up yet.")
                await onboarding.set_up_model(session)
        await self._answer_pauses(RunResult(pending=session.pending))

    async def _find_command_tool(self) -> None:
        self._transcript.command_tool = ["", *await self.session.call_hook("command_tool")][-1]

    def take_images(self, images: list[Path]) -> None:
        """Dropping an image on the terminal is leave to read that one file. Deny rules still hold."""
        for image in images:
            self.session.rights.allow_reading(image)

    # What keys ask for

    def take_now(self, line: str, steer: bool) -> bool:
        """Act on a line in the middle of a run, if it need not wait for the end."""
        if not self._work:
            return False
        command = split_command(line)
        if command and command[0].lower() in _AT_ONCE:
            self._echo(line)
            self._start_aside(self._command(line))
            return True
        if self.screen.plain:
            self._ui.print(f"Queued: {one_line(line)}")
        if not (steer and self.session.running) or command or line.startswith("!"):
            return False
        if "@" in line:
            self._attaching.append(self._start_aside(self._steer_with_files(line)))
            return False
        self.session.steer(line)
        return True

    async def _steer_with_files(self, line: str) -> None:
        """Reading a file may need approval. Until then the line stays in the queue, where nothing can lose it."""
        with self._errors_shown():
            try:
                files = await mentioned_files(self.session, line)
                message = await in_thread(user_message, self.session, line, files)
            except AgentError:
                if self._unqueue(line):
                    self.screen.editor.give_back([line])
                raise
            if self._unqueue(line):
                self.session.inbox.steer(message)

    def _unqueue(self, line: str) -> bool:
        if queued := line in self.screen.waiting:
            self.screen.waiting.remove(line)
        return queued

    def interrupt(self) -> bool:
        if self._work and (not self._stopped or time.monotonic() - self._stopped > _STOP_AGAIN):
            self._stopped = time.monotonic()
            self._work.cancel()
        return bool(self._work)

    def withdraw(self) -> None:
        queued = [*self._unsent_steering(), *self.screen.waiting]
        self.screen.waiting.clear()
        if queued:
            self.screen.editor.give_back(queued)

    def _unsent_steering(self) -> list[str]:
        return [as_typed(message.text) for message in self.session.inbox.withdraw()]

    def leave(self) -> None:
        self._leaving = True
        if self._work is not asyncio.current_task():
            self.interrupt()
        self.screen.wake.set()

    async def shortcut(self, name: str) -> None:
        editor = self.screen.editor
        with self._errors_shown():
            if name == "mode":
                rights.set_mode(self.session, _NEXT_MODE.get(rights.current_mode(self.session), "ask"))
                if self.screen.plain:
                    self._ui.print(f"Mode: {rights.current_mode(self.session)}.")
            elif name == "image":
                editor.buffer.insert_text(f'@"{await desktop.save_clipboard_image(self.session)}" ')
            elif name == "history":
                self.screen.questions.expect()
                earlier = {text: text for text in reversed(editor.buffer.history.get_strings())}
                if chosen := await self._ui.select("Earlier prompts", earlier):
                    editor.give_back([chosen])
            elif (text := self._transcript.in_full(self.screen.width)) and not await desktop.page(text):
                self.screen.print(text.split("\n"))
        self.screen.refresh()

    # Doing the work

    async def _do(self, work: Coroutine[Any, Any, None]) -> None:
        self._started, self._stopped = time.monotonic(), 0.0
        self._work = task = asyncio.create_task(work)
        while not task.done():
            self.screen.refresh()
            await asyncio.wait([task], timeout=None if self.screen.plain else 0.25)
        self._work = None
        while self._attaching:  # too late to steer: the line gets a turn of its own
            self._attaching.pop().cancel()
        if task.cancelled():
            self._transcript.interrupted()
        self._transcript.settle()
        if task.cancelled():
            self._ui.print("Stopped.", "warning")
        else:
            with self._errors_shown():
                task.result()
        if task.cancelled() or task.exception():
            self.withdraw()  # what was queued counted on this going well
        else:
            self.screen.waiting[:0] = self._unsent_steering()
        self._follow_conversation()
        self.status.update()
        self.screen.separate()
        self.screen.refresh()

    def _start_aside(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._aside.add(task := asyncio.create_task(work))
        task.add_done_callback(self._aside.discard)
        return task

    @contextlib.contextmanager
    def _errors_shown(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            remedy = " /setup stores another key." if getattr(error, "kind", "") == "auth" else ""
            self._ui.print(self.session.mask(f"Error: {describe_error(error)}{remedy}"), "error")

    async def _command(self, line: str) -> None:
        """One of ours, even if a plugin has taken its name: only those are known to be safe during a run."""
        name, args = split_command(line) or ("", "")
        with self._errors_shown():
            command = next(each for each in AT_ONCE if name.lower() in (each.name, *each.aliases))
            await resolve(command.function(self.session, args))

    async def _handle(self, line: str) -> None:
        session = self.session
        self._echo(line)
        await modes.record(session)
        await self._find_command_tool()  # a reload may have changed it
        if line.startswith("!"):
            return await self._run_typed(line.removeprefix("!").removeprefix("!"), share=not line.startswith("!!"))
        self._transcript.show_reasoning = session.settings[SHOW_REASONING]
        before = (session.id, len(session.messages))
        try:
            result = await session.submit(line)
        except BaseException:
            if (session.id, len(session.messages)) == before and not split_command(line):  # it never got in
                self.screen.editor.give_back([line])
            raise
        if self._follow_conversation():
            result = RunResult(pending=session.pending)
        return await self._answer_pauses(result)

    async def _answer_pauses(self, result: RunResult) -> None:
        while result.pending:
            if (answers := await self._approvals.answer_all(result.pending)) is None:
                return self._ui.print("The run stays paused. A new message abandons its waiting calls.", "warning")
            result = await self.session.resume(answers)
        return None

    async def _run_typed(self, command: str, *, share: bool) -> None:
        if not (command := command.strip()):
            raise ConfigError("Usage: !COMMAND runs it and shows the model; !!COMMAND keeps it private.")
        if not (tool := self._transcript.command_tool):
            raise ConfigError("No plugin here runs commands. `agent plugins list` shows which are loaded.")
        self._transcript.typed_command = one_line(command)
        try:
            result = await self.session.call_tool(tool, {"command": command}, approved=True)
        finally:
            self._transcript.typed_command = ""
        if share:
            self.session.inform(f"The user ran this command:\n$ {command}\n{result.text}", "terminal")

    # Keeping the screen true

    def _echo(self, line: str) -> None:
        secret = re.match(r"\s*/config\s+set\s+(\S+)\s", line, re.IGNORECASE)
        if secret and (setting := self.session.settings.declared.get(secret[1])) and setting.secret:
            line = f"{secret[0]}..."
        self._transcript.echo(line)

    def _on_event(self, event: Event) -> None:
        if isinstance(event, RunStarted):
            self._follow_conversation()
        self._transcript.show(event)
        if isinstance(event, StepEnded):
            self.status.update()
            self._start_aside(self._learn_window())

    async def _learn_window(self) -> None:
        with contextlib.suppress(AgentError):
            self.status.window = await self.session.models.context_window()
            self.screen.refresh()

    def _position(self) -> tuple[str, str]:
        moves = self.session.entries("move")
        return self.session.id, moves[-1].id if moves else ""

    def _follow_conversation(self) -> bool:
        """A command may have switched to another conversation or moved within this one. True if so."""
        if (position := self._position()) == self._shown:
            return False
        if position[0] != self._shown[0]:
            self._replay()
            return True
        self._shown, messages = position, self.session.messages
        if last := next((each for each in reversed(messages) if each.text and each.role != "tool"), None):
            self._ui.print(f"The conversation now ends with: {one_line(last.text, 200)}", "dim")
        return True

    def _replay(self) -> None:
        self._shown, messages = self._position(), self.session.messages
        if (left_out := len(messages) - REPLAYED_MESSAGES) > 0:
            self._ui.print(f"({left_out:,} earlier messages are not shown.)", "dim")
        self._transcript.replay(messages[-REPLAYED_MESSAGES:])
        if messages:
            self.status.window = self.status.window or known_window(self.session)

    def heading(self) -> str:
        brief = time.monotonic() - self._started < 0.2 and not self.session.running  # a command must not flash it
        if brief or not self._work:
            return ""
        return "stopping" if self._stopped else f"running, {duration(time.monotonic() - self._started)} · Esc stops"

    def activity(self, width: int) -> list[str]:
        inbox = self.session.inbox
        queued = [("next step", as_typed(message.text)) for message in inbox.steering if not message.origin]
        queued += [("afterwards", line) for line in self.screen.waiting] if self._work else []
        rows = [f"  {when}: {one_line(text)}" for when, text in queued[-4:]]
        lines = self._transcript.activity(width)
        if queued:
            rows.append(f"  ({len(queued)} queued; Alt+Up edits)")
            lines = [*lines, ""]
        return lines + [self._ui.painter.line(styled(row, "cyan"), width) for row in rows]
