"""Other agents' set-ups, read where they lie. Where there is none, only this module and `places` are loaded."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from agent_core import (
    Command,
    Effect,
    Event,
    InstructionFile,
    PluginInfo,
    SensitivePath,
    Session,
    Setting,
    Settings,
    Subcommand,
    Tool,
    ToolCall,
    ToolResult,
    TrustedFile,
    hookimpl,
)

from . import places

if TYPE_CHECKING:
    from .executables import Executables
    from .source import Source
    from .use import Use

INTEROP = Setting("interop", bool, True, "Use what is set up for Claude Code, codex, pi and pigo.")
_USE, _EXECUTABLES = "interop.use", "interop.executables"  # keys of `session.state`


def _use(session: Session) -> Use | None:
    """A child goes by its parent's."""
    if _USE not in session.state:
        found = None
        if session.parent and session.parent.agent is session.agent:
            found = _use(session.parent)
        elif session.settings[INTEROP] and places.any_exists(session.settings):
            from .use import Use

            found = Use(session)
        session.state[_USE] = found
    use: Use | None = session.state[_USE]
    return use


def _sources(session: Session) -> list[Source]:
    return use.sources if (use := _use(session)) else []


def _executables(session: Session) -> Executables | None:
    if _EXECUTABLES not in session.state:
        session.state[_EXECUTABLES] = None
        if session.settings[INTEROP] and places.executables():
            from .executables import Executables

            session.state[_EXECUTABLES] = session.shared(Executables)
    found: Executables | None = session.state[_EXECUTABLES]
    return found


@hookimpl
def register_settings() -> list[Setting[object]]:
    return [INTEROP]


@hookimpl
def register_cli() -> list[Subcommand]:
    return [Subcommand("interop", "agent_plugin_interop.cli:app", "See and allow what other agents' files give.")]


@hookimpl
def register_policy() -> list[TrustedFile | SensitivePath]:
    return [
        *map(TrustedFile, places.NEEDING_TRUST),
        TrustedFile(".claude/commands", containing="allowed-tools"),
        *map(SensitivePath, (".claude", ".claude.json", ".codex", ".pi")),
        *(SensitivePath(path, secret=True) for path in places.SECRETS),
    ]


@hookimpl(tryfirst=True)  # the plugins that it feeds must find the user's answer given, and its rules in force
async def lifespan(session: Session) -> AsyncIterator[None]:
    if not (use := _use(session)) or use.session is not session:
        yield
        return
    await use.introduce()
    with use.in_force():
        yield


@hookimpl(tryfirst=True)
def wrap_execute(
    session: Session, call: ToolCall, effects: Sequence[Effect], proceed: Callable[[], Awaitable[ToolResult]]
) -> Awaitable[ToolResult]:
    return use.guard(session, call, effects, proceed) if (use := _use(session)) else proceed()


@hookimpl(optionalhook=True)
def register_instruction_files(session: Session, folder: Path | None) -> Iterable[InstructionFile]:
    if not (session.settings[INTEROP] and (places.has_instructions(folder) if folder else _use(session))):
        return ()
    from .instructions import of_folder, of_user

    return of_folder(folder) if folder else of_user(session.settings.repository)


@hookimpl(optionalhook=True)
def register_skill_roots(session: Session) -> list[tuple[str, Path]]:
    return [(source.skill_label, root) for source in _sources(session) for root in source.skills]


@hookimpl(optionalhook=True)
def register_templates(session: Session) -> Iterable[object]:
    return use.templates() if (use := _use(session)) else ()


@hookimpl(optionalhook=True)
def register_agent_files(session: Session) -> Iterable[object]:
    return use.agents() if (use := _use(session)) else ()


@hookimpl(optionalhook=True)
def register_shell_hooks(session: Session) -> Iterable[tuple[str, Any, Mapping[str, str]]]:
    return use.hooks() if (use := _use(session)) else ()


@hookimpl(optionalhook=True)
def register_mcp_servers(session: Session) -> Iterable[tuple[str, str, Any, bool]]:
    return use.servers() if (use := _use(session)) else ()


@hookimpl(tryfirst=True)  # so that ours win a clash
def register_tools(session: Session) -> Awaitable[list[Tool]] | tuple[()]:
    return programs.tools(session) if (programs := _executables(session)) else ()


@hookimpl(tryfirst=True)
def register_commands(session: Session) -> Awaitable[list[Command]] | tuple[()]:
    return programs.commands(session) if (programs := _executables(session)) else ()


@hookimpl
def on_event(session: Session, event: Event) -> None:
    if programs := session.state.get(_EXECUTABLES):
        programs.tell(session, event)


@hookimpl(optionalhook=True)
def register_plugin_infos(settings: Settings) -> Iterator[PluginInfo]:
    from .installed import infos

    return infos(settings)


@hookimpl(optionalhook=True)
def register_installers() -> list[object]:
    from .installer import Installer

    return [Installer()]


@hookimpl(optionalhook=True, trylast=True)  # it lists the tools, by when others have been told to start nothing
async def doctor_checks(session: Session, connect: bool) -> list[tuple[str, str, str]]:
    if not session.settings[INTEROP]:
        return [("interop", "ok", "off: other agents' files are not read")]
    from .report import checks

    found = await programs.check(session, connect) if (programs := _executables(session)) else []
    return [*(await checks(use) if (use := _use(session)) else ()), *found]
