"""One user's revisions, audit log and review queue, and the folder in which approved skills are published."""

from __future__ import annotations

import json
import re
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from agent_core import ConfigError, new_id
from agent_core.kit.files import atomic_write, private_dir
from agent_core.kit.sqlite import open_database

from . import home_of

Status = Literal["rejected", "pending_eval", "pending_approval", "active", "archived"]
WAITING = ("pending_eval", "pending_approval")
NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
MOST_QUEUED = 100
MOST_ATTEMPTS = 3
_LEASE_SECONDS = 900

_MIGRATIONS = [
    """
    CREATE TABLE revisions (
        id TEXT PRIMARY KEY, skill TEXT NOT NULL, text TEXT NOT NULL, status TEXT NOT NULL, replaces TEXT NOT NULL,
        conversation TEXT NOT NULL, project TEXT NOT NULL, gates TEXT NOT NULL, created REAL NOT NULL
    );
    CREATE UNIQUE INDEX one_active ON revisions (skill) WHERE status = 'active';
    CREATE TABLE audit (
        time REAL NOT NULL, actor TEXT NOT NULL, action TEXT NOT NULL, subject TEXT NOT NULL, note TEXT NOT NULL
    );
    CREATE TABLE queue (
        id INTEGER PRIMARY KEY AUTOINCREMENT, conversation TEXT NOT NULL UNIQUE, project TEXT NOT NULL,
        transcript TEXT NOT NULL, failed INTEGER NOT NULL, attempts INTEGER NOT NULL DEFAULT 0,
        taken_until REAL NOT NULL DEFAULT 0
    );
    """
]


class Finding(NamedTuple):
    """What one gate made of a revision.

    Attributes:
        gate: The gate's name.
        verdict: "passed"; "held", which `force` overrides; or "rejected", which nothing does.
        note: Why.
    """

    gate: str
    verdict: Literal["passed", "held", "rejected"]
    note: str = ""


class Revision(NamedTuple):
    """One version of a learned skill, or its removal.

    Attributes:
        id: Its id.
        skill: The skill's name.
        text: The SKILL.md; empty to remove the skill.
        status: "pending_eval" while a gate holds it, "pending_approval", "active", "archived" or "rejected".
        replaces: The id of the revision that was active when this one was written or approved, or empty.
        conversation: The id of the conversation that it was learned from; empty for an edit made by hand.
        project: The path of that conversation's project.
        gates: What each gate found, with `gate`, `verdict` and `note`.
        created: When it was recorded, in seconds since the epoch.
    """

    id: str
    skill: str
    text: str
    status: Status
    replaces: str
    conversation: str
    project: str
    gates: list[Finding]
    created: float

    @property
    def action(self) -> str:
        """What it does to the skill: "create", "update" or "remove"."""
        return "remove" if not self.text else "update" if self.replaces else "create"


class Job(NamedTuple):
    id: int
    conversation: str
    transcript: str
    failed: bool


class Library:
    def __init__(self, user: str) -> None:
        self.folder = home_of(user) / "skills"
        self._db = open_database(private_dir(home_of(user)) / "evolution.db", _MIGRATIONS)
        self._db.execute("PRAGMA secure_delete = ON")  # transcripts leave with their review

    def close(self) -> None:
        self._db.close()

    # Revisions

    def _select(self, where: str, *values: object) -> list[Revision]:
        rows = self._db.rows(f"SELECT * FROM revisions WHERE {where} ORDER BY rowid", values)
        found = map(Revision._make, rows)
        return [each._replace(gates=[Finding(*gate) for gate in json.loads(str(each.gates))]) for each in found]

    def revisions(self, *statuses: str) -> list[Revision]:
        return self._select(f"status IN ({','.join('?' * len(statuses))})" if statuses else "1", *statuses)

    def find(self, name: str) -> Revision:
        """By id, the start of an id, or the name of a skill: its waiting revision, or else its active one."""
        name = name.strip().lower()
        found = (
            self._select("skill = ? AND status IN (?, ?)", name, *WAITING)
            or self._select("skill = ? AND status = 'active'", name)
            or self._select("substr(id, 1, ?) = ?", len(name), name)
        )
        if not (name and found):
            raise ConfigError(f"There is no revision {name!r}. `agent evolve list --all` shows them.")
        if len(found) > 1:
            raise ConfigError(f"{name} could mean {' or '.join(each.id for each in found[:5])}. Give one of these.")
        return found[0]

    def get(self, revision_id: str) -> Revision:
        return self._select("id = ?", revision_id)[0]

    def active(self, skill: str) -> Revision | None:
        return next(iter(self._select("skill = ? AND status = 'active'", skill)), None)

    def add(self, skill: str, text: str, replaces: str, source: tuple[str, str], gates: list[Finding]) -> Revision:
        """`source` is the conversation and its project."""
        revision_id = new_id()[:10]
        row = (revision_id, skill, text, _status_after(gates), replaces, *source, json.dumps(gates), time.time())
        with self._db.transaction() as db:
            db.execute("INSERT INTO revisions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            self.log("reviewer", "proposed", f"{skill} {revision_id}", f"from conversation {source[0]}")
            return self._log_gates(revision_id)

    def regate(self, revision_id: str, finding: Finding) -> Revision:
        with self._db.transaction() as db:
            if (revision := self.get(revision_id)).status not in WAITING:
                return revision  # a person decided meanwhile
            gates = [*(each for each in revision.gates if each.gate != finding.gate), finding]
            values = (json.dumps(gates), _status_after(gates), revision_id)
            db.execute("UPDATE revisions SET gates = ?, status = ? WHERE id = ?", values)
            return self._log_gates(revision_id)

    def _log_gates(self, revision_id: str) -> Revision:
        revision = self.get(revision_id)
        notes = "; ".join(f"{each.gate}: {each.note}" for each in revision.gates if each.note)
        self.log("gates", revision.status, f"{revision.skill} {revision.id}", notes)
        return revision

    # Decisions

    def approve(self, revision_id: str, actor: str, note: str, force: bool) -> Revision:
        with self._db.transaction():
            revision = self._waiting(revision_id)
            current = self.active(revision.skill)
            concerns = [f"{each.gate}: {each.note}" for each in revision.gates if each.verdict == "held"]
            if (current.id if current else "") != revision.replaces:
                concerns.append(f"{revision.skill} has changed since this was written.")
            if concerns and not force:
                raise ConfigError(f"{revision.id} is held. {' '.join(concerns)} To approve it anyway, pass --force.")
            self._db.execute(
                "UPDATE revisions SET replaces = ? WHERE id = ?", (current.id if current else "", revision.id)
            )
            self.log(actor, "forced" if concerns else "approved", f"{revision.skill} {revision.id}", note)
            self._activate(revision.skill, revision)
            return self.get(revision.id)

    def reject(self, revision_id: str, actor: str, note: str) -> Revision:
        with self._db.transaction():
            revision = self._waiting(revision_id)
            self._set(revision.id, "rejected")
            self.log(actor, "rejected", f"{revision.skill} {revision.id}", note)
            return self.get(revision.id)

    def rollback(self, skill: str, to: str, actor: str, note: str) -> Revision | None:
        """Returns what is active now."""
        with self._db.transaction():
            if to:
                target: Revision | None = (wanted := self.find(to))
                if wanted.skill != skill or wanted.status != "archived":
                    raise ConfigError(f"{wanted.id} is no earlier version of {skill}. See `agent evolve list --all`.")
            elif current := self.active(skill):
                target = self.get(current.replaces) if current.replaces else None
            else:
                raise ConfigError(f"No learned skill {skill} is active. `agent evolve list` shows them.")
            self.log(actor, "rolled back", f"{skill} {target.id if target else '(withdrawn)'}", note)
            self._activate(skill, target)
            return self.active(skill)

    def _waiting(self, revision_id: str) -> Revision:
        if (revision := self.get(revision_id)).status not in WAITING:
            why = "".join(f" {each.gate}: {each.note}" for each in revision.gates if each.verdict == "rejected")
            raise ConfigError(f"{revision.id} is {revision.status}, and waits for no decision.{why}")
        return revision

    def _set(self, revision_id: str, status: Status) -> None:
        self._db.execute("UPDATE revisions SET status = ? WHERE id = ?", (status, revision_id))

    def _activate(self, skill: str, revision: Revision | None) -> None:
        """The file changes last, so that if it cannot, the transaction is undone."""
        file, current = self._file(skill), self.active(skill)
        if current:
            self._set(current.id, "archived")
        on_disk = file.read_text(encoding="utf-8", errors="replace") if file.is_file() else ""
        if on_disk and on_disk != (current.text if current else ""):
            row = (new_id()[:10], skill, on_disk, current.id if current else "", time.time())
            self._db.execute("INSERT INTO revisions VALUES (?, ?, ?, 'archived', ?, '', '', '[]', ?)", row)
            self.log("library", "kept an edit", f"{skill} {row[0]}", "the file had been changed by hand")
        if revision:
            self._set(revision.id, "active")
        if revision and revision.text:
            atomic_write(file, revision.text, private=True)
        else:
            file.unlink(missing_ok=True)
            with suppress(OSError):  # whatever else a person put there stays
                file.parent.rmdir()

    def _file(self, skill: str) -> Path:
        file = self.folder.resolve() / skill / "SKILL.md"
        if not NAME.fullmatch(skill) or file.resolve() != file:
            raise ConfigError(f"{file} leads out of the managed folder, so it is left alone. Remove the link.")
        return file

    # The audit log

    def log(self, actor: str, action: str, subject: str, note: str = "") -> None:
        with self._db.transaction() as db:
            db.execute("INSERT INTO audit VALUES (?, ?, ?, ?, ?)", (time.time(), actor, action, subject, note))

    def audit(self) -> list[tuple[float, str, str, str, str]]:
        """Time, actor, action, subject and note, oldest first."""
        return self._db.rows("SELECT * FROM audit ORDER BY rowid")

    # The queue

    def enqueue(self, conversation: str, project: str, transcript: str, failed: bool) -> None:
        with self._db.transaction() as db:
            columns = "queue (conversation, project, transcript, failed)"
            db.execute(f"REPLACE INTO {columns} VALUES (?, ?, ?, ?)", (conversation, project, transcript, failed))
            db.execute(
                "DELETE FROM queue WHERE id NOT IN (SELECT id FROM queue ORDER BY id DESC LIMIT ?)", [MOST_QUEUED]
            )

    def queued(self, project: str) -> int:
        return int(self._db.rows("SELECT count(*) FROM queue WHERE project = ?", [project])[0][0])

    def take(self, project: str, after: int) -> Job | None:
        """The next job that no other process has. One from another project waits for that project's model."""
        with self._db.transaction() as db:
            free = "SELECT id, conversation, transcript, failed FROM queue WHERE taken_until < ?"
            for row in db.rows(f"{free} AND project = ? AND id > ? ORDER BY id LIMIT 1", (time.time(), project, after)):
                db.execute("UPDATE queue SET taken_until = ? WHERE id = ?", (time.time() + _LEASE_SECONDS, row[0]))
                return Job(*row)
        return None

    def finish(self, job: Job, note: str) -> None:
        with self._db.transaction() as db:
            db.execute("DELETE FROM queue WHERE id = ?", [job.id])
            self.log("reviewer", "reviewed", job.conversation, note)

    def release(self, job: Job, error: str = "") -> None:
        with self._db.transaction() as db:
            db.execute("UPDATE queue SET taken_until = 0, attempts = attempts + ? WHERE id = ?", (bool(error), job.id))
            if error:
                dropped = db.execute("DELETE FROM queue WHERE attempts >= ?", [MOST_ATTEMPTS]).rowcount
                self.log("reviewer", "gave up" if dropped else "failed", job.conversation, error)


def _status_after(gates: list[Finding]) -> Status:
    verdicts = {each.verdict for each in gates}
    return "rejected" if "rejected" in verdicts else "pending_eval" if "held" in verdicts else "pending_approval"
