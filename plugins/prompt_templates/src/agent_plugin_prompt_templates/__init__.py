"""Reusable prompts as slash commands."""

from __future__ import annotations

from collections.abc import Iterator

from agent_core import Command, ConfigError, Flag, Session, Setting, hookimpl

PROMPTS = Setting("prompts", list, None, "A template file, or a folder of them.", merge=True, path=True)
PROMPT_TEMPLATES_ENABLED = Setting("prompt_templates_enabled", bool, True, "Offer prompt templates as commands.")


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [PROMPTS, PROMPT_TEMPLATES_ENABLED]


@hookimpl
def register_cli() -> list[Flag]:
    return [
        Flag("--prompt-template", "prompts", metavar="PATH"),
        Flag("--no-prompt-templates", "prompt_templates_enabled", value=False, help="Load no prompt templates."),
    ]


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    if not session.parent and session.settings.origin(PROMPTS).kind == "argument":
        for given in session.settings.setting(PROMPTS).parse(session.settings.arguments["prompts"], "argument"):
            if not (path := session.resolve(given)).exists():
                raise ConfigError(f"The prompt template {path} does not exist. Check --prompt-template.")
    yield


@hookimpl(tryfirst=True)  # so that any other plugin's command of the same name wins
def register_commands(session: Session) -> list[Command]:
    from .commands import commands_for

    return commands_for(session) if session.settings[PROMPT_TEMPLATES_ENABLED] else []
