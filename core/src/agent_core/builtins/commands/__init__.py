"""The slash commands that work without a terminal, plan mode, and `agent config`."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Iterator

from agent_core import (
    Command,
    EntryKind,
    PluginInfo,
    PromptSection,
    RunResult,
    Session,
    Setting,
    Settings,
    Subcommand,
    hookimpl,
    hookspec,
)

from . import planning

MODE_ENTRY = EntryKind("permission_mode")


class Hooks:
    @hookspec
    def status_rows(self, session: Session) -> Iterable[tuple[str, str]] | None:
        """Labels and values for `/status`. It may be async, and may be asked during a run."""

    @hookspec
    def register_plugin_infos(self, settings: Settings) -> Iterable[PluginInfo] | None:
        """Plugins of other kinds that this one loads, for `agent plugins` to list, disable and enable."""


@hookimpl
def register_hookspecs() -> list[type]:
    return [Hooks]


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [planning.PLAN_MODE]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("config", f"{__name__}.config_cli:app", "Show and change settings.")]


@hookimpl
def register_commands() -> list[Command]:
    from .general import COMMANDS

    return COMMANDS


@hookimpl
def register_prompt_sections(session: Session) -> list[PromptSection]:
    return planning.sections(session)


@hookimpl
async def wrap_run(session: Session, proceed: Callable[..., Awaitable[RunResult]]) -> RunResult:
    return await planning.offer_to_carry_out(session, await proceed(), proceed)


@hookimpl
def register_entry_kinds() -> list[EntryKind]:
    return [planning.PLAN_ENTRY, MODE_ENTRY]


@hookimpl
def lifespan(session: Session) -> Iterator[None]:
    if session.settings[planning.PLAN_MODE]:
        planning.restrict(session)
    yield
    planning.lift(session)
