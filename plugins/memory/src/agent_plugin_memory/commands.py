"""The /memory command."""

from __future__ import annotations

from agent_core import ConfigError, Session

from .store import Memories, Memory

_USAGE = "Usage: /memory [list | search WORDS | add [--user] TEXT | edit ID TEXT | delete ID | clear]"


async def run(session: Session, args: str) -> None:
    memories, say = Memories(session), session.ui.print
    match args.split():
        case [] | ["list"]:
            _show(session, memories.search(), "Nothing is remembered yet. Add a fact with /memory add TEXT.")
        case ["search", *words] if words:
            _show(session, memories.search(" ".join(words), limit=50), "No memory matches.")
        case ["add", "--user", *words]:
            say(f"Remembered {memories.add(' '.join(words), 'user')}")
        case ["add", *words]:
            say(f"Remembered {memories.add(' '.join(words), 'project')}")
        case ["edit" | "update", number, *words] if number.isdecimal():
            say(f"Updated. It was: {memories.update(int(number), ' '.join(words)).text}")
        case ["delete" | "forget", number] if number.isdecimal():
            say(f"Forgot {memories.delete(int(number))}")
        case ["clear"] | ["clear", "--yes"] as words:
            found = memories.search(scope="project")
            if "--yes" in words or await session.ui.confirm(f"Forget the {len(found)} memories of this project?"):
                say("\n".join(f"Forgot {memories.delete(memory.id)}" for memory in found) or "There were none.")
            else:
                say("Nothing was forgotten. To skip the question, use /memory clear --yes.")
        case _:
            raise ConfigError(_USAGE)


def _show(session: Session, found: list[Memory], otherwise: str) -> None:
    if found:
        session.ui.table(["id", "scope", "type", "memory"], found)
    else:
        session.ui.print(otherwise)
