"""Full-text search on SQLite FTS5, for any script and any query text.

Text is split into terms here rather than by SQLite, whose tokenizers see a Chinese or Thai sentence as one word.
"""

from __future__ import annotations

import functools
import re
import sqlite3
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import closing
from itertools import pairwise
from typing import Any

__all__ = ["Index", "excerpt", "indexed_terms", "match_expression", "rank", "required_terms"]

_MAX_QUERY_CHARS = 20_000
_MAX_QUERY_TERMS = 128
# A long word also matches on its first letters, which stands in for a stemmer in languages other than English.
_PREFIX_LENGTH = 5
_LONG_WORD = 10

_HAN = "\u3005-\u3007\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_KANA_HANGUL = "\u3041-\u3096\u30a1-\u30fa\u30fc\uac00-\ud7a3"
_THAI_LAO_BURMESE_KHMER = "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3"
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # \w leaves out the vowel signs
_ASCII_WORD = re.compile(r"[a-z0-9]+")
_CAMEL_CASE = re.compile(r"(?<![A-Za-z])[A-Z]*[a-z]+(?:[A-Z]+[a-z]*)+")
_CAMEL_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ACCENTED_SYLLABLE = r"\b(?=[a-z]*[\u00e0-\u024f\u1e00-\u1eff])[a-z\u00e0-\u024f\u1e00-\u1eff]{1,6}\b"
# Letters that people type for one another, and that Unicode does not decompose.
_VARIANTS = dict(zip("ıđłø\u0629\u0649\u06cc\u06a9\u0901", "idlo\u0647\u064a\u064a\u0643\u0902", strict=True))
_STOP_WORDS = (
    "a about an and any are as at be been by can could did do does for from had has have how i if in into is it "
    "its me my of on or our s should so than that the their there these they this those to was we were what "
    "when where which who whom whose why will with would you your"
)
# Questions have these and documents seldom do, so they would count as the rarest and best of keywords.
_QUESTION_WORDS = (
    "wer wie wann wo warum welche welcher welches welchen welchem qué cuál cuáles cuándo cuánto cuántos cuántas "
    "dónde quién quiénes cómo quel quelle quels quelles quand pourquoi combien qual quais quem quando quale perché "
    "când câte câți hangi nasıl neden nedir kaç nerede кто что где когда как какой какая какие какое каком каких "
    "сколько почему ποιος ποια ποιο ποιες πότε πόσα πόσες τι γιατί ما من متى كم أين كيف "
    "क्या कौन कब कितने कितनी किस किसने कहाँ क्यों 什么 多少 哪 谁 gì nào nhiêu อะไร ใคร ไหน ทำไม"
)


class Index:
    """One FTS5 table whose row ids are those of the caller's own table. Put `schema` in a migration.

    Args:
        table: The table's name. It goes into SQL as it is.

    Attributes:
        table: That name.
        schema: The SQL that creates the table.
    """

    def __init__(self, table: str) -> None:
        self.table = table
        self.schema = f"CREATE VIRTUAL TABLE {table} USING fts5(terms, tokenize='porter ascii');"

    def add(self, db: sqlite3.Connection, rowid: int, text: str) -> None:
        """Index `text` under `rowid`, in place of what was there.

        Args:
            db: The open database.
            rowid: The id of the row in the caller's table.
            text: What searches should find it by.
        """
        stored = " ".join(indexed_terms(text))
        db.execute(f"INSERT OR REPLACE INTO {self.table}(rowid, terms) VALUES (?, ?)", (rowid, stored))

    def remove(self, db: sqlite3.Connection, rowids: Iterable[int]) -> None:
        """Take rows out of the index.

        Args:
            db: The open database.
            rowids: Their ids. Unknown ones are ignored.
        """
        db.executemany(f"DELETE FROM {self.table} WHERE rowid = ?", [(rowid,) for rowid in rowids])

    def search(
        self,
        db: sqlite3.Connection,
        query: str,
        limit: int = 10,
        *,
        within: str = "",
        parameters: Sequence[Any] = (),
        every_word: bool = False,
    ) -> list[int]:
        """Find the rows that match a query.

        Args:
            db: The open database.
            query: Any text. Operators and punctuation mean nothing.
            limit: The most ids to return.
            within: A SELECT of the ids that may be returned.
            parameters: The values of the placeholders in `within`.
            every_word: Require all of the words rather than any.

        Returns:
            Row ids, best first.
        """
        expression = match_expression(query, every_word=every_word)
        if not expression:
            return []
        # The plus keeps SQLite from running the match once for each permitted id.
        scope = f"AND +rowid IN ({within})" if within else ""
        sql = f"SELECT rowid FROM {self.table} WHERE {self.table} MATCH ? {scope} ORDER BY bm25({self.table}), rowid"
        run = getattr(db, "rows", db.execute)  # a kit Database also locks, and explains a damaged file
        return [row[0] for row in run(f"{sql} LIMIT ?", (expression, *parameters, limit))]


def rank(query: str, texts: Sequence[str], limit: int = 10) -> list[int]:
    """Positions of the texts that match, best first. For lists too small to be worth a file.

    Args:
        query: Any text.
        texts: What to search.
        limit: The most positions to return.
    """
    index = Index("texts")
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute(index.schema)
        for position, text in enumerate(texts):
            index.add(db, position, text)
        return index.search(db, query, limit)


def excerpt(text: str, query: str, width: int = 200) -> str:
    """About `width` characters of `text` on one line, from where most of the query's terms are.

    Args:
        text: The whole text.
        query: What was searched for.
        width: Characters to keep. An ellipsis marks each cut.
    """
    text = " ".join(text.split())
    if len(text) <= width:
        return text
    wanted = {term[:_PREFIX_LENGTH] for term in _query_terms(query)}

    def found(start: int) -> int:
        return len(wanted.intersection(term[:_PREFIX_LENGTH] for term in _terms(text[start : start + width])))

    start = max(range(0, len(text), max(1, width // 2)), key=found)
    before = "…" if start > 0 else ""
    after = "…" if start + width < len(text) else ""
    return before + text[start : start + width] + after


def match_expression(query: str, *, every_word: bool = False) -> str:
    """An FTS5 query for any text, whose operators and punctuation mean nothing. Empty if the text has no words.

    Args:
        query: The text. Its first 20,000 characters and 128 terms count.
        every_word: Require all of the words rather than any.

    Returns:
        The right-hand side of `MATCH`, for the table of an `Index`.
    """
    if every_word:
        return " AND ".join(f'"{word}"' for word in required_terms(query))
    words = _query_terms(query)
    prefixes = dict.fromkeys(f'"{prefix}"*' for prefix in map(_prefix, words) if prefix)
    # A word counts once more through its prefix. One too short for that, such as "DNA", must not weigh less.
    again = [word for word in words if not _prefix(word) and word[0] < "\u0e00"]  # not the runs of unspaced scripts
    return " OR ".join([*(f'"{word}"' for word in words + again), *prefixes, *_syllable_pairs(query[:1000])])


def indexed_terms(text: str) -> list[str]:
    """What an `Index` keeps of a text, before English endings are cut. It is for an index in another database."""
    words = _terms(text)
    return words + _inner_starts(words)


def required_terms(query: str) -> list[str]:
    """Which `indexed_terms` a text must have to hold every word of `query`."""
    return [word for word in _query_terms(query) if not re.fullmatch(_ACCENTED_SYLLABLE, word)]


def _syllable_pairs(query: str) -> list[str]:
    """Vietnamese puts a space between the syllables of a word, so there neighbours also count as a phrase."""
    if query.isascii() or not re.search("[\u0111\u01a1\u01b0\u1ea0-\u1ef9]", unicodedata.normalize("NFC", query)):
        return []
    return [f'"{first} {second}"' for first, second in dict.fromkeys(pairwise(filter(str.isascii, _terms(query))))]


def _terms(text: str) -> list[str]:
    """Words without case or accents, the parts of camelCase names, and short runs of unspaced scripts.

    Stored indexes hold these terms, so a change here needs a migration that rebuilds them.
    """
    parts = [part.lower() for name in _CAMEL_CASE.findall(text) for part in _CAMEL_PART.findall(name)]
    if text.isascii():
        return _ASCII_WORD.findall(text.lower()) + parts
    accents, variants, runs, ideographs = _unicode_patterns()
    folded = accents.sub("", unicodedata.normalize("NFKD", text).casefold())
    folded = variants.sub(lambda found: _VARIANTS.get(found[0]) or str(int(found[0])), folded)
    # In a short word an accent is often all that tells it from another, as in Vietnamese, so both forms count.
    found: list[str] = re.findall(_ACCENTED_SYLLABLE, unicodedata.normalize("NFC", text).lower())
    for east_asian, south_east_asian, word in runs.findall(unicodedata.normalize("NFC", folded)):
        if east_asian:
            found += _grams(east_asian, 2)
            if len(east_asian) > 1:
                found += ideographs.findall(east_asian)  # one ideograph can be a word
        elif south_east_asian:
            found += _grams(south_east_asian, 3)
        else:
            found.append(word)
            if "\u05d0" <= word[0] <= "\u06ff" and len(word) > 3:
                found += _grams(word, 3)  # Hebrew and Arabic join articles and prepositions to the word
    return found + parts


def _grams(run: str, size: int) -> list[str]:
    return [run[start : start + size] for start in range(max(1, len(run) - size + 1))]


def _inner_starts(words: list[str]) -> list[str]:
    """What lets a prefix match inside a compound, as "Sicherung" does in "Datensicherung".

    The closing 0 keeps them from matching as whole words.
    """
    long = (word for word in words if len(word) >= _LONG_WORD and word.isalpha())
    return [
        f"{word[at : at + _PREFIX_LENGTH]}0"
        for word in long
        if len(word) < 64
        for at in range(3, len(word) - _PREFIX_LENGTH + 1)
    ]


def _query_terms(query: str) -> list[str]:
    words = list(dict.fromkeys(_terms(query[:_MAX_QUERY_CHARS])))
    ignored = _ignored(query.isascii())
    return ([word for word in words if word not in ignored] or words)[:_MAX_QUERY_TERMS]


def _prefix(word: str) -> str:
    if word.isascii():
        return word[:_PREFIX_LENGTH] if len(word) > 3 and not word.isdigit() else ""
    if re.fullmatch(_ACCENTED_SYLLABLE, word):  # its form without accents has the prefix
        return ""
    if len(word) > 3:
        return word[: min(_PREFIX_LENGTH, len(word) - 1)]  # even short words change their endings
    # A Thai or Korean word may be shorter than the runs that are indexed.
    shortest = 2 if "\u0e00" < word[0] < "\u1800" else 1 if "\uac00" <= word[0] <= "\ud7a3" else 3
    return word if len(word) == shortest else ""


@functools.cache
def _ignored(ascii_only: bool) -> frozenset[str]:
    words = f"{_STOP_WORDS} {_QUESTION_WORDS}".split()
    return frozenset(_terms(" ".join(word for word in words if word.isascii() or not ascii_only)))


@functools.cache
def _unicode_patterns() -> tuple[re.Pattern[str], ...]:
    """Compiled on first use: these ranges take milliseconds, and ASCII text never needs them."""
    east, south_east = _HAN + _KANA_HANGUL, _THAI_LAO_BURMESE_KHMER
    return (
        re.compile("[\u00ad\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670\u093c\u200c\u200d]"),
        re.compile(f"[{''.join(_VARIANTS)}]|[^\\D0-9]"),  # and the digits of other scripts
        re.compile(f"([{east}]+)|([{south_east}]+)|((?:[^\\W_{east}{south_east}]|[{_INDIC}])+)"),
        re.compile(f"[{_HAN}]"),
    )
