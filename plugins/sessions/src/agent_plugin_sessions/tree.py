"""A conversation as a tree of turns, each a person's message and all that followed from it."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from agent_core import ConfigError, Entry, Message, Session, SessionInfo, branch_of, in_thread, new_id
from agent_core.kit.sql_store import title_of

from .catalog import Catalog
from .declarations import BOOKMARK_ENTRY


@dataclass(eq=False)
class Turn:
    number: int  # in the order of asking, so it never changes; 0 is the empty conversation
    prompt: str = ""
    end: str | None = None  # the id of its last message
    bookmarks: list[str] = field(default_factory=list)
    children: list[Turn] = field(default_factory=list)


class Tree:
    def __init__(self, entries: Sequence[Entry], head: str | None) -> None:
        self.entries, self.turns = entries, [Turn(0, "(start)")]
        self._bookmarks: dict[str, Turn] = {}
        turn_of: dict[str | None, Turn] = {}
        for entry in entries:
            turn = turn_of.get(entry.parent, self.turns[0])
            if entry.kind == "message" and entry.data.role == "user" and not entry.data.origin:
                turn.children.append(turn := Turn(len(self.turns), entry.data.text))
                self.turns.append(turn)
            if entry.kind == "message" and turn.number:
                turn.end = entry.id
            elif entry.kind == BOOKMARK_ENTRY:
                self._bookmarks[entry.data["name"]] = turn
            turn_of[entry.id] = turn
        for name, turn in self._bookmarks.items():
            turn.bookmarks.append(name)
        self.current = turn_of.get(head, self.turns[0])

    @classmethod
    async def of(cls, session: Session) -> Tree:
        return cls(await session.log.tree(), session.log.head)

    def find(self, name: str) -> Turn:
        """By number or bookmark."""
        if turn := self._bookmarks.get(name) or next((each for each in self.turns if str(each.number) == name), None):
            return turn
        raise ConfigError(f"This conversation has no turn or bookmark {name!r}. /tree shows them.")

    def lines(self) -> Iterator[tuple[Turn, str]]:
        """Depth first. Only a fork in the road indents, so a long conversation stays readable."""
        stack = [(self.turns[0], "", "")]
        while stack:
            turn, lead, indent = stack.pop()
            marks = "".join(f" [{name}]" for name in turn.bookmarks) + " <- you are here" * (turn is self.current)
            yield turn, f"{lead}{turn.number}. {title_of(turn.prompt)}{marks}"
            for child in reversed(turn.children):
                if len(turn.children) == 1:
                    stack.append((child, indent, indent))
                elif child is turn.children[-1]:
                    stack.append((child, indent + "└ ", indent + "  "))
                else:
                    stack.append((child, indent + "├ ", indent + "│ "))


async def fork(session: Session, entry_id: str | None = None) -> str:
    """Copy a branch of a conversation to a new one in the same store. The session itself is unchanged.

    Calls that have no result yet stay with the original, so that none can run in both.

    Args:
        session: The open session to copy from.
        entry_id: The last entry to copy; by default the end of the current branch.

    Returns:
        The new conversation's id.

    Raises:
        ConfigError: The branch has no message, or there is no such entry.
    """
    head = entry_id or session.log.head
    entries = branch_of(await session.log.tree(), head) if head else []
    if not any(entry.kind == "message" for entry in entries):
        raise ConfigError("There is nothing to fork yet. Send a message first.")
    _leave_open_calls(entries)
    info = SessionInfo(new_id(), session.user, str(session.project))
    if catalog := Catalog.find_for(session):
        original = await in_thread(catalog.get, session.id)
        title = f"Fork: {original.title.removeprefix('Fork: ')}" if original else ""
        await in_thread(catalog.add, info.id, info.project, entries, title)
    else:
        for entry in entries:
            await session.log.store.append(info, entry)
    return info.id


def _leave_open_calls(entries: list[Entry]) -> None:
    open_calls: dict[str, str] = {}
    for message in (entry.data for entry in entries if entry.kind == "message"):
        if message.role == "assistant":
            open_calls = {call.id: call.name for call in message.calls}
        open_calls.pop(message.call_id, None)
    for call_id, name in open_calls.items():
        text = "This call stayed in the conversation that this one was forked from, and may have run there."
        result = Message("tool", text, call_id=call_id, tool=name, is_error=True, outcome="interrupted")
        entries.append(Entry(new_id(), entries[-1].id, "message", result, time.time()))
