"""Telling a slip of the fingers from another word."""

from __future__ import annotations

from collections.abc import Iterable

from .leniency import folded


def misspelling_of(word: str, known: Iterable[str]) -> str | None:
    """The known word that `word` is all but certainly meant to be, or None. Much stricter than `suggestion`.

    Args:
        word: What a person wrote. Letter case, `_` and `-` do not count.
        known: The right words. One slip is allowed, and two in a word of twelve letters or more.
    """
    typed, known = folded(word), list(known)
    if len(typed) < 6:  # `node` is no slip for `mode`
        known = [each for each in known if each.lower().startswith(typed[:1])]
    for slips in range(3 if len(typed) >= 12 else 2):
        if found := next((each for each in known if _within(typed, folded(each), slips)), None):
            return found
    return None


def _within(one: str, other: str, slips: int) -> bool:
    """A slip is a letter added, dropped or changed, or two neighbours swapped."""
    if one == other or not slips or abs(len(one) - len(other)) > slips:
        return one == other
    while one[:1] == other[:1]:
        one, other = one[1:], other[1:]
    rests = [(one[1:], other), (one, other[1:]), (one[1:], other[1:])]
    if one[:2] == other[:2][::-1]:
        rests.append((one[2:], other[2:]))
    return any(_within(*rest, slips - 1) for rest in rests)
