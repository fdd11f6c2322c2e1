"""Rich text, made ready for anydoc, which shows deleted text and flattens raised digits."""

from __future__ import annotations

import re

from .scripts import scripted

_TOKEN = re.compile(r"\\([a-z]+)(-?\d+)? ?|\\'..|\\.|[{}]|[^\\{}]+", re.DOTALL)
_CHARACTERS = frozenset(
    ("u", "tab", "line", "emdash", "endash", "bullet", "lquote", "rquote", "ldblquote", "rdblquote")
)


def prepared(content: bytes) -> bytes:
    if not re.search(rb"\\(deleted|super|sub)(?![a-z])", content):
        return content
    source, position = content.decode("latin-1"), 0
    kept: list[str] = []
    outer: list[tuple[bool, str]] = []
    is_deleted, script = False, ""
    while token := _TOKEN.search(source, position):
        text, word, number, position = token[0], token[1], token[2], token.end()
        if text == "{":
            outer.append((is_deleted, script))
        elif text == "}":
            is_deleted, script = outer.pop() if outer else (False, "")
        elif word == "bin":  # raw bytes follow
            position += max(int(number or 0), 0)
            text = source[token.start() : position]
        elif word == "plain":
            is_deleted, script = False, ""
        elif word == "deleted":
            is_deleted = number != "0"
        elif word in ("super", "sub", "nosupersub"):
            script = "" if word == "nosupersub" or number == "0" else word
        elif is_deleted and (word in _CHARACTERS or not (word or text == "\\*")):
            text = "{}"  # which still ends a control word before it
        elif script and not text.startswith("\\") and (shifted := scripted(text, raised=script == "super")) != text:
            escaped = (new if new == old else rf"\u{ord(new)} " for old, new in zip(text, shifted, strict=True))
            text = rf"{{\uc0 {''.join(escaped)}}}"
        kept.append(text)
    return "".join(kept).encode("latin-1")
