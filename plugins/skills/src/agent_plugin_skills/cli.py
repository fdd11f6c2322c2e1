"""`agent skills list|install|remove|new|lint`."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer
from agent_core import Agent, ConfigError, Session, core_settings, format_table, printable
from agent_core.kit.frontmatter import dump
from agent_core.kit.terminal import aside

from . import SKILL_ROOTS, installer
from .catalog import FILE_NAME, Skill, load_catalog, skill_files, slug
from .commands import HEADERS, rows
from .downloads import cached_root
from .linter import check_folder, check_text
from .roots import project_root, user_root

T = TypeVar("T")
app = typer.Typer()
InProject = Annotated[bool, typer.Option("--project", help="In this project's .agents/skills, not in your own.")]

_DESCRIPTION = "What this skill does, and when to use it."
_BODY = """# {name}

Write the steps for the agent to follow.

Put long reference material in other .md files of this folder, and programs in scripts/.
"""


def _with_session(ctx: typer.Context, job: Callable[[Session], Awaitable[T]]) -> T:
    agent: Agent = ctx.obj

    async def run() -> T:
        async with agent, agent.session() as session:
            try:
                return await job(session)
            finally:
                for warning in agent.plugins.take_warnings():
                    aside(warning)

    return asyncio.run(run())


@app.command("list")
def list_skills(
    ctx: typer.Context,
    query: Annotated[list[str] | None, typer.Argument(help="Show only the best matches for these words.")] = None,
    refresh: Annotated[bool, typer.Option("--refresh", help="Download the roots that are URLs again.")] = False,
) -> None:
    """List the skills. With -o json, their folders and whole descriptions too."""

    async def find(session: Session) -> list[Skill]:
        for source in session.settings[SKILL_ROOTS] if refresh else ():
            if "://" in source:
                await cached_root(session, source, refresh=True)
        catalog = await load_catalog(session)
        return catalog.search(" ".join(query), 20) if query else catalog.readable()

    skills = _with_session(ctx, find)
    if ctx.obj.settings[core_settings.OUTPUT_FORMAT] == "text":
        print(format_table([header.upper() for header in HEADERS], rows(skills)))
    else:
        fields = ("name", "declared_name", "qualified_name", "source", "folder", "description")
        print(json.dumps([{field: str(getattr(skill, field)) for field in fields} for skill in skills]))


@app.command()
def install(
    ctx: typer.Context,
    source: Annotated[str, typer.Argument(help="A git URL (#BRANCH or #TAG may follow), an archive or a folder.")],
    skill: Annotated[list[str] | None, typer.Option(help="Install only this skill. Repeatable.")] = None,
    project: InProject = False,
    force: Annotated[bool, typer.Option("--force", help="Replace skills of the same name.")] = False,
) -> None:
    """Install the skills of a repository, archive or folder."""

    async def work(session: Session) -> list[Path]:
        root = project_root(session) if project else user_root(session)
        return await installer.install(session, source, root, skill or [], replace=force)

    for folder in _with_session(ctx, work):
        print(printable(f"Installed {folder.name} in {folder}"))


@app.command()
def remove(ctx: typer.Context, name: str) -> None:
    """Move one of your own or this project's skills to the trash."""

    async def work(session: Session) -> Path:
        skill = (await load_catalog(session)).get(name)
        if skill.source not in ("user", "project"):
            raise ConfigError(f"{skill.name} comes from the root {skill.source}, so it cannot be removed here.")
        return installer.remove(Path(skill.file).parent)

    print(printable(f"Removed {name}. It is kept in {_with_session(ctx, work)}"))


@app.command()
def new(
    ctx: typer.Context,
    name: str,
    description: Annotated[str, typer.Option(help=_DESCRIPTION)] = _DESCRIPTION,
    project: InProject = False,
) -> None:
    """Create a skill to fill in."""
    name = slug(name).replace("_", "-")
    text = dump({"name": name, "description": description}, _BODY.format(name=name))
    if problems := check_text(text):
        raise ConfigError(problems[0].message)

    async def work(session: Session) -> Path:
        folder = (project_root(session) if project else user_root(session)) / name
        if folder.exists():
            raise ConfigError(f"{folder} exists already. Choose another name.")
        folder.mkdir(parents=True)
        (folder / FILE_NAME).write_text(text, encoding="utf-8")
        return folder / FILE_NAME

    print(f"Created {_with_session(ctx, work)}\nEdit it, then try it with /{name}.")


@app.command()
def lint(
    ctx: typer.Context,
    targets: Annotated[list[str] | None, typer.Argument(help="Names or folders; every skill by default.")] = None,
) -> None:
    """Check skills. Exits with 1 if there are errors."""

    async def find(session: Session) -> list[Path]:
        catalog = await load_catalog(session)
        files = [] if targets else [skill.file for skill in catalog.skills.values()]
        for target in targets or ():
            if (path := session.resolve(target)).is_dir():
                files += skill_files(str(path)) or [str(path / FILE_NAME)]
            else:
                files.append(str(path) if path.is_file() else catalog.get(target).file)
        return [Path(file).parent for file in files]

    folders = _with_session(ctx, find)
    problems = [(folder, problem) for folder in folders for problem in check_folder(folder)]
    for folder, problem in problems:
        print(printable(f"{folder}: {problem}"))
    errors = sum(problem.level == "error" for _, problem in problems)
    print(f"Skills checked: {len(folders)}. Errors: {errors}. Warnings: {len(problems) - errors}.")
    raise typer.Exit(int(errors > 0))
