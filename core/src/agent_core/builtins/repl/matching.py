"""Fuzzy matching for pickers and completion."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

T = TypeVar("T")


def best_matches(query: str, items: Iterable[T], text_of: Callable[[T], str] = str) -> list[T]:
    """The items that match, best first. Equally good ones keep their order."""
    query = query.lower().strip()
    ranked = [(rank, item) for item in items if (rank := _rank(query, text_of(item).lower())) is not None]
    return [item for _, item in sorted(ranked, key=lambda pair: pair[0])]


def _rank(query: str, text: str) -> int | None:
    if text == query:
        return 0
    if text.startswith(query) or text.rstrip("/").rpartition("/")[2].startswith(query):
        return 1
    if all(word in text for word in query.split()):
        return 2
    letters = iter(text)
    return 3 if all(letter in letters for letter in query) else None
