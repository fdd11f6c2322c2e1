"""`agent config`."""

from __future__ import annotations

from typing import Annotated

import typer

from agent_core import ConfigError, format_table, printable

from . import configuration

app = typer.Typer()
Name = Annotated[str, typer.Argument(metavar="NAME", help="A setting, as `agent config list` names it.")]
InProject = Annotated[bool, typer.Option("--project", help="Use this project's file, not the user's.")]


@app.command("list")
def list_settings(ctx: typer.Context) -> None:
    """List every setting with its value and source. Secrets are masked."""
    print(format_table(configuration.HEADERS, configuration.rows(ctx.obj, ctx.obj.settings, defaults=True)))


@app.command()
def get(ctx: typer.Context, name: Name) -> None:
    """Print one value. A secret is masked."""
    print(printable(configuration.shown_value(ctx.obj, ctx.obj.settings, name)))


@app.command("set")
def set_value(ctx: typer.Context, name: Name, value: str, project: InProject = False) -> None:
    """Save a value. Write a list with commas or as JSON, and an object as JSON."""
    if project and ctx.obj.settings.setting(name).secret:
        raise ConfigError(f"{name} is a secret, and a project's file is often shared. Leave out --project.")
    print(printable(configuration.save(ctx.obj, ctx.obj.settings, name, value, "project" if project else "user")))


@app.command()
def unset(ctx: typer.Context, name: Name, project: InProject = False) -> None:
    """Remove a saved value."""
    print(printable(configuration.save(ctx.obj, ctx.obj.settings, name, None, "project" if project else "user")))
