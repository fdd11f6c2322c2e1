"""The slash commands."""

from __future__ import annotations

import re
from collections import Counter

from agent_core import (
    AgentError,
    ConfigError,
    Message,
    Session,
    command,
    core_settings,
    estimate_tokens,
    format_table,
)

from .compact import compact
from .declarations import AUTO_COMPRESS
from .meter import Meter, prefix_tokens, tool_tokens

_BAR = 16


@command(name="compact", hint="[FOCUS]", aliases=("compress",))
async def compact_command(session: Session, args: str) -> None:
    """Summarise the conversation so far, to free the context window (also /compress)."""
    if session.running:
        raise AgentError("A run is in progress. Stop it, or wait for it to end.")
    if not (session.messages and await compact(session, await session.next_request(), "manual", args)):
        session.ui.print("There is nothing to gain: a summary would be no shorter. The conversation is unchanged.")


@command(hint="[TOKENS|auto]")
async def contextlength(session: Session, args: str) -> None:
    """Show or set the model's context window."""
    meter, settings = Meter.of(session), session.settings
    if args:
        tokens = None if args.lower() == "auto" else _tokens(args)
        settings.save(core_settings.MODEL_CONTEXT_LENGTH, tokens)
        settings[core_settings.MODEL_CONTEXT_LENGTH] = tokens
        meter.forget()
    saved = " This is saved for every model; /contextlength auto undoes it." if args and tokens else ""
    session.ui.print(f"The context window is {await meter.window(session.model):,} tokens.{saved}")


def _tokens(text: str) -> int:
    if not (match := re.fullmatch(r"([1-9]\d{0,8})\s*([km]?)", re.sub("[,_]", "", text.lower()))):
        raise ConfigError("Usage: /contextlength TOKENS, such as 32768 or 200k, or auto for the model's own.")
    return int(match[1]) * {"": 1, "k": 1_000, "m": 1_000_000}[match[2]]


def _category(message: Message) -> str:
    if message.role == "user":
        return {"": "Your messages", "summary": "Summary"}.get(message.origin, "Plugin notes")
    return "Tool results" if message.role == "tool" else "Replies"


@command
async def context(session: Session, args: str) -> None:
    """Show what fills the context window."""
    meter, request = Meter.of(session), await session.next_request()
    tools = tool_tokens(request.tools)
    parts = Counter({"Instructions": prefix_tokens(request) - tools, "Tools": tools})
    for message in request.messages:
        parts[_category(message)] += estimate_tokens((message,))
    used, window = meter.used(request), await meter.window(request.model)
    scaled = {name: round(tokens * used / parts.total()) for name, tokens in parts.items() if tokens}
    rows = [
        (name, f"{tokens:,}", _bar(tokens / window))
        for name, tokens in (scaled | {"Free": max(window - used, 0)}).items()
    ]
    limit = await meter.limit(request)
    when = f"Compacts at {limit:,}." if session.settings[AUTO_COMPRESS] else "Automatic compaction is off."
    session.ui.print(f"About {used:,} of {window:,} tokens ({used / window:.0%}). {when}\n{format_table((), rows)}")


def _bar(share: float) -> str:
    filled = min(round(share * _BAR), _BAR)
    return f"{'█' * filled}{'░' * (_BAR - filled)} {share:.0%}"


COMMANDS = [compact_command, contextlength, context]
