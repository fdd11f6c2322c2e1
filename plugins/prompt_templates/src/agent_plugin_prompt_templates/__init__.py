"""Reusable prompts as slash commands."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from agent_core import Command, ConfigError, Flag, RunResult, Session, Setting, hookimpl, hookspec

__all__ = ["TemplateFile"]

PROMPTS = Setting("prompts", list, None, "A template file, or a folder of them.", merge=True, path=True)
PROMPT_TEMPLATES_ENABLED = Setting("prompt_templates_enabled", bool, True, "Offer prompt templates as commands.")
TERMS = "prompt_templates.terms"  # in `session.state`: the rules that the last template asks for its run


class TemplateFile(NamedTuple):
    """A template, as the hook `register_templates` gives it.

    Attributes:
        path: A Markdown file.
        name: The command's name, such as "git:push".
        aliases: Other names. Each counts only if no other template has it.
        in_project: The project supplies it, so it must not link to a file outside.
        may_grant: The user has agreed that its `allowed-tools` run unasked.
        dialect: Whose placeholders it uses, besides ours.
        variables: Values for `${NAME}`.
    """

    path: Path
    name: str
    aliases: tuple[str, ...] = ()
    in_project: bool = False
    may_grant: bool = False
    dialect: Literal["", "claude", "codex"] = ""
    variables: Mapping[str, str] = {}


class Hooks:
    @staticmethod
    @hookspec
    def register_templates(session: Session) -> Iterable[TemplateFile]:
        """More templates, strongest first. The user's and the project's own win a clash."""
        return ()


@hookimpl
def register_hookspecs() -> list[type]:
    return [Hooks]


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


@hookimpl(tryfirst=True)  # or a run that another plugin blocks would leave its terms to the next
def wrap_run(session: Session, proceed: Callable[[], Awaitable[RunResult]]) -> Awaitable[RunResult]:
    if terms := session.state.pop(TERMS, None):
        from .context import run_under

        return run_under(session, terms, proceed)
    return proceed()
