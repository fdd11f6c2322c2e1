"""The index of one folder: its files, their passages and the passages' terms. It can always be rebuilt."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from agent_core import DocumentReader, cache_dir
from agent_core.kit.search import Index
from agent_core.kit.sqlite import open_database

from .chunks import Chunk
from .readers import Unreadable, read
from .walk import walk

Progress = Callable[[str, int, int], None]
"""Called with a stage, the items done and their total. It may raise to stop the work, which is kept."""

_CHUNKS_PER_COMMIT = 1000
_TERMS = Index("chunk_terms")
_MIGRATIONS = [
    f"""
    CREATE TABLE files(path TEXT PRIMARY KEY, signature INTEGER NOT NULL, problem TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE chunks(
        id INTEGER PRIMARY KEY AUTOINCREMENT, path TEXT NOT NULL, unit TEXT NOT NULL,
        first INTEGER NOT NULL, last INTEGER NOT NULL, digest BLOB NOT NULL, text TEXT NOT NULL
    );
    CREATE INDEX chunks_by_path ON chunks(path);
    CREATE INDEX chunks_by_digest ON chunks(digest);
    CREATE TABLE vectors(digest BLOB PRIMARY KEY, model TEXT NOT NULL, vector BLOB NOT NULL);
    {_TERMS.schema}
    """,
    # Everything is read again, since more formats are known. The vectors of unchanged passages stay.
    "UPDATE files SET signature = 0",
]


class Passage(NamedTuple):
    path: str
    unit: str  # what `first` and `last` count: "line", or the unit of a document's parts
    first: int
    last: int
    text: str

    @property
    def citation(self) -> str:
        span = str(self.first) if self.first == self.last else f"{self.first}-{self.last}"
        return f"{self.path}:{span}" if self.unit == "line" else f"{self.path}, {self.unit} {span}"


class Changes(NamedTuple):
    updated: int
    removed: int
    problems: list[tuple[str, str]]


class _File(NamedTuple):
    path: str
    signature: int
    problem: str
    chunks: list[tuple[str, Chunk]]


def index_file(user: str, root: Path, *, with_documents: bool = True) -> Path:
    name = hashlib.sha256(os.fsencode(f"{user}:{root}")).hexdigest()[:24]
    return cache_dir() / "rag" / (f"{name}.db" if with_documents else f"{name}-text.db")


class Store:
    def __init__(self, file: Path, root: Path) -> None:
        self.root = root
        self.db = open_database(file, _MIGRATIONS)

    def close(self) -> None:
        self.db.close()

    def refresh(self, may_read: Callable[[str], bool], progress: Progress, documents: DocumentReader | None) -> Changes:
        """Index what is new or changed, and drop what is gone."""
        known: dict[str, int] = dict(self.db.rows("SELECT path, signature FROM files"))
        changed = []
        for path, signature in walk(self.root, known):
            if known.get(path) == signature:
                del known[path]
            elif may_read(path):
                known.pop(path, None)
                changed.append((path, signature))
        batch: list[_File] = []
        problems, waiting = [], 0
        try:
            for done, (path, signature) in enumerate(sorted(changed), 1):
                file = _read(path, signature, documents)
                if file.problem:
                    problems.append((file.path, file.problem))
                batch.append(file)
                if (waiting := waiting + 1 + len(file.chunks)) >= _CHUNKS_PER_COMMIT:
                    self._save(batch, [])
                    batch, waiting = [], 0
                progress("Indexing", done, len(changed))
        finally:
            if changed or known:
                self._save(batch, list(known))
        if changed or known:
            self.db.rows("DELETE FROM vectors WHERE digest NOT IN (SELECT digest FROM chunks)")
        return Changes(len(changed), len(known), problems)

    def matching(self, query: str, limit: int) -> list[int]:
        return _TERMS.search(self.db, query, limit)

    def passage(self, chunk_id: int) -> Passage | None:
        rows = self.db.rows("SELECT path, unit, first, last, text FROM chunks WHERE id = ?", (chunk_id,))
        return Passage(*rows[0]) if rows else None

    def counts(self) -> tuple[int, int]:
        """Documents and passages."""
        documents, passages = self.db.rows("SELECT count(DISTINCT path), count(*) FROM chunks")[0]
        return documents, passages

    def problems(self) -> list[tuple[str, str]]:
        return self.db.rows("SELECT path, problem FROM files WHERE problem != ''")

    def _save(self, files: list[_File], gone: list[str]) -> None:
        with self.db.transaction() as db:
            for path in (*gone, *(file.path for file in files)):
                if db.execute("DELETE FROM files WHERE path = ?", (path,)).rowcount:
                    _TERMS.remove(db, [row[0] for row in db.rows("SELECT id FROM chunks WHERE path = ?", (path,))])
                    db.execute("DELETE FROM chunks WHERE path = ?", (path,))
            for file in files:
                db.execute("INSERT OR REPLACE INTO files VALUES (?, ?, ?)", file[:3])
                title = os.path.splitext(file.path[len(str(self.root)) :] or self.root.name)[0]
                for unit, chunk in file.chunks:
                    digest = hashlib.blake2b(chunk.text.encode(), digest_size=16).digest()
                    row = (file.path, unit, chunk.first, chunk.last, digest, chunk.text)
                    added = db.execute("INSERT INTO chunks VALUES (NULL, ?, ?, ?, ?, ?, ?)", row)
                    _TERMS.add(db, added.lastrowid or 0, f"{title} {chunk.heading} {chunk.text}")


def _read(path: str, signature: int, documents: DocumentReader | None) -> _File:
    if (storable := path.encode(errors="replace").decode()) != path:
        return _File(storable, signature, "its name is not UTF-8; rename it", [])
    try:
        return _File(path, signature, "", read(path, documents))
    except Unreadable as error:
        return _File(path, signature, str(error), error.passages)
