"""The `DocumentReader` service."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from agent_core import AgentError, Attachment, DocumentPart, Sheet, ToolError, describe_error

from . import DocumentFormat, notebook
from .errors import Unreadable
from .kinds import NOTEBOOK, is_document, suffix_of
from .workers import Workers


class Documents:
    largest = 200 << 20

    def __init__(self, formats: Iterable[DocumentFormat], seconds: float, megabytes: int) -> None:
        self._added = {f".{suffix.lower().lstrip('.')}": each for each in formats for suffix in each.suffixes}
        self._workers = Workers(seconds, megabytes)
        self._last: tuple[tuple[str, bytes], Sequence[DocumentPart]] | None = None

    def close(self) -> None:
        self._workers.close()

    def recognizes(self, name: str, content: bytes) -> bool:
        return self._added_format(name) is not None or is_document(name, content)

    def read(self, name: str, content: bytes) -> Sequence[DocumentPart]:
        with self._refusing(name, content):
            key = (name, hashlib.sha256(content).digest())
            if (last := self._last) and last[0] == key:  # a long document is read a page at a time
                return last[1]
            if added := self._added_format(name):
                parts = _read_added(added, content)
            else:
                parts = tuple(map(DocumentPart._make, self._workers.ask("parts", suffix_of(name), content)))
            self._last = key, parts
            return parts

    def picture(self, name: str, content: bytes, part: DocumentPart) -> Attachment:
        with self._refusing(name, content):
            encoded = self._workers.ask("picture", part.number, content)
        return Attachment("image/jpeg", encoded, f"{part.unit}-{part.number}.jpg")

    def sheets(self, name: str, content: bytes) -> Sequence[Sheet]:
        with self._refusing(name, content):
            return [Sheet(*each) for each in self._workers.ask("sheets", suffix_of(name), content)]

    def edits(self, name: str) -> bool:
        return suffix_of(name) == NOTEBOOK and self._added_format(name) is None

    def edit(self, name: str, content: bytes, change: Callable[[str], str]) -> bytes:
        with self._refusing(name, content):
            return notebook.edit(content, change)

    def _added_format(self, name: str) -> DocumentFormat | None:
        return next((each for suffix, each in self._added.items() if name.lower().endswith(suffix)), None)

    @contextmanager
    def _refusing(self, name: str, content: bytes) -> Iterator[None]:
        try:
            if len(content) > self.largest:
                raise Unreadable(f"it is larger than {self.largest >> 20} MiB. Split it")
            if not content:
                raise Unreadable("it is empty. Save or download it again")
            yield
        except Unreadable as error:
            raise ToolError(f"Cannot read {name or 'the document'}: {error}.") from None


def _read_added(added: DocumentFormat, content: bytes) -> tuple[DocumentPart, ...]:
    try:
        return tuple(DocumentPart(*part) for part in added.read(content))
    except AgentError:
        raise
    except Exception as error:
        raise Unreadable(f"its plugin failed with {describe_error(error)}") from error
