"""The three kinds of question: free text, a choice of letters, and a searchable list."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from rich.text import Text

from agent_core import printable

from .matching import best_matches
from .paint import Painter, hanging, one_line, styled

_LISTED = 10
_READ_ALOUD = 30
_LONGEST_TITLE = 36  # a longer question goes into the body, where it wraps

Body = Callable[[int], list[str]]


class Dialog:
    """A question that takes a line of text."""

    keys: Mapping[str, str] = {}

    def __init__(self, painter: Painter, question: str, body: Body | None = None, *, secret: bool = False) -> None:
        self.painter, self.secret = painter, secret
        self._question, self._body = question, body
        self.title = question if len(question) <= _LONGEST_TITLE and "\n" not in question else "Question"
        self.printed = False  # whether the body is in the scrollback
        self._laid_out: tuple[int, list[str]] = (0, [])

    def body(self, width: int) -> list[str]:
        if self._laid_out[0] != width:
            asked = [] if self.title == self._question else self.painter.lines(styled(self._question), width, 2)
            self._laid_out = (width, asked + (self._body(width) if self._body else []))
        return self._laid_out[1]

    def whole(self, width: int) -> list[str]:
        """All of it at once, for the plain mode."""
        return [one_line(self.title), *self.body(width)]

    def options(self, typed: str, width: int, room: int) -> list[str]:
        return []

    def move(self, step: int) -> None:
        pass

    def begins_answer(self, typed: str) -> bool:
        return True

    def accept(self, typed: str) -> str | None:
        """The answer that Enter gives, if any."""
        return typed


class Choice(Dialog):
    """Nothing is preselected, so Enter alone answers nothing."""

    def __init__(
        self, painter: Painter, question: str, keys: Mapping[str, str], body: Body | None = None, escape: str = "cancel"
    ) -> None:
        super().__init__(painter, question, body)
        self.keys, self.escape = keys, escape
        self._spellings = [*keys, *(word for word in ("yes", "no") if word[0] in keys)]

    def begins_answer(self, typed: str) -> bool:
        return any(each.startswith(typed.lower()) for each in self._spellings)

    def accept(self, typed: str) -> str | None:
        return typed[0].lower() if typed.lower() in self._spellings else None

    def whole(self, width: int) -> list[str]:
        return super().whole(width) + self.options("", width, 0)

    def options(self, typed: str, width: int, room: int) -> list[str]:
        labels = {**self.keys, "Esc": self.escape} if self.escape else self.keys
        rows = [(styled(f"{key:<4}", "bold cyan"), styled(label)) for key, label in labels.items()]
        return ["", *hanging(self.painter, rows, width, 2)]


class Picker(Dialog):
    def __init__(self, painter: Painter, question: str, labels: Mapping[str, str], *, other: bool = False) -> None:
        """With `other`, the text as typed is a choice too."""
        super().__init__(painter, question)
        self._labels = {key: printable(label[:400]).replace("\n", " ").expandtabs(4) for key, label in labels.items()}
        self._other = other
        self._typed, self._found, self._index = "", list(labels), 0

    def whole(self, width: int) -> list[str]:
        listed = [f"{number}. {label}" for number, label in enumerate(self._labels.values(), 1)][:_READ_ALOUD]
        return [*super().whole(width), *listed, f"Type a number, or search all {len(self._labels)}. Enter chooses."]

    def options(self, typed: str, width: int, room: int) -> list[str]:
        found = self._search(typed)
        count = 1 if self.painter.plain else max(1, min(_LISTED, room - 3))
        start = max(0, min(self._index - count // 2, len(found) - count))
        lines = []
        for index, key in enumerate(found[start : start + count], start):
            label = self._labels.get(key) or f'use "{one_line(key)}"'
            row = styled(f"> {label}", "bold cyan") if index == self._index else Text(f"  {label}")
            lines.append(self.painter.line(row, width))
        place = f"{self._index + 1} of {len(found)}" if found else "no match"
        typing = "type to search or give another" if self._other else "type to search"
        hint = self.painter.line(styled(f"  {place}; {typing}, Esc cancels", "dim"), width)
        return lines if self.painter.plain else [*lines, hint]

    def move(self, step: int) -> None:
        self._index = (self._index + step) % max(1, len(self._found))

    def accept(self, typed: str) -> str | None:
        found = self._search(typed)
        return found[self._index] if found else None

    def _search(self, typed: str) -> list[str]:
        if (typed := typed.strip()) != self._typed:
            self._typed, self._index = typed, 0
            self._found = best_matches(typed, self._labels, self._labels.__getitem__)
            if self.painter.plain and typed.isdecimal() and len(typed) < 6 and 0 < int(typed) <= len(self._labels):
                self._found = [list(self._labels)[int(typed) - 1]]
            elif self._other and typed and typed not in self._labels:
                close = sum(typed.lower() in self._labels[key].lower() for key in self._found)
                self._found.insert(close, typed)  # ahead of the merely fuzzy matches
        return self._found
