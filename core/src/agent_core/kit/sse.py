"""Server-sent events, as model APIs use them: only the data counts."""

from __future__ import annotations


class EventParser:
    def __init__(self) -> None:
        self.done = False  # `[DONE]` has arrived
        self.saw_events = False
        self._partial: list[bytes] = []
        self._data: list[bytes] = []

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        self._partial.append(chunk)
        if b"\n" not in chunk:
            return []
        *lines, rest = b"".join(self._partial).split(b"\n")
        self._partial = [rest]
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif self._data and line in (b"", b"\r"):
                data, self._data, self.saw_events = b"\n".join(self._data), [], True
                self.done = self.done or data == b"[DONE]"
                if data and not self.done:
                    events.append(data)
        return events

    def finish(self) -> list[bytes]:
        """The last event, if the stream ended without its blank line."""
        return self.feed(b"\n\n")
