"""What a template brings along: the output of its commands, its files, and the rules for its run."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from agent_core import (
    AgentError,
    ConfigError,
    Effect,
    Notice,
    RunResult,
    Session,
    Suspend,
    core_settings,
    in_thread,
    mentioned_files,
    user_message,
)

from .expansion import Arguments

_COMMAND = re.compile(r"(?<![^\s(\[])!`([^`\n]+)`|^```![ \t]*\n(.*?)\n```[ \t]*$", re.MULTILINE | re.DOTALL)
_MENTION = re.compile(r"""(?<![^\s(\[])@(?:"[^"\n]+"|(?:\\ |\S)+)""")


class Terms(NamedTuple):
    granted: list[str]
    denied: list[str]


@contextmanager
def under(session: Session, terms: Terms) -> Iterator[None]:
    settings, key = session.settings, core_settings.ALLOW_PERMISSIONS
    with ExitStack() as stack:
        if terms.denied:
            stack.callback(session.restrict(*terms.denied, reason="the command that was typed rules it out"))
        if granted := [rule for rule in terms.granted if _is_rule(session, rule)]:
            stack.callback(settings.__setitem__, key, settings[key] if settings.origin(key).kind == "session" else None)
            settings[key] = [*settings[key], *granted]
        yield


def _is_rule(session: Session, text: str) -> bool:
    try:
        session.rights.matches(text, Effect("call"))
    except ConfigError:
        return False
    return True


async def run_under(session: Session, terms: Terms, proceed: Callable[[], Awaitable[RunResult]]) -> RunResult:
    with under(session, terms):
        return await proceed()


async def compose(session: Session, body: str, arguments: Arguments, line: str) -> str:
    """Commands are found before arguments go in, and mentions before output does, so neither can bring more."""
    pieces, prose, position = [], [], 0
    for match in _COMMAND.finditer(body):
        prose.append(arguments.fill(body[position : match.start()]))
        pieces += [prose[-1], await _output(session, arguments.fill(match[1] or match[2]))]
        position = match.end()
    prose.append(arguments.fill(body[position:]))
    text = arguments.finish("".join([*pieces, prose[-1]]))
    typed = _MENTION.findall(line)  # the session attaches these itself
    mentions = [each for each in dict.fromkeys(_MENTION.findall(" ".join(prose))) if each not in typed]
    return "".join([text, *[await _quoted(session, mention) for mention in mentions]])


async def _output(session: Session, command: str) -> str:
    try:
        result = await session.call_tool("bash", {"command": command})
    except Suspend:
        raise AgentError(f"A template's `{command}` cannot wait for approval; grant it first.") from None
    if result.outcome in ("ok", "failed"):
        return result.text.strip()
    return f"[`{command}` was not run: {result.text}]"


async def _quoted(session: Session, mention: str) -> str:
    try:
        if not (files := await mentioned_files(session, mention)):
            return ""
        message = await in_thread(user_message, session, "", files)
    except AgentError as error:
        session.emit(Notice(f"{mention} is not attached: {error}"))
        return f"\n\n[{mention} is not attached: {error}]"
    return f"\n\n[{mention} is not text; use the read tool for it.]" if message.attachments else message.text
