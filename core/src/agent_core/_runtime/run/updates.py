"""The messages that tell the model of a change to its prompt or tools. Stored conversations hold these very words."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping

from ..._base.messages import Message
from ..calls.deferred import list_names

ORIGIN = "update"
_ADDED = "More tools are now available through tool_search and tool_call: "
_REMOVED = "These tools are no longer available: "
_START = rf"(?:\A|\n\n)(?=Update to `.+`:\n|The instructions under `.+` no longer apply\.|{_ADDED}|{_REMOVED})"


def section(name: str, text: str) -> str:
    return f"Update to `{name}`:\n{text}" if text else f"The instructions under `{name}` no longer apply."


def added(tools: Iterable[str]) -> str:
    return _ADDED + list_names(tools)


def removed(tools: Iterable[str]) -> str:
    return _REMOVED + list_names(tools)


def corrections(history: Iterable[Message], sections: Mapping[str, str], tools: Collection[str]) -> list[str]:
    """What must be said so that the last word on each section and tool is true."""
    last_word: dict[str, str] = {}
    gone: set[str] = set()
    for message in history:
        for update in filter(None, re.split(_START, message.text)) if message.origin == ORIGIN else ():
            if update.startswith(_REMOVED):
                gone.update(update.removeprefix(_REMOVED).split(", "))
            elif update.startswith(_ADDED):
                gone.difference_update(update.removeprefix(_ADDED).split(", "))
            elif named := re.search("`(.+)`", update):
                last_word[named[1]] = update
    news = [now for name, said in last_word.items() if (now := section(name, sections.get(name, ""))) != said]
    back = [name for name in tools if name in gone]
    return [*news, added(back)] if back else news
