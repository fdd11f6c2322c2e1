"""Tools for what a summary stands for."""

from __future__ import annotations

from agent_core import Entry, Session, ToolError, in_thread, tool

from .meter import Meter
from .transcript import body, decode, encode, speaker

_HITS = 6
_PASSAGE = 2_000  # bytes; a long message is searched in passages, so that a hit says where to read
_OVERLAP = 200
_LONGEST_PAGE = 16_000


async def _messages(session: Session) -> list[Entry]:
    return [entry for entry in await session.log.branch() if entry.kind == "message"]


def _is_lookup(entry: Entry) -> bool:
    """Earlier searches repeat the words of what they looked for, and would crowd it out."""
    names = [entry.data.tool, *(call.name for call in entry.data.calls)]
    return any(name in (history_search.name, history_read.name) for name in names)


@tool(read_only=True)
async def history_search(session: Session, query: str) -> str:
    """Search the earlier messages of this conversation that the summary replaced.

    Args:
        query: Words that the message holds.
    """
    in_sight = {entry.id for entry in session.entries("message")}
    entries = [entry for entry in await _messages(session) if entry.id not in in_sight and not _is_lookup(entry)]
    return await in_thread(_search, entries, query) or "No earlier message matches. Try other words."


def _search(entries: list[Entry], query: str) -> str:
    from agent_core.kit.search import excerpt, rank

    places, passages = [], []
    for number, entry in enumerate(entries, 1):
        data = encode(body(entry.data))
        for offset in range(0, max(len(data) - _OVERLAP, 1), _PASSAGE):
            places.append(f"id={entry.id} offset={offset} ({speaker(entry.data)}, message {number} of {len(entries)})")
            passages.append(decode(data[offset : offset + _PASSAGE + _OVERLAP]))
    return "\n\n".join(f"{places[hit]}\n{excerpt(passages[hit], query, 300)}" for hit in rank(query, passages, _HITS))


@tool(read_only=True)
async def history_read(session: Session, id: str = "", offset: int = 0) -> str:
    """Reread this conversation from an earlier message onward.

    Args:
        id: A message's id from history_search; empty for the very beginning.
        offset: Where in that message to begin.
    """
    entries = await _messages(session)
    start = next((position for position, entry in enumerate(entries) if id in ("", entry.id)), None)
    if start is None:
        raise ToolError(f"No message has the id {id!r}. history_search gives ids.")
    space = min(await Meter.of(session).window(session.model) // 2, _LONGEST_PAGE)
    parts, offset = [], max(offset, 0)
    for entry in entries[start:]:
        header, data = f"[{speaker(entry.data)}, id={entry.id}]", encode(body(entry.data))[offset:]
        if space > 0:
            parts.append(f"{header}\n{decode(data[:space])}")
        if len(data) > space:
            parts.append(f"[More: history_read id={entry.id} offset={offset + max(space, 0)}]")
            break
        space, offset = space - len(header) - len(data), 0
    return "\n\n".join(parts)


TOOLS = [history_search, history_read]
DEFERRED_TOOLS = [each.replace(deferred=True) for each in TOOLS]
