"""One ranking out of several."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def fuse(*rankings: Iterable[Key], k: int = 60) -> list[Key]:
    """Merge rankings by reciprocal rank. Ties go to the earlier ranking."""
    scores: dict[Key, float] = {}
    for ranking in rankings:
        for place, key in enumerate(ranking, 1):
            scores[key] = scores.get(key, 0.0) + 1 / (k + place)
    return sorted(scores, key=lambda key: -scores[key])
