"""The interactive terminal, its slash commands, and `agent config`."""

from __future__ import annotations

import os

from agent_core import Agent, Command, Flag, Frontend, PromptSection, Service, Session, Setting, Subcommand, hookimpl

PLANNING = "plan mode is on, so nothing may be changed; describe the change instead"


@hookimpl
def register_settings() -> list[Setting]:
    return [
        Setting("plain", bool, False, "No colour, animation or status line: for screen readers."),
        Setting("show_reasoning", bool, False, "Keep all of the model's reasoning in the transcript."),
        Setting("input_history", bool, True, "Remember typed prompts between runs."),
        Setting("keys", dict, None, 'More keys, such as {"c-t": "pager", "f2": "/cost"}.'),
    ]


@hookimpl
def register_cli() -> list[Flag | Subcommand]:
    return [Flag("--plain", "plain"), Subcommand("config", f"{__name__}.config_cli:app", "Show and change settings.")]


@hookimpl
def register_commands() -> list[Command]:
    from .commands import COMMANDS

    return COMMANDS


@hookimpl
def register_prompt_sections(session: Session) -> list[PromptSection]:
    if all(limit.reason != PLANNING for limit in session.policy.restrictions):
        return []
    return [
        PromptSection("plan mode", "Plan mode is on: investigate, change nothing, and end with a step-by-step plan.")
    ]


@hookimpl
def register_services(agent: Agent) -> list[Service]:
    at_terminal = not agent.settings["prompt"] and os.isatty(0) and os.isatty(1)
    return [Service(Frontend, _frontend)] if at_terminal else []


def _frontend(agent: Agent) -> Frontend:
    from .frontend import Terminal

    return Terminal()
