"""What each key does. Editing keys are prompt_toolkit's, which follow Emacs."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from prompt_toolkit.filters import Always, Condition
from prompt_toolkit.input.ansi_escape_sequences import ANSI_SEQUENCES
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.key_processor import KeyProcessor
from prompt_toolkit.keys import Keys

from agent_core import ConfigError

if TYPE_CHECKING:
    from .screen import Screen

DEFAULT_KEYS = {
    "escape enter": "follow_up",
    "escape up": "withdraw",
    "c-g": "editor",
    "c-o": "pager",
    "c-r": "history",
    "c-t": "answer",
    "c-v": "image",
    "c-z": "suspend",
    "s-tab": "mode",
}
_SHIFT_ENTER = ("\x1b[27;2;13~", "\x1b[13;2u")
_TWICE = 1.0  # seconds in which a second Esc or Ctrl+C counts as a double press

Handler = Callable[[KeyPressEvent], None]


def _learn_csi_u() -> None:
    """tmux, kitty and others can send a key as `ESC [ code ; modifiers u`, which prompt_toolkit would type out."""
    known: dict[str, Keys | tuple[Keys, ...]] = {"9;2": Keys.BackTab, "13;3": (Keys.Escape, Keys.Enter)}
    for code, key in {9: Keys.Tab, 13: Keys.Enter, 27: Keys.Escape, 127: Keys.Backspace}.items():
        known = {f"{code}{modifiers}": key for modifiers in ("", ";1", ";2", ";5", ";6")} | known
    known |= {f"{code};5": Keys(f"c-{code:c}") for code in range(ord("a"), ord("z") + 1)}
    ANSI_SEQUENCES.update({f"\x1b[{codes}u": key for codes, key in known.items()})


class Keyboard:
    def __init__(self, screen: Screen, custom: Mapping[str, object]) -> None:
        _learn_csi_u()
        self._screen, self._editor, self._questions = screen, screen.editor, screen.questions
        self._draft = screen.editor.buffer
        self._pressed = {"escape": 0.0, "c-c": 0.0}
        self._in_burst = False  # whether the key at hand arrived together with the one before
        self._pasting_until = 0.0
        self._draft.on_text_changed += lambda _: setattr(screen, "hint", "")
        self.bindings = KeyBindings()
        add, questions = self.bindings.add, screen.questions
        drafting = Condition(lambda: not questions.focused)
        choosing = Condition(lambda: bool(questions.focused and questions.focused.keys))
        answering = ~drafting & ~choosing
        empty = Condition(lambda: not self._draft.text)

        for key in ("enter", "c-j"):
            add(key, filter=~answering)(self._enter)
            add(key, filter=answering)(self._accept)
        for key, step in {"up": -1, "down": 1, "c-p": -1, "c-n": 1, "tab": 1, "pageup": -8, "pagedown": 8}.items():
            add(key, filter=~drafting)(self._mover(step))
        add("<any>", filter=choosing)(lambda event: questions.press(event.data) if event.data.isprintable() else None)
        add("backspace", filter=drafting & Condition(lambda: bool(self._editor.placeholder_before_cursor())))(
            self._delete_paste
        )
        add(Keys.BracketedPaste, filter=~answering)(self._paste)
        add(Keys.BracketedPaste, filter=answering)(lambda event: questions.field.insert_text(event.data.strip()))
        add("tab", filter=drafting)(self._tab)
        add("escape")(self._escape)
        add("c-c")(self._control_c)
        add("c-d", filter=empty & ~answering)(self._control_d)
        add("?", filter=drafting & empty)(self._question_mark)
        when = {"pager": Always(), "suspend": Always(), "answer": Condition(lambda: bool(questions.current))}
        for keys, action in [*DEFAULT_KEYS.items(), *custom.items()]:
            try:
                add(*keys.split(), filter=when.get(str(action), drafting))(self._action(str(action)))
            except (ValueError, AssertionError):
                raise ConfigError(f"The setting keys names an unknown key, {keys!r}. Write one like c-t.") from None

    def _action(self, name: str) -> Handler:
        screen = self._screen
        actions: dict[str, Handler] = {
            "send": lambda _: self._send(),
            "follow_up": lambda _: self._send(steer=False),
            "answer": lambda _: self._questions.turn_to(not self._questions.focused),
            "newline": lambda _: self._draft.insert_text("\n"),
            "editor": lambda _: self._editor.edit_outside(),
            "suspend": lambda event: event.app.suspend_to_background(),
            "withdraw": lambda _: screen.conversation.withdraw() if screen.conversation else None,
        }
        aside = ("pager", "history", "image", "mode")
        if name.startswith("/"):
            return lambda _: screen.enter(name)
        if name in aside:
            return lambda _: screen.run_aside(screen.conversation.shortcut(name)) if screen.conversation else None
        if name not in actions:
            known = ", ".join((*actions, *aside))
            raise ConfigError(f"The setting keys names an unknown action, {name!r}. Use a /command or one of {known}.")
        return actions[name]

    def _mover(self, step: int) -> Handler:
        return lambda _: self._questions.focused.move(step) if self._questions.focused else None

    def after_key(self, processor: KeyProcessor) -> None:
        self._in_burst = bool(processor.input_queue)
        if self._pasting_until == math.inf and not self._in_burst:
            self._pasting_until = time.monotonic() + 0.1  # a long paste comes in pieces

    def _is_pasted(self, event: KeyPressEvent) -> bool:
        """Without bracketed paste, a pasted Enter or Tab shows by the text that arrives together with it."""
        if any(len(press.key) == 1 for press in event.key_processor.input_queue) and self._draft.text[:1] != "/":
            self._pasting_until = math.inf
        return time.monotonic() < self._pasting_until

    def _enter(self, event: KeyPressEvent) -> None:
        questions, draft = self._questions, self._draft
        # A line typed before the terminal was ours ends in a line feed too, but that one comes with its text.
        control_j = event.data == "\n" and not self._in_burst
        chosen = draft.complete_state and draft.complete_state.current_completion
        if control_j or event.data in _SHIFT_ENTER or self._is_pasted(event):
            questions.release()
            draft.insert_text("\n")
        elif questions.focused:
            self._accept(event)
        elif draft.document.is_cursor_at_the_end and draft.text.endswith("\\"):
            draft.delete_before_cursor()
            draft.insert_text("\n")
        elif chosen and chosen.text.startswith("@"):
            draft.insert_text("" if chosen.text.endswith("/") else " ")
            draft.complete_state = None
        else:
            self._send()

    def _send(self, steer: bool = True) -> None:
        if self._draft.text.strip() == "/":
            self._draft.text = "/help"
        if self._draft.text.strip():
            line = self._editor.take()
            self._questions.turn_to()
            self._screen.enter(line, steer=steer)

    def _accept(self, event: KeyPressEvent) -> None:
        questions = self._questions
        if questions.focused and (value := questions.focused.accept(questions.field.text)) is not None:
            questions.answer(value)

    def _paste(self, event: KeyPressEvent) -> None:
        from .dropping import dropped_images

        self._questions.release()
        images = [] if self._draft.text.startswith("!") else dropped_images(event.data, self._screen.folder)
        before = self._draft.document.char_before_cursor if self._draft.cursor_position else " "
        if not images or before in '@"':
            return self._editor.paste(event.data)
        if self._screen.conversation:
            self._screen.conversation.take_images(images)
        return self._draft.insert_text(("" if before.isspace() else " ") + "".join(f'@"{each}" ' for each in images))

    def _delete_paste(self, event: KeyPressEvent) -> None:
        self._draft.delete_before_cursor(len(self._editor.placeholder_before_cursor()))

    def _tab(self, event: KeyPressEvent) -> None:
        if self._is_pasted(event):
            self._draft.insert_text("\t")
        elif self._draft.complete_state:
            self._draft.complete_next()
        else:
            self._draft.start_completion(select_first=True)

    def _question_mark(self, event: KeyPressEvent) -> None:
        if event.key_processor.input_queue:
            self._draft.insert_text("?")
        else:
            self._screen.enter("/keys")

    def _stop(self) -> bool:
        """Dismiss the question or stop the work. False if there is neither."""
        if self._questions.current:
            self._questions.answer(None)
            return True
        return bool(self._screen.conversation and self._screen.conversation.interrupt())

    def _twice(self, key: str) -> bool:
        before, self._pressed[key] = self._pressed[key], time.monotonic()
        return self._pressed[key] - before < _TWICE

    def _escape(self, event: KeyPressEvent) -> None:
        if self._draft.complete_state and not self._questions.focused:
            self._draft.cancel_completion()
        elif not self._stop() and self._twice("escape") and not self._draft.text:
            self._draft.history_backward()

    def _control_c(self, event: KeyPressEvent) -> None:
        if self._stop():
            return
        if self._draft.text:
            self._editor.take()
        elif self._twice("c-c"):
            self._control_d(event)
        else:
            self._screen.hint = "Ctrl+C again, or Ctrl+D, exits."

    def _control_d(self, event: KeyPressEvent) -> None:
        if self._screen.conversation:
            self._screen.conversation.leave()
        else:
            self._screen.close()
