"""ROUGE-N and ROUGE-L, with no stemming. Scripts that are written without spaces count by character."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Sequence
from itertools import groupby


def tokens(text: str) -> list[str]:
    found: list[str] = []
    for kind, run in groupby(unicodedata.normalize("NFKC", text).casefold(), _kind):
        piece = "".join(run)
        found += list(piece) if kind == "unspaced" else [piece] if kind == "word" else []
    return found


def _kind(character: str) -> str:
    if unicodedata.category(character)[0] not in "LMN":
        return "separator"
    unspaced = "\u0e00" <= character <= "\u0eff" or "\u3040" <= character <= "\u9fff"
    return "unspaced" if unspaced else "word"


def rouge(kind: str, reference: str, answer: str) -> dict[str, float]:
    wanted, given = tokens(reference), tokens(answer)
    if kind == "rougeL":
        shared, sizes = _longest_common(wanted, given), (len(wanted), len(given))
    else:
        width = int(kind.removeprefix("rouge"))
        grams = [Counter(zip(*(each[at:] for at in range(width)), strict=False)) for each in (wanted, given)]
        shared, sizes = (grams[0] & grams[1]).total(), (grams[0].total(), grams[1].total())
    recall, precision = (shared / max(size, 1) for size in sizes)
    return {"precision": precision, "recall": recall, "f1": 2 * shared / max(sum(sizes), 1)}


def _longest_common(first: Sequence[str], second: Sequence[str]) -> int:
    """The length of the longest common subsequence, with a row of the usual table held in one integer."""
    places: dict[str, int] = {}
    for index, token in enumerate(first):
        places[token] = places.get(token, 0) | 1 << index
    row = full = (1 << len(first)) - 1
    for token in second:
        matched = row & places.get(token, 0)
        row = ((row + matched) | (row - matched)) & full
    return len(first) - row.bit_count()
