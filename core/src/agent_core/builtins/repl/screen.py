"""The live area at the bottom of the terminal. What is printed above it is never painted again."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, cast

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.filters import Condition
from prompt_toolkit.formatted_text import ANSI, AnyFormattedText
from prompt_toolkit.layout import BufferControl, ConditionalContainer, FormattedTextControl, HSplit, Layout, Window
from prompt_toolkit.layout.containers import Container, VerticalAlign
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor, TabsProcessor
from prompt_toolkit.output import ColorDepth
from prompt_toolkit.styles import Style
from prompt_toolkit.utils import get_cwidth

from agent_core import Agent, printable

from . import KEYS_SETTING, PLAIN
from .editor import Editor
from .inline import FrameOutput, InlineRenderer
from .keys import Keyboard
from .questions import Questions

if TYPE_CHECKING:
    from .conversation import Conversation

_STYLE = {
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:ansicyan bold noreverse",
    "completion-menu.meta.completion": "bg:default fg:default dim",
    "completion-menu.meta.completion.current": "bg:default fg:ansicyan nodim",
    "scrollbar.background": "bg:default",
    "scrollbar.button": "bg:default",
}
_ROWS_AROUND_A_QUESTION = 6
GREETING = "Type a request, /help, or ? for keys."

_SAVE_AND_SET_TITLE = "\x1b[22;2t\x1b]2;agent: waiting for you\x07"
_LINK = r"\x1b\]8;;[^\x1b]*\x1b\\"  # which prompt_toolkit cannot draw
_RULE = "─"
_RESTORE_TITLE = "\x1b[23;2t"


class Screen:
    def __init__(self, agent: Agent) -> None:
        self.plain: bool = agent.settings[PLAIN] or os.environ.get("TERM") == "dumb"
        self.colour = not (self.plain or os.environ.get("NO_COLOR"))
        self.folder = agent.cwd
        self.editor = Editor(agent)
        self.questions = Questions(self.editor.buffer, self._question_changed)
        self.conversation: Conversation | None = None  # None until the session is open
        self.waiting: list[str] = []  # lines that were entered and have not had their turn
        self.wake = asyncio.Event()
        self.drawn = asyncio.Event()
        self.hint = ""  # replaces the status line until the next key
        self.after_blank = True
        self._unprinted: list[str] = []
        self._activity: list[str] = []
        self._question: list[str] = []
        self._title_saved = False
        self.output = cast(FrameOutput, FrameOutput.from_pty(sys.stdout, os.environ.get("TERM")))
        keyboard = Keyboard(self, agent.settings[KEYS_SETTING])
        self.app: Application[None] = Application(
            Layout(self._layout(), self.editor.buffer),
            style=Style.from_dict(_STYLE),
            key_bindings=keyboard.bindings,
            color_depth=ColorDepth.ANSI_COLORS_ONLY if self.colour else ColorDepth.MONOCHROME,
            erase_when_done=True,
            min_redraw_interval=0.02,
            terminal_size_polling_interval=0.5 if sys.platform == "win32" else None,
            before_render=self._begin_frame,
            after_render=self._end_frame,
            output=self.output,
        )
        self.app.renderer = self._renderer = InlineRenderer(self.app.renderer.style, self.output)
        self.app.key_processor.after_key_press += keyboard.after_key
        self.app.ttimeoutlen = self.app.timeoutlen = 0.05  # Esc must act at once

    async def run(self) -> None:
        # Keys typed during start-up were echoed on this line; they reappear in the draft.
        greeting = f"\x1b[1;36magent\x1b[0m  \x1b[2m{GREETING}\x1b[0m" if self.colour else GREETING
        self.output.write_raw(f"\r\x1b[K{greeting}\r\n\r\n")
        await self.app.run_async(set_exception_handler=False)

    def close(self) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    def run_aside(self, work: Awaitable[Any]) -> None:
        async def wait() -> None:
            await work

        self.app.create_background_task(wait())

    @property
    def width(self) -> int:
        return self.output.get_size().columns

    def print(self, lines: Iterable[str]) -> None:
        """Add finished, painted lines to the scrollback."""
        if lines := list(lines):
            self._unprinted += lines
            self.after_blank = not lines[-1]
            self.refresh()

    def separate(self) -> None:
        if not self.after_blank:
            self.print([""])

    def refresh(self) -> None:
        self.app.invalidate()

    def offer_to_clipboard(self, text: str) -> None:
        """Most terminals copy on this request, over SSH too."""
        from base64 import b64encode

        self.output.write_raw(f"\x1b]52;c;{b64encode(text.encode()).decode()}\x07")
        self.refresh()

    @contextlib.asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        self.drawn.clear()
        self.refresh()
        await self.drawn.wait()  # so that what has been printed comes first
        async with in_terminal():
            yield

    def enter(self, line: str, *, steer: bool = True) -> None:
        if not (self.conversation and self.conversation.take_now(line, steer)):
            self.waiting.append(line)
            self.wake.set()

    def _question_changed(self) -> None:
        self.app.layout.focus(self.questions.field if self.questions.focused else self.editor.buffer)
        if not self.plain and bool(self.questions.current) != self._title_saved:
            self._title_saved = not self._title_saved
            self.output.write_raw(_SAVE_AND_SET_TITLE if self._title_saved else _RESTORE_TITLE)
        self.refresh()

    # One frame

    def _begin_frame(self, _: object) -> None:
        self.output.begin_frame()
        rows, width = self.output.get_size()
        before = self._activity + self._question
        self._question = self._question_lines(width, rows - _ROWS_AROUND_A_QUESTION)
        room = min(rows // 2, rows - len(self._question) - _ROWS_AROUND_A_QUESTION)
        live = self.conversation.activity(width) if self.conversation and room > 0 and not self.plain else []
        self._activity = [re.sub(_LINK, "", line).replace("\t", "    ") for line in live[-room:]]
        after = self._activity + self._question
        # A row that is merely overwritten keeps its old length, and would fold at that length on a resize.
        shrunk = len(after) != len(before) or any(len(new) < len(old) for new, old in zip(after, before, strict=True))
        if self._unprinted or shrunk or self._renderer.resized:
            self._renderer.erase()
            self.output.write_raw("".join(f"{line}\r\n" for line in self._unprinted))
            self._unprinted.clear()

    def _end_frame(self, _: object) -> None:
        self.output.end_frame()
        self.drawn.set()

    def _question_lines(self, width: int, room: int) -> list[str]:
        """What is being agreed to is always shown whole: if it does not fit, it goes into the scrollback."""
        if not (dialog := self.questions.current):
            return []
        options = dialog.options(self.questions.field.text, width, room)
        if not dialog.printed:
            body = dialog.body(width)
            if not self.plain and len(body) + len(options) <= room:
                return body + options
            dialog.printed = True
            self.print(dialog.whole(width) if self.plain else body)
        if self.plain:
            return [] if dialog.keys else options
        # Other output may come between, and must not pass for what is being asked about.
        reminder = [*dialog.body(width)[:2], "  ... (printed whole above)"] if dialog.body(width) else []
        return (reminder if len(reminder) + len(options) <= room else []) + options

    def _heading(self) -> AnyFormattedText:
        questions, style = self.questions, "fg:ansimagenta bold"
        if questions.current:
            title = questions.current.title
            if questions.count > 1:
                title += f" · {questions.count - 1} more waiting"
        else:
            title, style = self.conversation.heading() if self.conversation else "", "dim"
        text = f" {' '.join(printable(title).split())} " if title else ""
        return [("dim", _RULE * 2), (style, text), ("dim", _RULE * (self.width - 3 - get_cwidth(text)))]

    def _question_waits(self) -> bool:
        return bool(self.questions.current and not self.questions.focused)

    def _field_prompt(self, line: int, wrapped: int) -> AnyFormattedText:
        choosing = self.questions.focused and self.questions.focused.keys
        return [("fg:ansimagenta bold", "  " if wrapped else "Letter, then Enter: " if choosing else "? ")]

    def _footer(self) -> AnyFormattedText:
        if self._question_waits():
            return [("fg:ansimagenta bold", "Ctrl+T to answer"), ("", "; keys go to the draft")]
        if self.questions.focused and (draft := self.editor.buffer.text.strip()):
            return [("dim", f'  draft kept: "{" ".join(printable(draft[:200]).split())}"')]
        if self.hint or not self.conversation:
            return [("dim", self.hint)]
        return [*self.conversation.status.line(self.width - 1)]

    def _prompt(self, line: int, wrapped: int) -> AnyFormattedText:
        return [("fg:ansicyan bold", "  " if line or wrapped else "> ")]

    def _layout(self) -> Container:
        def rows(text: Callable[[], AnyFormattedText], when: Callable[[], object]) -> Container:
            window = Window(FormattedTextControl(text), dont_extend_height=True)
            return ConditionalContainer(window, Condition(lambda: bool(when())))

        def entry(control: BufferControl, prompt: Any, when: Callable[[], object]) -> Container:
            window = Window(control, wrap_lines=True, dont_extend_height=True, get_line_prefix=prompt)
            return ConditionalContainer(window, Condition(lambda: bool(when())))

        def rule() -> AnyFormattedText:
            return [("dim", _RULE * (self.width - 1))]

        def has_footer() -> object:
            return self.hint or self._question_waits() or not (self.plain or self.editor.buffer.complete_state)

        questions = self.questions
        hidden = ConditionalProcessor(
            PasswordProcessor(), Condition(lambda: bool(questions.focused and questions.focused.secret))
        )
        draft = BufferControl(self.editor.buffer, [TabsProcessor(char1=" ", char2=" ")])
        parts = [
            rows(lambda: ANSI("\n".join(self._activity)), lambda: self._activity),
            rows(self._heading, lambda: not self.plain),
            rows(lambda: ANSI("\n".join(self._question)), lambda: self._question),
            rows(rule, lambda: self._question_waits() and not self.plain),
            entry(draft, self._prompt, lambda: not questions.focused),
            entry(BufferControl(questions.field, [hidden]), self._field_prompt, lambda: questions.focused),
            rows(rule, lambda: not self.plain),
            CompletionsMenu(max_height=8, extra_filter=Condition(lambda: not (self.plain or questions.focused))),
            rows(self._footer, has_footer),
        ]
        return HSplit(parts, align=VerticalAlign.TOP)
