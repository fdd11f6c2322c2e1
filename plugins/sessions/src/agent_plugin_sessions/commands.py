"""The slash commands."""

from __future__ import annotations

from pathlib import Path

from agent_core import AgentError, ConfigError, Session, command, in_thread, suggestion
from agent_core.kit.sql_store import title_of

from .catalog import PAGE, Catalog, Conversation, describe_hits, listing
from .declarations import BOOKMARK_ENTRY, NO_SESSION, TITLE_ENTRY
from .exchange import Export, import_file
from .model import restore_model
from .resuming import choices, id_of, relink
from .tree import Tree, fork


def _require_idle(session: Session) -> None:
    if session.running:
        raise AgentError("A run is in progress. Stop it, or wait for it to end.")


async def _stored(session: Session) -> Conversation:
    if not (stored := await in_thread(Catalog.of(session).get, session.id)):
        raise ConfigError("This conversation is still empty. Send a message first.")
    return stored


async def _title(session: Session) -> str:
    catalog = Catalog.find_for(session)
    return stored.title if catalog and (stored := await in_thread(catalog.get, session.id)) else ""


def _path(session: Session, text: str) -> Path:
    return session.resolve(text.strip("\"'"))


async def _show(session: Session, args: str) -> None:
    saved = "not saved" if session.settings[NO_SESSION] else f"resume it with: agent -r {session.id}"
    session.ui.print(
        f"{await _title(session) or 'Conversation'} ({len(session.messages)} messages in context); {saved}"
    )


async def _new(session: Session, title: str) -> None:
    _require_idle(session)
    catalog = Catalog.of(session) if title else None
    await session.switch()
    if catalog:
        await session.append(TITLE_ENTRY, title)  # a conversation is stored with its first entry
        await in_thread(catalog.rename, session.id, title)
    session.ui.print(f"Started the conversation {session.id}.")


async def _list(session: Session, args: str) -> None:
    everywhere = args.lstrip("-") == "all"
    if found := await in_thread(Catalog.of(session).recent, None if everywhere else session.project):
        session.ui.table(*listing(found, projects=everywhere))
    else:
        session.ui.print("No conversations are saved for this project. `/session list all` shows every project's.")
    if len(found) == PAGE:
        session.ui.print("For older ones, use /session search or `agent sessions list --limit N`.", "dim")


async def _restore(session: Session, name: str) -> None:
    _require_idle(session)
    if session_id := await (id_of(session, name) if name else _pick(session)):
        await session.switch(session_id)
        restore_model(session)
        session.ui.print(
            f"Resumed {await _title(session) or session_id} ({len(session.messages)} messages in context)."
        )


async def _pick(session: Session) -> str | None:
    labels = await choices(Catalog.of(session), session.project)
    labels.pop(session.id, None)
    if not labels:
        session.ui.print("There is no other conversation to resume.")
        return None
    if not session.ui.interactive:
        raise ConfigError("Say which conversation: /resume ID. /session list shows them.")
    return await session.ui.select("Resume which conversation?", labels)


async def _remove(session: Session, name: str) -> None:
    catalog = Catalog.of(session)
    doomed = await in_thread(catalog.find, name)
    if session.ui.interactive and not await session.ui.confirm(f"Delete {doomed.title or doomed.id!r} for good?"):
        return
    if doomed.id == session.id:
        await _new(session, "")
    await in_thread(catalog.remove, doomed.id)
    session.ui.print(f"Deleted {doomed.id}.")


async def _rename(session: Session, title: str) -> None:
    await in_thread(Catalog.of(session).rename, (await _stored(session)).id, title)
    session.ui.print(f"This conversation is now called {title_of(title)}.")


async def _search(session: Session, query: str) -> None:
    session.ui.print(describe_hits(await in_thread(Catalog.of(session).search, query)))


async def _relink(session: Session, args: str) -> None:
    session.ui.print(await relink(session, Catalog.of(session), await _stored(session)))


async def _import(session: Session, path: str) -> None:
    _require_idle(session)
    session_id, warning = await in_thread(import_file, Catalog.of(session), _path(session, path), session.project)
    if warning:
        session.ui.print(warning, "warning")
    await _restore(session, session_id)


# Each with its argument; one in brackets may be left out.
_ACTIONS = {
    "show": (_show, ""),
    "new": (_new, "[TITLE]"),
    "list": (_list, "[all]"),
    "restore": (_restore, "[ID]"),
    "rm": (_remove, "ID"),
    "rename": (_rename, "TITLE"),
    "search": (_search, "WORDS"),
    "relink": (_relink, ""),
    "import": (_import, "FILE"),
}


def _ids(session: Session, typed: str) -> list[str]:
    catalog = Catalog.find_for(session)
    return [each.id for each in catalog.recent(session.project)] if catalog else []


def _complete_session(session: Session, typed: str) -> list[str]:
    action, space, _ = typed.partition(" ")
    return [f"{action} {id}" for id in _ids(session, "")] if space and action in ("restore", "rm") else list(_ACTIONS)


@command(name="session", hint="|".join(_ACTIONS), complete=_complete_session, aliases=("sessions",))
async def session_command(session: Session, args: str) -> None:
    """Start, list, restore, search and delete conversations."""
    action, _, rest = args.partition(" ")
    action, rest = action.lower() or "show", rest.strip()
    if action not in _ACTIONS:
        raise ConfigError(f"/session has no action {action}.{suggestion(action, _ACTIONS)} Use {', '.join(_ACTIONS)}.")
    function, argument = _ACTIONS[action]
    if argument[:1].isalpha() and not rest:
        raise ConfigError(f"Usage: /session {action} {argument}")
    await function(session, rest)


@command(hint="[ID]", complete=_ids)
async def resume(session: Session, args: str) -> None:
    """Go on with an earlier conversation."""
    await _restore(session, args)


@command(name="fork", hint="[TURN]", aliases=("clone",))
async def fork_command(session: Session, args: str) -> None:
    """Go on in a copy of this conversation, whole or up to a turn of /tree."""
    _require_idle(session)
    end = (await Tree.of(session)).find(args).end if args else None
    if args and not end:
        raise ConfigError("There is nothing to fork before the first turn. Use /session new.")
    await session.switch(await fork(session, end))
    session.ui.print(f"Now in the fork {session.id}. The original is unchanged.")


@command(name="tree", hint="[TURN | mark NAME | search WORDS]", complete=lambda session, typed: ["mark", "search"])
async def tree_command(session: Session, args: str) -> None:
    """Show this conversation's branches, and go on from any turn."""
    action, _, rest = args.partition(" ")
    if action == "mark":
        if not (name := title_of(rest)) or name.isdigit():
            raise ConfigError("Usage: /tree mark NAME, with a name that is not a number.")
        await session.append(BOOKMARK_ENTRY, {"name": name})
        session.ui.print(f"Marked. Come back with /tree {name}")
        return
    tree = await Tree.of(session)
    if chosen := await _choose_turn(session, tree, rest) if action in ("", "search") else args:
        _require_idle(session)
        turn = tree.find(chosen)
        if turn is not tree.current:
            await session.move_to(turn.end)
        session.ui.print(
            f"Going on after {turn.number}. {title_of(turn.prompt)}\nNo file was changed, no turn deleted."
        )


async def _choose_turn(session: Session, tree: Tree, query: str) -> str | None:
    words = query.casefold().split()
    lines = {str(turn.number): line for turn, line in tree.lines() if all(w in turn.prompt.casefold() for w in words)}
    if lines and session.ui.interactive:
        chosen = await session.ui.select("Go on after which turn?", {"stay": "Stay here", **lines})
        return None if chosen == "stay" else chosen
    session.ui.print("\n".join(lines.values()) or "No turn has these words.")
    return None


@command(hint="[FILE.html|.md|.jsonl]")
async def export(session: Session, args: str) -> None:
    """Write this conversation to a file."""
    if not session.messages:
        raise ConfigError("There is nothing to export yet. Send a message first, or choose a conversation with -c.")
    default = f"conversation-{session.id}.{args or 'html'}"
    path = _path(session, default if args in ("", "md", "html", "jsonl") else args)
    if path.exists() and not await session.ui.confirm(f"Replace {path}?"):
        raise ConfigError(f"{path} exists and was left as it is. Give another name.")
    Export(session.id, await _title(session), await session.log.tree(), session.mask, session.log.head).write(path)
    session.ui.print(f"Exported to {path}")


COMMANDS = [session_command, resume, fork_command, tree_command, export]
