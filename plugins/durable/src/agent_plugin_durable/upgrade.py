"""From format 1, which had tables of its own for conversations and checkpoints."""

from __future__ import annotations

import json
import os
import sqlite3
from contextlib import closing, suppress

from agent_core import Entry, SessionInfo
from agent_core.kit.sql import Sql
from agent_core.kit.sql_store import SqlStore
from agent_plugin_postgres import Postgres
from agent_plugin_workflows import DatabaseCheckpointer


def free_file_version(path: str) -> None:
    """Format 1 marked its SQLite file as version 1, which to the store means that half its tables are there."""
    if not os.path.isfile(path):
        return
    marked = """SELECT 1 FROM pragma_user_version WHERE user_version = 1
    AND NOT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'sessions')"""
    # The store opens it next, and explains whatever is wrong with it.
    with suppress(sqlite3.Error), closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
        if db.execute(marked).fetchall():
            db.execute("BEGIN IMMEDIATE")
            if db.execute(marked).fetchall():
                db.execute("PRAGMA user_version = 0")
            db.commit()


def move_into_stores(store: SqlStore, checkpointer: DatabaseCheckpointer, prefix: str) -> None:
    """All or nothing. `prefix` names the schema of the old tables."""
    db, records = store.db, checkpointer.db
    with db.exclusively("jobs") if isinstance(db, Postgres) else db.transaction():
        if db.rows(f"SELECT 1 FROM {prefix}agent_format WHERE version > 1"):  # another process was first
            return
        if isinstance(db, Postgres):  # so that nothing which an old worker still writes is dropped
            db.rows(f"LOCK TABLE {prefix}agent_entries, {prefix}agent_checkpoints")
        _move_conversations(db, store, prefix)
        records.rows(f"INSERT INTO records SELECT owner, thread, position, record FROM {prefix}agent_checkpoints")
        db.rows(f"DROP TABLE {prefix}agent_entries")
        db.rows(f"DROP TABLE {prefix}agent_checkpoints")
        db.rows(f"UPDATE {prefix}agent_format SET version = 2")


def _move_conversations(db: Sql, store: SqlStore, prefix: str) -> None:
    sessions = f"""SELECT e.owner, e.session, max(CAST(j.request AS TEXT)) FROM {prefix}agent_entries e
    LEFT JOIN {prefix}agent_jobs j ON j.owner = e.owner AND j.id = e.session
    GROUP BY e.owner, e.session ORDER BY min(e.position)"""
    log = f"SELECT entry FROM {prefix}agent_entries WHERE owner = ? AND session = ? ORDER BY position"
    children: dict[tuple[str, str], SessionInfo] = {}  # only the result of a task says whose child it is
    for user, session_id, request in db.rows(sessions):
        entries = [Entry.from_json(*json.loads(text)) for (text,) in db.rows(log, (user, session_id))]
        folder = json.loads(request)["cwd"] if request else ""
        info = children.get((user, session_id)) or SessionInfo(session_id, user, folder)
        store.extend(info, entries)
        for entry in entries:
            if entry.kind == "message" and isinstance(child := (entry.data.details or {}).get("session"), str):
                children[user, child] = SessionInfo(child, user, info.project, session_id)
