"""Server-sent events, as model APIs use them: only the data counts."""

from __future__ import annotations


class EventParser:
    def __init__(self) -> None:
        self.done = False  # `[DONE]` has arrived
        self.saw_events = False
        self._partial: list[bytes] = []
        self._data: list[bytes] = []
        self._at_start, self._after_cr = True, False

    def feed(self, chunk: bytes) -> list[bytes]:
        """The data of each event that this chunk completes."""
        if self._after_cr or b"\r" in chunk:  # a line may end with CR, LF or both
            whole, self._after_cr = chunk.removeprefix(b"\n") if self._after_cr else chunk, chunk.endswith(b"\r")
            chunk = whole.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        self._partial.append(chunk)
        if b"\n" not in chunk:
            return []
        *lines, rest = b"".join(self._partial).split(b"\n")
        if self._at_start:
            lines[0], self._at_start = lines[0].removeprefix(b"\xef\xbb\xbf"), False
        self._partial = [rest]
        events = []
        for line in lines:
            if line.startswith(b"data:"):
                self._data.append(line[5:].strip())
            elif self._data and not line:
                data, self._data, self.saw_events = b"\n".join(self._data), [], True
                self.done = self.done or data == b"[DONE]"
                if data and not self.done:
                    events.append(data)
        return events

    def finish(self) -> list[bytes]:
        """The last event, if the stream ended without its blank line."""
        return self.feed(b"\n\n")
