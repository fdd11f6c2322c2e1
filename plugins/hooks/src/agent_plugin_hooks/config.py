"""Reading the `hooks` setting, and deciding which hooks an event concerns."""

from __future__ import annotations

import difflib
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from agent_core import ConfigError, Effect, Session, suggestion

from . import HOOKS
from .dialects import CLAUDE_TOOLS, is_for_claude, source_text

# Each event, with the words that a matcher may choose among. Tool events match tool names instead.
EVENTS: dict[str, tuple[str, ...]] = {
    "PreToolUse": (),
    "PostToolUse": (),
    "PostToolUseFailure": (),
    "UserPromptSubmit": (),
    "Stop": (),
    "SubagentStart": (),
    "SubagentStop": (),
    "SessionStart": ("startup", "resume", "clear", "compact"),
    "SessionEnd": (),
    "PreCompact": ("manual", "auto"),
    "Notification": ("permission_prompt", "permission_denied", "idle_prompt"),
}
_OPTIONS = ("type", "command", "args", "timeout", "if", "async", "once", "shell", "on_error", "dialect", "matcher")
_ONLY_FOR_SHOW = ("statusMessage", "description", "name")
_LIST_OF_NAMES = r"[\w\s|,-]+"
DEFAULT_TIMEOUT = 60.0
_SHAPE = '[{"matcher": "bash", "hooks": [{"type": "command", "command": "./guard.sh"}]}]'


class Hook(NamedTuple):
    event: str
    matcher: str
    command: str
    timeout: float
    source: str
    claude: bool  # it expects Claude Code's tool names
    wants_transcript: bool
    args: tuple[str, ...] | None  # with these, no shell reads the command
    condition: str  # a permission rule that the call must match
    in_background: bool
    once: bool
    asks_on_error: bool
    variables: tuple[tuple[str, str], ...] = ()
    borrowed: bool = False  # it is in another program's file, and may be about tools that only that has

    @property
    def is_about_tools(self) -> bool:
        return "ToolUse" in self.event

    @property
    def shown(self) -> str:
        return self.command if self.args is None else shlex.join([self.command, *self.args])

    @property
    def tool_names(self) -> list[str] | None:
        """Those that its matcher lists, or None if that is a regular expression."""
        if self.matcher in ("", "*") or not self.is_about_tools:
            return []
        return re.findall(r"[\w-]+", self.matcher) if re.fullmatch(_LIST_OF_NAMES, self.matcher) else None

    def matches(self, subject: str) -> bool:
        if self.is_about_tools:
            return any(_match(self.matcher, name) for name in (subject, *CLAUDE_TOOLS.get(subject, ())))
        if self.event == "SubagentStart" or (self.event == "SubagentStop" and self.borrowed):
            return any(_match(self.matcher, name) for name in (subject, subject.rpartition(":")[2]))
        chooses = any(_match(self.matcher, word) for word in EVENTS[self.event])
        return not chooses or _match(self.matcher, subject)


def _match(matcher: str, name: str) -> bool:
    if matcher in ("", "*"):
        return True
    if re.fullmatch(_LIST_OF_NAMES, matcher):
        listed = re.split(r"[\s|,]+", matcher.lower())
        return name.lower() in listed or name.lower().rpartition("__")[0] in filter(None, listed)
    return bool(re.search(matcher, name, re.IGNORECASE))


def parse(session: Session, declared: Iterable[tuple[str, Any]]) -> list[Hook]:
    """A mistake stops the session, since a guard that is skipped protects nothing."""
    hooks: list[Hook] = []
    names = {name.lower(): name for name in EVENTS}
    for source, value in declared:
        where = session.settings.files.get(source, source)
        for written, groups in session.settings.setting(HOOKS).parse(value, source).items():
            if not (event := names.get(written.lower().replace("_", ""))):
                hint = suggestion(written, EVENTS)
                if difflib.get_close_matches(written.lower(), ["pretooluse"], cutoff=0.85):
                    raise ConfigError(f"There is no hook event {written} ({where}). Did you mean PreToolUse?")
                session.warn(f"There is no event {written}, so its hooks ({where}) never run.{hint}")
                continue
            try:
                hooks += _read(session, event, groups, source)
            except ValueError as error:
                raise ConfigError(f"The {event} hooks ({where}) cannot be used: {error}.") from None
    return hooks


def parse_others(
    session: Session, declared: Iterable[tuple[str, Any, Mapping[str, str]]], own: list[Hook]
) -> list[Hook]:
    """What another program's file gets wrong, or has beyond ours, is reported and stops nothing."""
    hooks: list[Hook] = []
    for source, value, variables in declared:
        if unknown := [event for event in value if event not in EVENTS and value[event]]:
            session.warn(f"The {', '.join(unknown)} hooks of {source} never run: there is no such event here.")
        for event in (event for event in value if event in EVENTS):
            for group in _one_by_one(value[event]):
                try:
                    read = list(_read(session, event, [group], source))
                except (ValueError, ConfigError) as error:
                    session.warn(f"A {event} hook of {source} never runs: {str(error).rstrip('.')}.")
                    continue
                hooks += (_borrowed(session, hook, variables) for hook in read)
    unique = {_identity(hook): hook for hook in hooks}
    return [hook for identity, hook in unique.items() if identity not in map(_identity, own)]


def _one_by_one(groups: Any) -> Iterator[Any]:
    for group in groups if isinstance(groups, list) else [groups]:
        if isinstance(group, dict) and isinstance(group.get("hooks"), list):
            yield from (group | {"hooks": [entry]} for entry in group["hooks"])
        else:
            yield group


def _borrowed(session: Session, hook: Hook, variables: Mapping[str, str]) -> Hook:
    text = source_text(with_variables(hook.shown, variables), session.project)
    return hook._replace(
        claude=True, borrowed=True, variables=tuple(variables.items()), wants_transcript="transcript_path" in text
    )


def _identity(hook: Hook) -> tuple[object, ...]:
    return hook.event, hook.matcher, hook.shown, hook.condition, hook.variables


def with_variables(text: str, variables: Mapping[str, str]) -> str:
    return re.sub(r"\$\{(\w+)\}|\$(\w+)", lambda match: variables.get(match[1] or match[2], match[0]), text)


def _objects(value: Any) -> list[dict[str, Any]]:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise ValueError(f"write them as {_SHAPE}")
    return value


def _read(session: Session, event: str, groups: Any, source: str) -> Iterator[Hook]:
    for group in _objects(groups):
        matcher = group.get("matcher") or ""
        try:
            _match(matcher, "")
        except (re.error, TypeError) as error:
            raise ValueError(f"the matcher {matcher!r} is not a regular expression ({error})") from None
        if re.fullmatch(r"\w+\([^|?]*[ *][^|]*\)", matcher) and "ToolUse" in event:
            raise ValueError(f'a matcher sees only a tool\'s name. Write "if": "{matcher}" beside the command')
        if "hooks" in group:
            _warn_of_unknown(session, event, group, ("matcher", "hooks"))
        for entry in _objects(group.get("hooks", [group])):
            if (kind := entry.get("type", "command")) != "command":
                session.warn(f"A {event} hook of the type {kind} is skipped: only commands are supported.")
                continue
            _warn_of_unknown(session, event, entry, _OPTIONS)
            yield _hook(session, event, matcher.strip(), entry, source)


def _warn_of_unknown(session: Session, event: str, entry: dict[str, Any], known: tuple[str, ...]) -> None:
    for key in sorted(entry.keys() - {*known, *_ONLY_FOR_SHOW}):
        session.warn(f"The option {key} of a {event} hook is not supported, and is ignored.{suggestion(key, known)}")


def _hook(session: Session, event: str, matcher: str, entry: dict[str, Any], source: str) -> Hook:
    def choice(key: str, *words: str) -> str | None:
        if (word := entry.get(key)) not in (None, *words):
            raise ValueError(f"the {key} must be {' or '.join(words)}, not {word!r}")
        return word

    command, args, timeout = entry.get("command"), entry.get("args"), entry.get("timeout") or DEFAULT_TIMEOUT
    if not isinstance(command, str) or not command.strip():
        raise ValueError(f"one has no command; write them as {_SHAPE}")
    if args is not None and not (isinstance(args, list) and all(isinstance(each, str) for each in args)):
        raise ValueError(f"args must be a list of strings, not {args!r}")
    if type(timeout) not in (int, float) or not timeout > 0:
        raise ValueError(f"the timeout must be a number of seconds, not {timeout!r}")
    if entry.get("shell") not in (None, "bash", "sh") and args is None:
        session.warn(f"A {event} hook asks for the shell {entry['shell']}, but runs through bash. Use args instead.")
    if condition := str(entry.get("if") or ""):
        session.rights.matches(condition, Effect("call"))  # raises if it is no rule
        if "ToolUse" not in event:
            session.warn(f'A {event} hook has an "if", which only a tool call can meet, so it never runs.')
    in_background = bool(entry.get("async") or entry.get("asyncRewake"))
    if in_background and event == "PreToolUse":
        session.warn("A PreToolUse hook is async, so it cannot block a call.")
    text = source_text(shlex.join([command, *args]) if args is not None else command, session.project)
    dialect = choice("dialect", "claude", "pigo")
    return Hook(
        event,
        matcher,
        command,
        timeout,
        source,
        claude=dialect == "claude" if dialect else is_for_claude(matcher or condition, text),
        wants_transcript="transcript_path" in text,
        args=None if args is None else tuple(args),
        condition=condition,
        in_background=in_background,
        once=bool(entry.get("once")),
        asks_on_error=choice("on_error", "ask", "continue") != "continue"
        and event == "PreToolUse"
        and not in_background,
    )


async def check_matchers(session: Session, hooks: list[Hook]) -> None:
    """A guard whose matcher names no tool would never run."""
    hooks = [hook for hook in hooks if not hook.borrowed]
    theirs = {name.lower() for names in CLAUDE_TOOLS.values() for name in names}
    names = {name for hook in hooks for name in hook.tool_names or ()}
    names |= {match[1] for hook in hooks if (match := re.match(r"([\w-]+)(\(|$)", hook.condition))}
    await session.toolbox.check_names((name for name in names if name.lower() not in theirs), "in a hook")
    if patterns := [hook for hook in hooks if hook.tool_names is None and "__" not in hook.matcher]:
        await session.toolbox.refresh()
        for hook in patterns:
            if not any(map(hook.matches, [*session.toolbox.known, *CLAUDE_TOOLS])):
                session.warn(f"The matcher {hook.matcher} of a {hook.event} hook matches no loaded tool.")
