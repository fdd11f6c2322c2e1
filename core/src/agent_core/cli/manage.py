"""`agent plugins list` and `agent trust`."""

from __future__ import annotations

from contextlib import suppress
from typing import Annotated

import typer

from .._base.errors import ConfigError
from .._base.text import format_table, printable
from .._config import core_settings
from .._config.settings import read_config
from .._runtime.agent import Agent
from ..wire.endpoints import URL_CONSENT

plugins = typer.Typer()


@plugins.command("list")
def list_plugins(ctx: typer.Context) -> None:
    """List every plugin, where it comes from and whether it loaded."""
    agent: Agent = ctx.obj
    infos = [*agent.plugins.infos, *agent.plugins.collect_now("register_plugin_infos", settings=agent.settings)]
    rows = [(each.name, each.version, each.source, f"{each.status} {each.error}") for each in infos]
    print(printable(format_table(("PLUGIN", "VERSION", "SOURCE", "STATUS"), rows)))


def trust(
    ctx: typer.Context,
    revoke: Annotated[bool, typer.Option("--revoke", help="Stop trusting it.")] = False,
    base_url: Annotated[bool, typer.Option("--base-url", help="Also let its api_url receive your key.")] = False,
) -> None:
    """Let this project's settings, plugins, hooks and servers take effect. With --mode, also set its mode."""
    settings = ctx.obj.settings
    url = read_config(settings.files["project"]).get("api_url") if base_url else None
    if base_url and not isinstance(url, str):
        raise ConfigError(f"{settings.files['project']} sets no api_url, so there is nothing to allow.")
    settings.trust.decide(
        not revoke, None if revoke else settings.arguments.get("mode") and settings[core_settings.MODE]
    )
    if not revoke:
        _cover_files_of_project_plugins(ctx.obj)
    print(printable(f"{settings.project} is {'no longer' if revoke else 'now'} trusted."))
    if url and not revoke:
        settings.trust.give_consent(URL_CONSENT, url)
        print(printable(f"Your key may be sent to {url}."))


def _cover_files_of_project_plugins(agent: Agent) -> None:
    """A project's own plugin can name its trusted files only once it has been trusted and loaded."""
    with suppress(ConfigError):  # the next run reports it
        record = agent.derive().settings.trust
        if record.state == "changed":
            record.decide(True)
