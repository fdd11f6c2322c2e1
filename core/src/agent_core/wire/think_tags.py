"""Reasoning that a server leaves in the text, between tags at its start."""

from __future__ import annotations

_TAGS = {"<think>": "</think>", "<thought>": "</thought>"}


class ThinkTags:
    """Splits a stream of text, however its pieces cut the tags."""

    def __init__(self) -> None:
        self.opening = ""  # the tag that was found
        self._stage = "start"
        self._held = ""

    def feed(self, piece: str) -> tuple[str, str]:
        """The reasoning and the answer that are certain after this piece."""
        if self._stage == "answer":
            return "", piece
        text, self._held, thought = self._held + piece, "", ""
        if self._stage == "start":
            start = text.lstrip()
            self.opening = next((tag for tag in _TAGS if start.startswith(tag)), "")
            if self.opening:
                self._stage, text = "thinking", start.removeprefix(self.opening)
            elif any(tag.startswith(start) for tag in _TAGS):
                self._held = text
                return "", ""
            else:
                self._stage = "answer"
                return "", text
        if self._stage == "thinking":
            closing = _TAGS[self.opening]
            thought, closed, text = text.partition(closing)
            if not closed:
                cut = thought.rfind("<")
                if cut >= 0 and closing.startswith(thought[cut:]):
                    thought, self._held = thought[:cut], thought[cut:]
                return thought, ""
        text = text.lstrip()
        self._stage = "answer" if text else "gap"
        return thought, text

    def finish(self) -> tuple[str, str]:
        held, self._held = self._held, ""
        return (held, "") if self._stage == "thinking" else ("", held)


def with_tags(opening: str, reasoning: str, text: str) -> str:
    return f"{opening}{reasoning}{_TAGS[opening]}\n\n{text}"


def split_unopened(text: str) -> tuple[str, str]:
    """Some chat templates write the opening tag themselves, so only the closing one arrives, on a line of its own."""
    thought, closed, answer = text.partition("\n</think>\n")
    return (thought, answer.lstrip()) if closed and "<think>" not in thought and "```" not in thought else ("", text)
