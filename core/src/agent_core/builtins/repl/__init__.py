"""The interactive terminal, and the slash commands that need one."""

from __future__ import annotations

import os

from agent_core import Agent, Command, Flag, Frontend, Service, Setting, core_settings, hookimpl

from ..commands.guide import Guide
from ..headless import ANSWER

PLAIN = Setting("plain", bool, False, "No colour, animation or status line: for screen readers.")
SHOW_REASONING = Setting("show_reasoning", bool, False, "Keep all of the model's reasoning in the transcript.")
INPUT_HISTORY = Setting("input_history", bool, True, "Remember typed prompts between runs.")
KEYS_SETTING = Setting("keys", dict, None, 'More keys, such as {"c-t": "pager", "f2": "/cost"}.')


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [PLAIN, SHOW_REASONING, INPUT_HISTORY, KEYS_SETTING]


@hookimpl
def register_cli() -> list[Flag]:
    return [Flag("--plain", "plain")]


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS


@hookimpl
def register_services(agent: Agent) -> list[Service]:
    is_one_run = agent.settings[core_settings.PROMPT] or agent.settings.get(ANSWER)
    at_terminal = not is_one_run and os.isatty(0) and os.isatty(1)
    services = [Service(Guide, _guide)]
    if at_terminal:
        services.append(Service(Frontend, _frontend))
    return services


def _guide(agent: Agent) -> Guide:
    from .guide import OnboardingGuide

    return OnboardingGuide()


def _frontend(agent: Agent) -> Frontend:
    from .frontend import Terminal

    return Terminal()
