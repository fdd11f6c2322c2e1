"""Reading the `hooks` setting, and deciding which hooks an event concerns."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from agent_core import ConfigError, Session, suggestion

from . import HOOKS
from .dialects import CLAUDE_TOOLS, is_for_claude, source_text

# Each event, with the words that a matcher may choose among. Tool events match tool names instead.
EVENTS: dict[str, tuple[str, ...]] = {
    "PreToolUse": (),
    "PostToolUse": (),
    "UserPromptSubmit": (),
    "Stop": (),
    "SubagentStop": (),
    "SessionStart": ("startup", "resume", "clear", "compact"),
    "SessionEnd": (),
    "PreCompact": ("manual", "auto"),
    "Notification": ("permission_prompt", "permission_denied", "idle_prompt"),
}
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

    def matches(self, subject: str) -> bool:
        if self.event.endswith("ToolUse"):
            return any(_match(self.matcher, name) for name in (subject, *CLAUDE_TOOLS.get(subject, ())))
        chooses = any(_match(self.matcher, word) for word in EVENTS[self.event])
        return not chooses or _match(self.matcher, subject)


def _match(matcher: str, name: str) -> bool:
    if matcher in ("", "*"):
        return True
    if re.fullmatch(r"[\w\s|,-]+", matcher):
        return name.lower() in re.split(r"[\s|,]+", matcher.lower())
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
                session.warn(f"There is no event {written}, so its hooks ({where}) never run.{hint}")
                continue
            try:
                hooks += _read(session, event, groups, source)
            except ValueError as error:
                raise ConfigError(f"The {event} hooks ({where}) cannot be used: {error}.") from None
    return hooks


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
        for entry in _objects(group.get("hooks", [group])):
            if (kind := entry.get("type", "command")) != "command":
                session.warn(f"A {event} hook of the type {kind} is skipped: only commands are supported.")
                continue
            command, timeout = entry.get("command"), entry.get("timeout") or DEFAULT_TIMEOUT
            if not isinstance(command, str) or not command.strip():
                raise ValueError(f"one has no command; write them as {_SHAPE}")
            if type(timeout) not in (int, float) or not timeout > 0:
                raise ValueError(f"the timeout must be a number of seconds, not {timeout!r}")
            if (dialect := entry.get("dialect")) not in (None, "claude", "pigo"):
                raise ValueError(f"the dialect must be claude or pigo, not {dialect!r}")
            text = source_text(command, session.project)
            claude = dialect == "claude" if dialect else is_for_claude(matcher, text)
            yield Hook(event, matcher.strip(), command, timeout, source, claude, "transcript_path" in text)
