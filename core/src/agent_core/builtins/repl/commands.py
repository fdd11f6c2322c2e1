"""The slash commands that need a terminal, or the desktop around it."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from agent_core import AgentError, ConfigError, Session, command

from ..commands import general
from . import KEYS_SETTING

if TYPE_CHECKING:
    from .conversation import Conversation

KEYS = {
    "Enter": "Send. During a run: steer it",
    "Alt+Enter": "Send once the run has ended",
    "Ctrl+J": "New line; so are Shift+Enter, and \\ then Enter",
    "Esc": "Stop the run. Twice: recall the last prompt",
    "Alt+Up": "Take queued messages back",
    "Tab": "Complete a /command or @file",
    "Shift+Tab": "Next mode: ask, edits, plan",
    "Up, Ctrl+R": "Recall or search earlier prompts",
    "Ctrl+O": "Page through full output",
    "Ctrl+G": "Edit the draft in $EDITOR",
    "Ctrl+T": "Turn from the draft to a question, and back",
    "Ctrl+V": "Attach the clipboard's image",
    "Ctrl+C": "Stop the run, or clear the draft",
    "Ctrl+D": "Exit",
    "!COMMAND": "Run it and show the model; !! keeps it private",
}


def _conversation(session: Session, name: str) -> Conversation:
    conversation: Conversation | None = getattr(getattr(session.ui, "screen", None), "conversation", None)
    if conversation is None:
        raise ConfigError(f"/{name} needs a terminal. Run agent without a prompt.")
    return conversation


@command
def keys(session: Session, args: str) -> None:
    """List the keyboard shortcuts."""
    session.ui.table((), [*KEYS.items(), *session.settings[KEYS_SETTING].items()])


@command
async def setup(session: Session, args: str) -> None:
    """Choose a provider, key and model, check them and save them."""
    _conversation(session, "setup")
    from .onboarding import set_up_model

    await set_up_model(session)


@command
async def copy(session: Session, args: str) -> None:
    """Copy the last answer to the clipboard."""
    from .desktop import copy_text

    messages = (entry.data for entry in await session.log.branch() if entry.kind == "message")  # summarised ones too
    answers = [message.text for message in messages if message.role == "assistant" and message.text]
    if not answers:
        raise AgentError("There is no answer to copy yet.")
    if await copy_text(answers[-1]):
        return session.ui.print("Copied the last answer.")
    with contextlib.suppress(ConfigError):
        _conversation(session, "copy").screen.offer_to_clipboard(answers[-1])
        return session.ui.print("Asked the terminal to copy the last answer.")
    raise AgentError("No clipboard program works here. Install wl-clipboard or xclip.")


@command(aliases=("exit", "q"))
def quit_(session: Session, args: str) -> None:
    """Exit."""
    with contextlib.suppress(ConfigError):  # a single run ends anyway
        _conversation(session, "quit").leave()


COMMANDS = [keys, setup, copy, quit_]
AT_ONCE = [*general.AT_ONCE, keys, copy, quit_]  # these need not wait for a run to end
