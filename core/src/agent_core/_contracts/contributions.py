"""What the `register_*` hooks return, tools, settings and providers aside."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, overload

if TYPE_CHECKING:
    from .._runtime.agent import Agent
    from .._runtime.session import Session

CommandFunction = Callable[["Session", str], "str | Awaitable[str | None] | None"]
Completer = Callable[["Session", str], "Iterable[str] | Awaitable[Iterable[str]]"]


class PromptSection(NamedTuple):
    """Part of the system prompt. Lower orders come first, and a later section replaces one of the same name."""

    name: str
    text: str
    order: int = 50


class Command(NamedTuple):
    """A slash command. Text that `function` returns is sent as a prompt.

    `complete` gets the arguments typed so far and returns whole argument lines, which the front end filters.
    """

    name: str
    function: CommandFunction
    help: str = ""
    hint: str = ""
    complete: Completer | None = None
    aliases: tuple[str, ...] = ()


@overload
def command(function: CommandFunction, /) -> Command: ...
@overload
def command(
    *, name: str = "", hint: str = "", complete: Completer | None = None, aliases: tuple[str, ...] = ()
) -> Callable[[CommandFunction], Command]: ...
def command(function: CommandFunction | None = None, /, *, name: str = "", **options: Any) -> Any:
    """Make a slash command of `function(session, args)`. The first line of its docstring is the help."""

    def build(function: CommandFunction) -> Command:
        help = (inspect.getdoc(function) or "").partition("\n")[0]
        return Command(name or function.__name__.strip("_").replace("_", "-"), function, help, **options)

    return build(function) if function else build


class Service(NamedTuple):
    """`factory(agent)` runs on first use. What it returns is closed with the agent, by `aclose` or `close`."""

    protocol: Any
    factory: Callable[[Agent], Any]


class Subcommand(NamedTuple):
    """`agent NAME ...`. `target` is "module:attribute" of a Typer app or a function; `ctx.obj` is the `Agent`."""

    name: str
    target: str
    help: str


class Flag(NamedTuple):
    """A flag of the main command, such as `Flag("-r --resume", "resume")`. It gives a setting its value.

    It takes no argument if the setting is a bool or `value` is given. With `subcommand`, it runs that instead.
    """

    names: str
    setting: str = ""
    value: Any = None
    help: str = ""
    metavar: str = ""
    subcommand: str = ""


class Frontend(Protocol):
    """The service that the main command hands over to."""

    async def run(self, agent: Agent) -> int:
        """Return the exit code."""


class ArtifactStore(Protocol):
    """An optional service: named, versioned files of a conversation, or of its user for a name like "user:x"."""

    async def save(self, session: Session, name: str, data: bytes, media_type: str = "") -> int:
        """Return the new version; the first is 0."""

    async def load(self, session: Session, name: str, version: int | None = None) -> tuple[bytes, str]:
        """The data and its media type."""

    async def names(self, session: Session) -> list[str]: ...
