"""Making a session run as a named agent."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress

from agent_core import ConfigError, Json, Model, Notice, Session, suggestion

from . import ACTIVE_ENTRY, ROLE
from .definitions import DEFAULT, Definition, find

# What agent files written for other programs call the models and tools.
_MODEL_ALIASES = ("inherit", "default", "main", "mini", "haiku", "sonnet", "opus", "fable")
_TOOLS = {
    **dict.fromkeys(("glob", "ls"), ("find",)),
    **dict.fromkeys(("multiedit", "notebookedit"), ("edit",)),
    **dict.fromkeys(("agent", "spawn_agent"), ("task",)),
    **dict.fromkeys(("todowrite", "create_todo", "update_todo", "get_todo_list"), ("todo",)),
    "execute_command": ("bash",),
    "bashoutput": ("bash_output",),
    "killshell": ("kill_bash",),
    "skill": ("skill_load",),
    "use_mcp_tool": ("mcp__*",),
}


def _rules(written: Iterable[str]) -> Iterator[str]:
    for rule in written:
        name, bracket, pattern = rule.partition("(")
        if name.startswith("mcp__") and name.count("__") == 1 and "*" not in name:
            name += "__*"  # a whole server
        if pattern.endswith(":*)"):
            pattern = pattern.removesuffix(":*)") + " *)"
        for ours in _TOOLS.get(name.lower(), (name,)):
            yield ours + bracket + pattern.removeprefix("domain:")


def narrow(session: Session, definition: Definition) -> Callable[[], None]:
    """Give the session the agent's prompt and at most its tools. Returns a function that lifts the limit."""
    session.state[ROLE] = definition
    try:
        return session.restrict(
            *_rules(definition.denied_tools),
            allow=None if definition.tools is None else list(_rules(definition.tools)),
            reason=f"the agent {definition.name} may not do this",
        )
    except ConfigError as error:
        raise ConfigError(f"The tools of {definition.path or definition.name} cannot be read: {error}") from None


def warn_of_unknown_tools(session: Session, definition: Definition) -> None:
    """A slip would silently leave a right in place, or take one away. Files for other programs have such names too."""
    known = [*map(str.lower, session.toolbox.known), "tool_search", "tool_call"]
    for rule in _rules((*definition.denied_tools, *(definition.tools or ()))):
        if "*" not in rule and "(" not in rule and "__" not in rule and rule.lower() not in known:
            hint = suggestion(rule.lower(), known)
            session.plugins.warn(f"The agent {definition.name} names {rule}, which is no tool here.{hint}")


def overrides(session: Session, definition: Definition) -> Json:
    """The settings that the agent changes."""
    alias = definition.model.lower()
    model = session.settings["agent_models"].get(alias) or ("" if alias in _MODEL_ALIASES else definition.model)
    values = {"model": model or None, "temp": definition.temperature, "max_tokens": definition.max_tokens}
    return {name: value for name, value in values.items() if value is not None}


@contextmanager
def active(session: Session) -> Iterator[None]:
    """Run as the agent that the settings name, or else the one that this conversation last ran as."""
    settings = session.settings
    try:
        definition = find(session, settings["active_agent"] or _recorded(session))
    except ConfigError as error:
        if settings["active_agent"]:
            raise
        session.emit(Notice(f"This conversation goes on as the default agent. {error}"))
        definition = DEFAULT
    changes = overrides(session, definition)
    if settings.source("active_agent") != "session":  # `--agent x -m y` means y
        changes = {name: value for name, value in changes.items() if settings.source(name) != "argument"}
    before = {name: settings[name] if settings.source(name) == "session" else None for name in changes}
    model = _model_object(session) if "model" in changes else None
    lift = narrow(session, definition)
    for name, value in changes.items():
        settings[name] = value
    if "model" in changes:
        session.model = changes["model"]
    try:
        yield
    finally:
        lift()
        for name, value in before.items():
            settings[name] = value
        if model:
            session.model = model


def _model_object(session: Session) -> Model | None:
    """The session's model, if it was given as an object and so has no setting to come back from."""
    model = None
    with suppress(ConfigError):
        model = session.model
        if model is session.resolve_model(session.settings["model"]):
            return None
    return model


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
