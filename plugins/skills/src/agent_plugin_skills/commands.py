"""`/skill-name args` for each skill, and `/skills`."""

from __future__ import annotations

from functools import partial

from agent_core import Command, Session, first_word

from .catalog import Catalog, Skill, load_catalog, slug
from .docs import instructions

HEADERS = ("name", "source", "description")


async def commands(session: Session) -> list[Command]:
    catalog = await load_catalog(session)
    typed = [skill for skill in catalog.readable() if skill.document.flag("user-invocable", True)]
    own = Command(
        "skills",
        partial(_list_or_invoke, catalog),
        "List the skills, or use one.",
        "[NAME [ARGUMENTS]]",
        lambda session, line: [skill.name for skill in typed],
        aliases=("skill",),
    )
    # Weakest first, because the later of two equal aliases wins.
    return [*map(_command, reversed(typed)), own]


def rows(skills: list[Skill]) -> list[tuple[str, str, str]]:
    return [
        (each.name, each.source, text if len(text := each.description) <= 80 else f"{text:.79}…") for each in skills
    ]


def _command(skill: Skill) -> Command:
    aliases = (slug(skill.declared_name) or skill.name, skill.qualified_name, f"skill:{skill.name}")
    others = tuple(alias for alias in aliases if alias != skill.name)
    hint = skill.document.text("argument-hint")
    return Command(skill.name, partial(_invoke, skill), skill.description[:200], hint, aliases=others)


def _invoke(skill: Skill, session: Session, args: str) -> str:
    session.state.setdefault("skills.invoked", set()).add(skill.file)
    return f"Use this skill.\n\n{instructions(session, skill, args)}"


def _list_or_invoke(catalog: Catalog, session: Session, args: str) -> str | None:
    name, rest = first_word(args)
    if name not in ("", "list"):
        return _invoke(catalog.get(name), session, rest)
    session.ui.table(HEADERS, rows(catalog.readable()))
    return None
