"""Accepted deliveries: what makes a repeat a repeat, and the queue that outlives the process."""

from __future__ import annotations

import hashlib
import time
from typing import Literal, NamedTuple

from agent_core import data_dir, new_id
from agent_core.kit.sqlite import open_database

_SCHEMA = """
CREATE TABLE deliveries (
    id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, received REAL NOT NULL, state TEXT NOT NULL,
    session TEXT NOT NULL, repository TEXT NOT NULL, number INTEGER NOT NULL, clone_url TEXT NOT NULL,
    title TEXT NOT NULL, description TEXT NOT NULL, review TEXT NOT NULL DEFAULT ''
);
"""


class PullRequest(NamedTuple):
    repository: str
    number: int
    clone_url: str
    title: str
    description: str

    def __str__(self) -> str:
        return f"{self.repository}#{self.number}"


class Job(NamedTuple):
    delivery: str
    session: str
    pull: PullRequest
    review: str  # as JSON for GitHub, once the model has written it


class Deliveries:
    def __init__(self) -> None:
        self._db = open_database(data_dir() / "github_review.db", [_SCHEMA])

    def accept(self, delivery: str, body: bytes, pull: PullRequest) -> Job | None:
        """None for a repeat, unless its review failed. The id is not signed, so the same body is a repeat too."""
        digest = hashlib.sha256(body).hexdigest()
        with self._db.transaction() as db:
            seen = db.rows("SELECT id, state FROM deliveries WHERE id = ? OR digest = ?", (delivery, digest))
            if not seen:
                row = (delivery, digest, time.time(), new_id(), *pull)
                db.execute("INSERT INTO deliveries VALUES (?, ?, ?, 'queued', ?, ?, ?, ?, ?, ?, '')", row)
            elif all(state == "failed" for _, state in seen):
                self.mark(delivery := seen[0][0], "queued")
            else:
                return None
            return self._jobs("id = ?", delivery)[0]

    def unfinished(self) -> list[Job]:
        return self._jobs("state = ?", "queued")

    def keep_review(self, delivery: str, review: str) -> None:
        self._db.rows("UPDATE deliveries SET review = ? WHERE id = ?", (review, delivery))

    def mark(self, delivery: str, state: Literal["queued", "done", "failed"]) -> None:
        self._db.rows("UPDATE deliveries SET state = ? WHERE id = ?", (state, delivery))
        if state == "done":  # the conversation has the text, and deleting that should be enough
            self._db.rows("UPDATE deliveries SET description = '', review = '' WHERE id = ?", (delivery,))

    def close(self) -> None:
        self._db.close()

    def _jobs(self, condition: str, value: str) -> list[Job]:
        columns = ", ".join(("id", "session", "review", *PullRequest._fields))
        rows = self._db.rows(f"SELECT {columns} FROM deliveries WHERE {condition} ORDER BY received", (value,))
        return [Job(id, session, PullRequest(*pull), review) for id, session, review, *pull in rows]
