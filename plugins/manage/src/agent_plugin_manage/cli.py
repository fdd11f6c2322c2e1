"""`agent plugins ...`, `agent doctor` and `agent update`."""

from __future__ import annotations

import asyncio
import json
import shlex
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer
from agent_core import Agent, ConfigError, PluginInfo, core_settings, format_table, plugin_name, printable, suggestion
from agent_core.kit.terminal import aside

from . import record
from .formats import Installer

plugins = typer.Typer()
InProject = Annotated[bool, typer.Option("--project", help="Change this project's settings, not your own.")]


@plugins.command()
def new(
    ctx: typer.Context,
    name: str,
    folder: Annotated[Path | None, typer.Option("--dir", help="Write it here, not in agent-plugin-NAME.")] = None,
) -> None:
    """Write a typed plugin package with a tool, a slash command and tests."""
    from .scaffold import scaffold

    made = shlex.quote(str(scaffold(ctx.obj, name := plugin_name(name), folder)))
    _say(
        f"Created {made}.\n"
        f"Try it:     agent --plugin {made} tool run {name}_greet --input Ada\n"
        f"Install it: agent plugins install --editable {made}"
    )


@plugins.command()
def install(
    ctx: typer.Context,
    targets: Annotated[
        list[str], typer.Argument(help="A folder, wheel, git URL, one of our plugins, 'name>=1' or NAME@MARKETPLACE.")
    ],
    editable: Annotated[bool, typer.Option("-e", "--editable", help="Run a folder's code where it lies.")] = False,
) -> None:
    """Install plugins, ours or Claude Code's. Installing one again upgrades it."""
    from . import installing

    aside("Installing...")
    installers, packages = [] if editable else _installers(ctx.obj), []
    for target in targets:
        if done := next(filter(None, (installer.install(target) for installer in installers)), None):
            _say(f"Installed {done}.")
        else:
            packages.append(target)
    if packages:
        _say(f"Installed {', '.join(installing.install(packages, editable))}.")
    _say("In a running conversation, type /reload.")


@plugins.command("update")
def update_plugins(ctx: typer.Context, names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    """Install plugins again from where they came. With no name, all that you installed."""
    from . import installing

    others, recorded = _installed_by_others(ctx.obj), {plugin_name(name): name for name in record.read()}
    wanted = [plugin_name(name) for name in names or (*others, *recorded)]
    for name in (name for name in wanted if name not in others and name not in recorded):
        if plugin_name(package := _find(ctx.obj, name).distribution) not in recorded:
            raise ConfigError(f"{name} did not come from `agent plugins install`. `agent update` upgrades our own.")
        recorded[name] = record.normal(package)
    for name in wanted:
        _say(f"Updated {others[name].update(name) if name in others else installing.reinstall(recorded[name])}.")
    if not wanted:
        _say("You have installed no plugin. `agent update` upgrades our own.")


@plugins.command()
def restore() -> None:
    """Install again the plugins that a rebuild of the environment removed."""
    from . import installing

    _say(f"Restored {', '.join(names)}." if (names := installing.restore()) else "No plugin is missing.")


@plugins.command()
def uninstall(ctx: typer.Context, names: list[str]) -> None:
    """Remove installed plugins. Their settings and data stay."""
    from . import installing

    others = {name: each for name, each in _installed_by_others(ctx.obj).items() if name in _names(names)}
    packages = sorted({_package_to_remove(ctx.obj, name) for name in names if plugin_name(name) not in others})
    installing.uninstall(packages)
    for name, installer in others.items():
        installer.uninstall(name)
    _say(f"Uninstalled {', '.join([*packages, *(name for name in names if plugin_name(name) in others)])}.")


@plugins.command()
def disable(ctx: typer.Context, name: str, project: InProject = False) -> None:
    """Stop loading a plugin, without removing it."""
    agent: Agent = ctx.obj
    name = _find(agent, name).name
    if name == "manage":
        raise ConfigError("Without manage, no command could enable it again. For one run, pass --no-plugin manage.")
    _refuse_if_named(agent, name, "required_plugins")
    if name not in _names(disabled := _stored(agent, "disabled_plugins", _scope(project))):
        agent.settings.save(core_settings.DISABLED_PLUGINS, [*disabled, name], _scope(project))
    _say(f"Disabled {name}.")


@plugins.command()
def enable(ctx: typer.Context, name: str, project: InProject = False) -> None:
    """Load a disabled plugin again."""
    agent: Agent = ctx.obj
    settings, scope, name = agent.settings, _scope(project), _find(agent, name).name
    if name in _names(disabled := _stored(agent, "disabled_plugins", scope)):
        settings.save(
            core_settings.DISABLED_PLUGINS, [each for each in disabled if plugin_name(each) != name] or None, scope
        )
    if settings.origin(core_settings.PLUGINS).kind == scope and not {"all", name} & _names(
        settings[core_settings.PLUGINS]
    ):
        settings.save(core_settings.PLUGINS, [*settings[core_settings.PLUGINS], name], scope)
    if name in _names(settings[core_settings.DISABLED_PLUGINS]):
        raise ConfigError(
            f"{name} is still disabled by another source of disabled_plugins: "
            f"the {'user' if project else 'project'} settings, AGENT_DISABLED_PLUGINS or --no-plugin."
        )
    if not {"all", name} & _names(settings[core_settings.PLUGINS]):
        raise ConfigError(f"{name} is still left out by the setting plugins ({settings.origin('plugins')}).")
    _say(f"Enabled {name}.")


def update(
    source: Annotated[str, typer.Option("--from", help="A git URL, a checkout or a folder of wheels.")] = "",
    ref: Annotated[str, typer.Option("--ref", help="The branch or tag to follow from now on.")] = "",
) -> None:
    """Upgrade from the source of this installation. Your plugins stay, and a failure changes nothing."""
    from . import installing, sources
    from .programs import run

    found = sources.given_source(source, ref) if source else sources.installed_source(newest=True, ref=ref)
    installed = sources.product_origin().get("vcs_info", {}).get("commit_id")
    if found.commit == installed and not (source or ref):
        restored = installing.restore()
        _say(f"Already up to date with {found.description}." + f" Restored {', '.join(restored)}." * bool(restored))
        return
    aside(f"Updating from {found.description}...")
    installing.update(found)
    version = run("Starting the new version", sys.executable, "-I", "-m", "agent_core", "--version")
    _say(f"Updated to {version.strip()}.")


def doctor(
    ctx: typer.Context,
    connect: Annotated[
        bool, typer.Option("--connect", help="Also test the model, which costs a few cents, and start each server.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the checks as JSON.")] = False,
) -> None:
    """Check settings, keys, servers and each plugin's load time. Exits with 1 if a check fails."""
    from .doctor import examine

    checks = asyncio.run(examine(ctx.obj, connect))
    failed, warned = (sum(check.status == status for check in checks) for status in ("fail", "warn"))
    if as_json:
        print(json.dumps([check._asdict() for check in checks], indent=2))
    else:
        _say(format_table((), [(check.status, check.subject, check.detail) for check in checks]))
        hint = "" if connect else " With --connect, the model and the servers are contacted too."
        _say(f"\n{len(checks)} checks: {failed} failed, {warned} to look at.{hint}")
    raise typer.Exit(bool(failed))


def _say(text: str) -> None:
    print(printable(text))


def _installers(agent: Agent) -> list[Installer]:
    return agent.plugins.collect_now("register_installers")


def _installed_by_others(agent: Agent) -> dict[str, Installer]:
    return {name: installer for installer in _installers(agent) for name in installer.names()}


def _names(texts: Iterable[str]) -> set[str]:
    return set(map(plugin_name, texts))


def _scope(project: bool) -> Literal["user", "project"]:
    return "project" if project else "user"


def _stored(agent: Agent, name: str, scope: Literal["user", "project"]) -> list[str]:
    return list(agent.settings.setting(name).parse(agent.settings.stored(scope).get(name) or [], scope))


def _find(agent: Agent, name: str) -> PluginInfo:
    """By the plugin's name or its package's."""
    others = agent.plugins.collect_now("register_plugin_infos", settings=agent.settings)
    infos: list[PluginInfo] = [*(each._replace(name=plugin_name(each.name)) for each in others), *agent.plugins.infos]
    known = {plugin_name(info.distribution): info for info in infos if info.distribution}
    known |= {info.name: info for info in infos}
    if (name := plugin_name(name)) not in known:
        raise ConfigError(f"There is no plugin called {name}.{suggestion(name, known)} See `agent plugins list`.")
    return known[name]


def _refuse_if_named(agent: Agent, name: str, setting: str) -> None:
    if name in _names(agent.settings[setting]):
        source = str(agent.settings.origin(setting))
        raise ConfigError(f"The setting {setting} ({source}) names {name}, so nothing would start. Take it out first.")


def _package_to_remove(agent: Agent, name: str) -> str:
    present = {record.normal(info.distribution) for info in agent.plugins.infos}
    for package in record.read().keys() - present:
        if plugin_name(package) == plugin_name(name):
            return package
    if (info := _find(agent, name)).source != "installed":
        raise ConfigError(f"{info.name} is a {info.source} plugin, not a package. Use `agent plugins disable`.")
    for sibling in (each for each in agent.plugins.infos if each.distribution == info.distribution):
        for setting in ("required_plugins", "plugins"):
            _refuse_if_named(agent, sibling.name, setting)
    return record.normal(info.distribution)
