"""Words that a hyphen split at the end of a line. The rest of the document says whether the hyphen belongs."""

import re

_BREAK = "[\x02\ufffe]"  # what PDFium puts for the hyphen and the line's end
_SPLIT = re.compile(rf"(?<![\w-])([\w-]*+){_BREAK}\n?(?=([\w-]*))")
_KEEP_HYPHEN = frozenset(("self", "well", "non", "third", "half", "ill", "cross", "anti", "quasi", "e"))
_KEEP_BEFORE = frozenset(("based", "known", "term", "related", "specific", "party", "free", "level", "scale", "year"))


def rejoin(pages: list[str]) -> list[str]:
    whole = "\n".join(pages)
    if not re.search(_BREAK, whole):
        return pages
    words = set(re.findall(r"\w+(?:-\w+)*", re.sub(rf"(?<!\w)\w*+{_BREAK}\n?\w*", " ", whole).lower()))

    def join(split: re.Match[str]) -> str:
        return f"{split[1]}-" if _keeps_hyphen(split[1], split[2], words) else split[1]

    return [re.sub(_BREAK, "-", _SPLIT.sub(join, page)) for page in pages]


def _keeps_hyphen(before: str, after: str, words: set[str]) -> bool:
    first, second = before.lower(), after.lower()
    if first + second in words:
        return False
    if f"{first}-{second}" in words or not (first + second).isalpha():
        return True
    if before.isupper() != after.isupper() or (after[:1].isupper() and not after.isupper()):
        return True
    both_are_words = min(len(first), len(second)) > 3 and first in words and second in words
    return both_are_words or first in _KEEP_HYPHEN or second in _KEEP_BEFORE
