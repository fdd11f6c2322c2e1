"""Reusable prompts as slash commands."""

from __future__ import annotations

from agent_core import Command, Flag, Session, Setting, hookimpl


@hookimpl
def register_settings() -> list[Setting]:
    return [
        Setting("prompts", list, None, "A template file, or a folder of them.", merge=True),
        Setting("prompt_templates_enabled", bool, True, "Offer prompt templates as commands."),
    ]


@hookimpl
def register_cli() -> list[Flag]:
    return [
        Flag("--prompt-template", "prompts", metavar="PATH"),
        Flag("--no-prompt-templates", "prompt_templates_enabled", value=False, help="Load no prompt templates."),
    ]


@hookimpl(tryfirst=True)  # so that any other plugin's command of the same name wins
def register_commands(session: Session) -> list[Command]:
    from .commands import commands_for

    return commands_for(session) if session.settings["prompt_templates_enabled"] else []
