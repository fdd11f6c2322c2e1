"""Search by meaning. Vectors are stored under a digest of their passage, so an edit redoes only what changed."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence

import numpy as np
from agent_core.kit.sqlite import Database

from . import Embedder
from .store import Progress

# Some passage is always the nearest, even to "thanks". Below this cosine it is unrelated.
MIN_SIMILARITY = 0.2
_BATCH = 16


def embed_missing(db: Database, embedder: Embedder, progress: Progress, seconds: float = math.inf) -> int:
    """Embed passages for about `seconds`, and return how many are left."""
    deadline = time.monotonic() + seconds
    sql = "SELECT DISTINCT digest FROM chunks WHERE digest NOT IN (SELECT digest FROM vectors WHERE model = ?)"
    missing = [row[0] for row in db.rows(sql, (embedder.name,))]
    for start in range(0, len(missing), _BATCH):
        if time.monotonic() > deadline:
            return len(missing) - start
        digests = missing[start : start + _BATCH]
        texts = dict(
            db.rows(f"SELECT digest, text FROM chunks WHERE digest IN ({','.join('?' * len(digests))})", digests)
        )
        vectors = zip(texts, embedder.embed(list(texts.values())), strict=True)
        rows = [(digest, embedder.name, _unit(vector).tobytes()) for digest, vector in vectors]
        with db.transaction():
            db.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)
        progress("Embedding", start + len(digests), len(missing))
    return 0


def nearest(db: Database, embedder: Embedder, query: str) -> list[int]:
    """The ids of the related passages, closest first."""
    rows = db.rows("SELECT id, vector FROM chunks JOIN vectors USING (digest) WHERE model = ?", (embedder.name,))
    if not rows:
        return []
    matrix = np.frombuffer(b"".join(row[1] for row in rows), "<f4").reshape(len(rows), -1)
    similarity = matrix @ _unit(embedder.embed([query])[0])
    order = np.argsort(-similarity, kind="stable")
    return [rows[position][0] for position in order[similarity[order] >= MIN_SIMILARITY]]


def _unit(vector: Sequence[float]) -> np.ndarray:
    return np.asarray(np.divide(vector, np.linalg.norm(vector) or 1), "<f4")
