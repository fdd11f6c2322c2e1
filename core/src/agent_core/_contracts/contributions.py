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
    """Part of the system prompt.

    Attributes:
        name: A later section replaces an earlier one of the same name.
        text: Empty text leaves the section out.
        order: Lower comes first. The base prompt has 0, instruction files 80 and appended text 100.
    """

    name: str
    text: str
    order: int = 50


class Command(NamedTuple):
    """A slash command. Usually made with `@command`.

    Attributes:
        name: Without the slash.
        function: Takes the session and the text after the name, and may be async. Text that it returns is sent
            as a prompt.
        help: One line, for `/help`.
        hint: Its arguments, such as "[on|off]".
        complete: Takes the session and the arguments typed so far, and returns whole argument lines, which the front
            end filters.
        aliases: Other names for it.
        fallback: Any other command of its name, such as a user's template, replaces it without a warning.
    """

    name: str
    function: CommandFunction
    help: str = ""
    hint: str = ""
    complete: Completer | None = None
    aliases: tuple[str, ...] = ()
    fallback: bool = False


@overload
def command(function: CommandFunction, /) -> Command: ...
@overload
def command(
    *,
    name: str = "",
    hint: str = "",
    complete: Completer | None = None,
    aliases: tuple[str, ...] = (),
    fallback: bool = False,
) -> Callable[[CommandFunction], Command]: ...
def command(function: CommandFunction | None = None, /, *, name: str = "", **options: Any) -> Any:
    """Make a slash command of `function(session, args)`, as `@command` or `@command(hint="NAME")`.

    Args:
        function: Its name, with hyphens for underscores, names the command, and its docstring's first line is the help.
        name: Another name for the command.
        **options: `hint`, `complete`, `aliases` and `fallback`, as `Command` has them.
    """

    def build(function: CommandFunction) -> Command:
        help = (inspect.getdoc(function) or "").partition("\n")[0]
        return Command(name or function.__name__.strip("_").replace("_", "-"), function, help, **options)

    return build(function) if function else build


class Service(NamedTuple):
    """A replaceable part, which plugins get with `session.service(protocol)`.

    Attributes:
        protocol: The class that stands for the part, such as `SessionStore`.
        factory: Takes the agent, on first use. What it returns is closed with the agent, by `aclose` or `close`.
    """

    protocol: Any
    factory: Callable[[Agent], Any]


class Subcommand(NamedTuple):
    """`agent NAME ...`, imported only when it is used.

    Attributes:
        name: Typer apps of one name are merged, so that a plugin can add to another's.
        target: "module:attribute" of a Typer app or a function. Its `ctx.obj` is the `Agent`.
        help: One line, for `agent --help`.
    """

    name: str
    target: str
    help: str


class Flag(NamedTuple):
    """A flag of the main command, such as `Flag("-r --resume", "resume")`. It gives a setting its value.

    Attributes:
        names: Separated by spaces.
        setting: The setting's name. The flag takes an argument unless that is a bool or `value` is given.
        value: What the bare flag stands for.
        help: In place of the setting's help.
        metavar: What `--help` calls the argument.
        subcommand: The words of a sub-command to run, in place of giving a setting.
        bare: Makes the argument optional. This is the value when another flag follows, or nothing does.
        not_empty: An empty argument, as from an unset shell variable, is a usage error.
    """

    names: str
    setting: str = ""
    value: Any = None
    help: str = ""
    metavar: str = ""
    subcommand: str = ""
    bare: str | None = None
    not_empty: bool = False


class Frontend(Protocol):
    """The service that the main command hands over to."""

    async def run(self, agent: Agent) -> int:
        """Talk to the user through the agent's sessions, and return the exit code."""


class ArtifactStore(Protocol):
    """An optional service: named, versioned files of a conversation, or of its user for a name like "user:x"."""

    async def save(self, session: Session, name: str, data: bytes, media_type: str = "") -> int:
        """Store `data` under `name` and return the new version; the first is 0."""

    async def load(self, session: Session, name: str, version: int | None = None) -> tuple[bytes, str]:
        """The data and media type of a version, by default the latest. Raises `ToolError` if there is none."""

    async def names(self, session: Session) -> list[str]:
        """The names that the session can load."""
