"""Where lists are kept: a file or shared row for each user, project and agent, and a sub-agent's in its own log."""

from __future__ import annotations

import json
from pathlib import Path
from urllib.parse import quote

from agent_core import Json, Session, StoreError, ToolError, check_version, in_thread
from agent_core.kit.sql import SharedDatabase

from .declarations import TODO_ENTRY

FORMAT_VERSION = 2
STATUSES = ("pending", "in_progress", "completed", "cancelled")
OPEN = STATUSES[:2]
MOST_ITEMS = 500
_MARKS = {"pending": " ", "in_progress": ">", "completed": "x", "cancelled": "-"}
_EMPTY: Json = {"next_id": 1, "todos": []}
_SHARED_MIGRATIONS = [
    'CREATE TABLE todos ("user" TEXT, project TEXT, agent TEXT, record TEXT, PRIMARY KEY ("user", project, agent))'
]


async def load(session: Session) -> list[Json]:
    db = _shared(session)
    items: list[Json] = (await in_thread(_read_row, db, session) if db else _stored(session))["todos"]
    return items


async def save(session: Session, given: list[Json], by_person: bool = False) -> list[Json]:
    if db := _shared(session):
        record = await in_thread(_replace_row, db, session, given, by_person)
    else:
        record = _replaced(session, _stored(session), given, by_person)
        if session.parent:
            await session.append(TODO_ENTRY, record)
        else:
            from agent_core.kit.files import atomic_write

            atomic_write(_file(session, session.name), json.dumps(record, indent=1), private=True)
    items: list[Json] = record["todos"]
    return items


def _replaced(session: Session, stored: Json, given: list[Json], by_person: bool) -> Json:
    """The new record. An item keeps its id if it gives it or its text is unchanged, and ids are never reused.

    The model can finish or cancel an item that a person added, but neither drop nor reword it while it is open.
    """
    free, next_id, items = {item["id"]: item["content"] for item in stored["todos"]}, stored["next_id"], []
    persons = set(stored.get("persons", () if session.parent else free))  # an older list does not say whose they are
    guarded = [item for item in stored["todos"] if item["id"] in persons and item["status"] in OPEN and not by_person]
    rewordable = free.keys() - {item["id"] for item in guarded}
    for item in given:
        content = " ".join(item["content"].split())
        claimed = (old for old in free if str(old) == str(item.get("id")) and old in rewordable)
        item_id = next(claimed, None) or next((old for old, text in free.items() if text == content), None)
        if free.pop(item_id, None) is None:
            item_id, next_id = next_id, next_id + 1
            if by_person:
                persons.add(item_id)
        items.append({"id": item_id, "content": content, "status": _status(item.get("status") or "pending")})
    items += [item for item in guarded if item["id"] in free]
    if len(items) > MOST_ITEMS:
        raise ToolError(f"A todo list holds at most {MOST_ITEMS} items. Group the small ones.")
    persons &= {item["id"] for item in items}
    return {"version": FORMAT_VERSION, "next_id": next_id, "todos": items, "persons": sorted(persons)}


def describe(items: list[Json]) -> str:
    lines = [f"[{_MARKS[item['status']]}] {item['id']}. {item['content']}" for item in items]
    return "\n".join(lines) or "The todo list is empty."


def _status(written: str) -> str:
    status = written.strip().lower().replace("-", "_").replace(" ", "_")
    if (status := {"done": "completed", "canceled": "cancelled"}.get(status, status)) not in STATUSES:
        raise ToolError(f"The status {written!r} is not one of {', '.join(STATUSES)}.")
    return status


def move_lists(session: Session, old: str) -> None:
    if db := session.agent.find_service(SharedDatabase):
        db.migrate("todo", _SHARED_MIGRATIONS)
        move = """UPDATE todos SET project = ?3 WHERE "user" = ?1 AND project = ?2
        AND NOT EXISTS (SELECT 1 FROM todos WHERE "user" = ?1 AND project = ?3)"""
        db.rows(move, (session.user, _storable(old), _storable(session.project)))
        return
    source, target = _folder(session, old), _folder(session, str(session.project))
    if source.exists() and not target.exists():
        source.rename(target)


def _shared(session: Session) -> SharedDatabase | None:
    return None if session.parent else session.find_service(SharedDatabase)


def _storable(project: object) -> str:
    return str(project).encode(errors="backslashreplace").decode()


def _key(session: Session) -> tuple[str, str, str]:
    return session.user, _storable(session.project), session.name or "default"


def _read_row(db: SharedDatabase, session: Session) -> Json:
    db.migrate("todo", _SHARED_MIGRATIONS)
    if not (rows := db.rows('SELECT record FROM todos WHERE "user" = ? AND project = ? AND agent = ?', _key(session))):
        return _EMPTY
    record: Json = json.loads(rows[0][0])
    check_version(f"The todo list in {db}", record["version"], FORMAT_VERSION)
    return record


def _replace_row(db: SharedDatabase, session: Session, given: list[Json], by_person: bool) -> Json:
    db.migrate("todo", _SHARED_MIGRATIONS)  # not inside the transaction, which a bad list rolls back
    upsert = 'INSERT INTO todos VALUES (?1, ?2, ?3, ?4) ON CONFLICT ("user", project, agent) DO UPDATE SET record = ?4'
    with db.exclusively("todo", *_key(session)):
        record = _replaced(session, _read_row(db, session), given, by_person)
        db.rows(upsert, (*_key(session), json.dumps(record)))
    return record


def _folder(session: Session, project: str) -> Path:
    import hashlib

    owner = hashlib.sha256(ascii((session.user, project)).encode()).hexdigest()[:16]
    return session.settings.state_dir / "todos" / owner


def _file(session: Session, agent: str) -> Path:
    return _folder(session, str(session.project)) / f"{quote(agent or 'default', safe='')}.json"


def _stored(session: Session) -> Json:
    if session.parent:
        return next((entry.data for entry in reversed(session.entries(TODO_ENTRY))), _EMPTY)
    if not (session.settings.state_dir / "todos").is_dir():
        return _EMPTY
    if own := _read(_file(session, session.name)):
        return own
    shared = _read(_file(session, ""))  # in version 1, every agent kept its items in the default one's list
    return shared if shared and shared["version"] == 1 else _EMPTY


def _read(file: Path) -> Json | None:
    try:
        record: Json = json.loads(file.read_bytes())
        check_version(file, record["version"], FORMAT_VERSION)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise StoreError(f"The todo list {file} is damaged ({error}). Mend it or delete it.") from None
    return record
