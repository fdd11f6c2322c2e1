"""`/NAME args` for each template, and `/template`."""

from __future__ import annotations

from agent_core import Command, ConfigError, Session, first_word, suggestion

from .library import Template, find_templates


def commands_for(session: Session) -> list[Command]:
    templates = find_templates(session)

    def named(name: str) -> Template:
        by_alias = {alias: each for each in templates.values() for alias in each.file.aliases}
        if template := (by_alias | templates).get(name.lower().removeprefix("/")):
            return template
        raise ConfigError(f"There is no template {name!r}.{suggestion(name, templates)} /template list shows them.")

    async def template_command(session: Session, args: str) -> str | None:
        action, rest = first_word(args)
        if action == "show":
            session.ui.print(str(named(rest).file.path), "dim")
            session.ui.print(named(rest).body)
        elif action not in ("", "list"):
            return await named(action).fill(session, rest)
        elif templates:
            rows = [(f"/{each.name} {each.hint}", each.description[:100]) for each in templates.values()]
            session.ui.table(("TEMPLATE", "DESCRIPTION"), rows)
        else:
            session.ui.print("No templates. Put Markdown files in .agent/prompts or ~/.config/agent/prompts.")
        return None

    def complete(session: Session, typed: str) -> list[str]:
        return [f"show {name}" for name in templates] if typed.startswith("show ") else ["list", "show", *templates]

    about = "List, show or run prompt templates."
    return [
        *map(_command, templates.values()),
        Command("template", template_command, about, "list | show NAME | NAME [args]", complete),
    ]


def _command(template: Template) -> Command:
    return Command(template.name, template.fill, template.description, template.hint, aliases=template.file.aliases)
