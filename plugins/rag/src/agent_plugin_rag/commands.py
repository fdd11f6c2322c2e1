"""The /rag command."""

from __future__ import annotations

from agent_core import ConfigError, Session

from . import RAG_ENABLED, RAG_PATH_SETTING
from .folders import chosen_path, remember
from .library import Library
from .store import Store

_MOST_PROBLEMS = 20


async def run(session: Session, args: str) -> None:
    match args.split(maxsplit=1):
        case ["on"]:
            _save(session, "rag_enabled", True)
            session.ui.print(f"RAG enabled. Documents: {chosen_path(session) or 'the working folder'}")
        case ["off"]:
            _save(session, "rag_enabled", False)
            session.ui.print("RAG disabled.")
        case ["path", path]:
            root = Library(session, path.strip("\"'")).root
            if "rag_path" in session.settings.stored("project"):
                _save(session, "rag_path", str(root))
            elif session.user == "local":
                remember(session, root)
            session.settings[RAG_PATH_SETTING] = str(root)
            hint = "" if session.settings[RAG_ENABLED] else "\nTurn it on with /rag on."
            session.ui.print(f"RAG path set to: {root}{hint}")
        case [] | ["status"] | ["path"]:
            await _status(session)
        case _:
            raise ConfigError("Usage: /rag on, /rag off, /rag path PATH or /rag status.")


def _save(session: Session, name: str, value: object) -> None:
    settings = session.settings
    if session.user == "local":  # the settings files are not a server's users' to change
        settings.save(name, value, "project" if name in settings.stored("project") else "user")
    settings[name] = value  # for this conversation it also outranks the environment


async def _status(session: Session) -> None:
    say, settings = session.ui.print, session.settings
    say(f"RAG is {'on' if settings['rag_enabled'] else 'off'}, with {settings['rag_snippets']} snippets.")
    library = Library(session)
    say(f"Documents: {library.root}")
    say(f"Search: keywords{f' and {library.embedder.name}' if library.embedder else ''}")
    if library.file.exists():
        say(await library.work(lambda store: describe_index(library, store)))
    else:
        say("Nothing is indexed yet. The first search does it.")


def describe_index(library: Library, store: Store) -> str:
    documents, passages = store.counts()
    problems = [f"Skipped {library.shown(path)}: {why}." for path, why in store.problems()]
    if len(problems) > _MOST_PROBLEMS:
        problems[_MOST_PROBLEMS:] = [f"Skipped {len(problems) - _MOST_PROBLEMS:,} more."]
    return "\n".join([f"Indexed: {documents:,} documents, {passages:,} passages.", *problems])
