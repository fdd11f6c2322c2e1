"""The interactive terminal, and the slash commands that need one."""

from __future__ import annotations

import os
import sys

from agent_core import (
    Agent,
    Approver,
    Command,
    ConfigError,
    Flag,
    Frontend,
    Service,
    Session,
    Setting,
    core_settings,
    hookimpl,
    hookspec,
)

from ..commands.guide import Guide
from ..headless import ANSWER

PLAIN = Setting("plain", bool, False, "No colour, animation or status line: for screen readers.")
SHOW_REASONING = Setting("show_reasoning", bool, False, "Keep all of the model's reasoning in the transcript.")
INPUT_HISTORY = Setting("input_history", bool, True, "Remember typed prompts between runs.")
KEYS_SETTING = Setting("keys", dict, None, 'More keys, such as {"c-t": "pager", "f2": "/cost"}.')
OPENING_PROMPT = Setting("opening_prompt", str, "", "Open the REPL, and send this prompt first.", per_run=True)


class Hooks:
    @hookspec
    def command_tool(self, session: Session) -> str | None:
        """The name of the tool that runs a typed `!command`, which it gets as its argument `command`."""


@hookimpl
def register_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [PLAIN, SHOW_REASONING, INPUT_HISTORY, KEYS_SETTING, OPENING_PROMPT]


@hookimpl
def register_cli() -> list[Flag]:
    return [Flag("-i --interactive", "opening_prompt", metavar="PROMPT", bare=""), Flag("--plain", "plain")]


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS


@hookimpl
def register_services(agent: Agent) -> list[Service]:
    settings = agent.settings
    is_one_run = settings[core_settings.PROMPT] or settings.get(ANSWER)
    services = [Service(Guide, _guide)]
    if settings.origin(OPENING_PROMPT).kind == "argument" or (not is_one_run and _at_terminal()):
        services.append(Service(Frontend, _frontend))
    elif settings[core_settings.ASK_AT_TERMINAL] and _in_foreground():
        services.append(Service(Approver, _approver))
    return services


def _at_terminal() -> bool:
    return os.isatty(0) and os.isatty(1)


def _in_foreground() -> bool:
    """Whether a person sees stderr and has the keyboard. A background job that read from it would be stopped."""
    try:
        return sys.platform != "win32" and os.tcgetpgrp(2) == os.getpgrp()
    except OSError:
        return False


def _approver(agent: Agent) -> Approver:
    from .asking import LineApprover

    return LineApprover(agent)


def _guide(agent: Agent) -> Guide:
    from .guide import OnboardingGuide

    return OnboardingGuide()


def _frontend(agent: Agent) -> Frontend:
    from .frontend import Terminal

    if not _at_terminal():
        raise ConfigError("-i opens the REPL, which needs a terminal for its input and output. Use -p to run once.")
    return Terminal()
