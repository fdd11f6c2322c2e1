"""A session's documents: the index, kept fresh, and seen through the session's policy."""

from __future__ import annotations

import math
import os
import threading
from collections.abc import Callable
from contextlib import closing
from importlib.util import find_spec
from typing import TypeVar

from agent_core import Agent, ConfigError, DocumentReader, Effect, Notice, Session, describe_error, in_thread

from . import RAG_DENSE, RAG_MODEL, RAG_PATH_SETTING, Embedder
from .folders import chosen_path, other_project
from .fusion import fuse
from .onnx import OnnxEmbedder
from .store import Changes, Passage, Progress, Store, index_file

T = TypeVar("T")

MAX_PASSAGES = 100
_CANDIDATES = 50
_FUSION_K = 20


class _Models:
    """An agent's loaded models, and those that failed to load, which are not tried again for each prompt."""

    def __init__(self, agent: Agent) -> None:
        self.loaded: dict[str, OnnxEmbedder] = {}
        self.failed: set[str] = set()


class _Stopped(BaseException):
    pass


class Library:
    """Its plain methods block, so call them through `work`."""

    def __init__(self, session: Session, path: str = "", progress: Progress | None = None) -> None:
        self._session, self._show = session, progress
        path = path or chosen_path(session)
        if not path and (other := other_project(session)):
            session.warn(
                f"The rag_path in your settings is not searched, because it belongs to the project {other}. "
                f"To search it here too: /rag path {session.settings[RAG_PATH_SETTING]}"
            )
        self.root = session.resolve(path or ".")
        if not self.root.exists():
            raise ConfigError(f"The RAG path {self.root} does not exist. Set it with /rag path or RAG_PATH.")
        self._documents = session.find_service(DocumentReader)
        self.file = index_file(session.user, self.root, with_documents=self._documents is not None)
        self._models = session.shared(_Models)
        self._stopped = threading.Event()
        self.embedder = self._embedder() if session.settings[RAG_DENSE] else None

    async def work(self, job: Callable[[Store], T]) -> T:
        """Run `job` on the open index in a thread, which stops soon after this is cancelled."""

        def run() -> T:
            with closing(Store(self.file, self.root)) as store:
                return job(store)

        try:
            return await in_thread(run)
        except BaseException:
            self._stopped.set()
            raise

    def refresh(self, store: Store) -> Changes:
        return store.refresh(self._may_read, self._progress, self._documents)

    def embed(self, store: Store) -> None:
        self._by_meaning(store, "", math.inf)

    def search(self, store: Store, query: str, limit: int, embed_seconds: float = math.inf) -> list[Passage]:
        limit = min(limit, MAX_PASSAGES)
        related = self._by_meaning(store, query, embed_seconds) if query.strip() else []
        depth = max(limit, _CANDIDATES)
        while True:
            ranked = fuse(store.matching(query, depth), related[:depth], k=_FUSION_K)
            found = []
            # The index may hold what was readable in an earlier run, so the policy is asked again.
            for passage in filter(None, map(store.passage, ranked)):
                if self._may_read(passage.path):
                    found.append(passage._replace(path=self.shown(passage.path), text=self._session.mask(passage.text)))
                if len(found) == limit:
                    return found
            if len(ranked) < depth:
                return found
            depth *= 8

    def shown(self, path: str) -> str:
        """The path as the file tools would take it."""
        return path.removeprefix(os.path.join(self._session.cwd, ""))

    def _may_read(self, path: str) -> bool:
        return self._session.rights.judge(Effect("read", path), readable=[str(self.root)]).action == "run"

    def _progress(self, stage: str, done: int, total: int) -> None:
        if self._stopped.is_set():
            raise _Stopped
        if self._show:
            self._show(stage, done, total)

    def _embedder(self) -> Embedder | None:
        if given := self._session.find_service(Embedder):
            return given
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub", "numpy"))):
            return None
        name = self._session.settings[RAG_MODEL]
        name = str(self._session.resolve(name)) if name.startswith(".") else name
        return self._models.loaded.setdefault(name, OnnxEmbedder(name))

    def _by_meaning(self, store: Store, query: str, seconds: float) -> list[int]:
        embedder = self.embedder
        if embedder is None or embedder.name in self._models.failed:
            return []
        try:
            if query and isinstance(embedder, OnnxEmbedder) and not embedder.understands(query):
                return []
            from .vectors import embed_missing, nearest

            if left := embed_missing(store.db, embedder, self._progress, seconds):
                # Ranking only the embedded passages would push all others down.
                note = f"Searching by keywords until {left:,} more passages are embedded. `agent rag index` does it."
                self._session.emit(Notice(note, "info"))
                return []
            return nearest(store.db, embedder, query) if query else []
        except Exception as error:  # the model libraries raise many kinds, and keywords still work
            self._models.failed.add(embedder.name)
            note = f"Searching by keywords only, because the model {embedder.name} failed: {describe_error(error):.300}"
            self._session.emit(Notice(f"{note} Set rag_model to another, or rag_dense to false."))
            return []
