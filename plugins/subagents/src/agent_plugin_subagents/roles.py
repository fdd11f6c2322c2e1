"""Making a session run as a named agent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from agent_core import ConfigError, Json, Notice, Session, suggestion

from . import ACTIVE_AGENT, ACTIVE_ENTRY, AGENT_MODELS, ROLE
from .definitions import DEFAULT, Definition, find

# What agent files written for other programs call the models.
_MODEL_ALIASES = ("inherit", "default", "main", "mini", "haiku", "sonnet", "opus", "fable")


def _rules(session: Session, written: Iterable[str]) -> Iterator[str]:
    """The rules under our tools' names. A child that has not opened yet knows no tools, but its parent does."""
    toolbox = (session.parent or session).toolbox
    for rule in written:
        name, bracket, pattern = rule.partition("(")
        if name.startswith("mcp__") and name.count("__") == 1 and "*" not in name:
            name += "__*"  # a whole server
        if pattern.endswith(":*)"):
            pattern = pattern.removesuffix(":*)") + " *)"
        if name == "use_mcp_tool":
            name = "mcp__*"
        elif tool := toolbox.meant_by(name):
            name = tool.name
        yield name + bracket + pattern.removeprefix("domain:")


def narrow(session: Session, definition: Definition) -> Callable[[], None]:
    """Give the session the agent's prompt and at most its tools. Returns a function that lifts the limit."""
    session.state[ROLE] = definition
    try:
        return session.restrict(
            *_rules(session, definition.denied_tools),
            allow=None if definition.tools is None else list(_rules(session, definition.tools)),
            read_only=definition.read_only,
            reason=f"the agent {definition.name} may not do this",
        )
    except ConfigError as error:
        raise ConfigError(f"The tools of {definition.path or definition.name} cannot be read: {error}") from None


def warn_of_unknown_tools(session: Session, definition: Definition) -> None:
    """A slip would silently leave a right in place, or take one away. Files for other programs have such names too."""
    if definition.unmet:
        session.warn(f"The agent {definition.name} differs from its file: {'; '.join(definition.unmet)}.")
    known = [*map(str.lower, session.toolbox.known), "tool_search", "tool_call"]
    for rule in _rules(session, (*definition.denied_tools, *(definition.tools or ()))):
        if "*" not in rule and "(" not in rule and "__" not in rule and rule.lower() not in known:
            hint = suggestion(rule.lower(), known)
            session.warn(f"The agent {definition.name} names {rule}, which is no tool here.{hint}")


def overrides(session: Session, definition: Definition) -> Json:
    """The settings that the agent changes."""
    alias = definition.model.lower()
    model = session.settings[AGENT_MODELS].get(alias) or ("" if alias in _MODEL_ALIASES else definition.model)
    values = {"model": model or None, "temp": definition.temperature, "max_tokens": definition.max_tokens}
    return {name: value for name, value in values.items() if value is not None}


@contextmanager
def active(session: Session) -> Iterator[None]:
    """Run as the agent that the settings name, or else the one that this conversation last ran as."""
    settings = session.settings
    try:
        definition = find(session, settings[ACTIVE_AGENT] or _recorded(session))
    except ConfigError as error:
        if settings[ACTIVE_AGENT]:
            raise
        session.emit(Notice(f"This conversation goes on as the default agent. {error}"))
        definition = DEFAULT
    changes = overrides(session, definition)
    if settings.origin(ACTIVE_AGENT).kind != "session":  # `--agent x -m y` means y
        changes = {name: value for name, value in changes.items() if settings.origin(name).kind != "argument"}
    before = {name: settings[name] if settings.origin(name).kind == "session" else None for name in changes}
    model = session.models.given if "model" in changes else None
    lift, own_name = narrow(session, definition), session.name
    if definition is not DEFAULT:
        session.name = definition.name
    for name, value in changes.items():
        settings[name] = value
    if "model" in changes:
        session.model = changes["model"]
    try:
        yield
    finally:
        lift()
        session.name = own_name
        for name, value in before.items():
            settings[name] = value
        if model:
            session.model = model


def _recorded(session: Session) -> str:
    entries = session.entries(ACTIVE_ENTRY)
    return str(entries[-1].data["name"]) if entries else DEFAULT.name


async def record(session: Session) -> None:
    """Note the agent in the log, so that the conversation resumes with the same prompt and limits."""
    if ROLE not in session.state:  # a reload could not find its file
        raise ConfigError(
            f"The agent {session.settings['active_agent']} is not in force. Use /agent use or /agent clear."
        )
    if (name := session.state[ROLE].name) != _recorded(session):
        await session.append(ACTIVE_ENTRY, {"version": 1, "name": name})
