"""Showing a structured answer while it is being written."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from ..._base.events import ArgumentsDelta, Event, PartialOutput, TextDelta

_GROWTH = 1 / 16  # parsing again only after this much more keeps the total work linear in the answer's size
_SECONDS = 0.1  # or after this long, so that a long answer still moves on the screen


class PartialAnswer:
    """Stands between a provider and the session as `Request.emit`, for one request and its retries."""

    def __init__(self, emit: Callable[[Event], None], tool: str, boxed: bool) -> None:
        self._emit, self._tool, self._boxed = emit, tool, boxed
        self._shown: Any = None
        self.restart()

    def restart(self) -> None:
        self._pieces: list[str] = []
        self._size = self._due_size = 0
        self._due_time = 0.0
        self._in_call = False

    def emit(self, event: Event) -> None:
        self._emit(event)
        if type(event) is TextDelta and not self._in_call:
            self._add(event.text)
        elif type(event) is ArgumentsDelta and event.tool == self._tool:
            if not self._in_call:
                self.restart()
                self._in_call = True
            self._add(event.text)

    def _add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._size += len(piece)
        if self._size > self._due_size or time.monotonic() > self._due_time:
            self.show()
            self._due_size, self._due_time = self._size + int(self._size * _GROWTH), time.monotonic() + _SECONDS

    def show(self) -> None:
        from pydantic_core import from_json

        self._pieces = ["".join(self._pieces)]
        text = self._pieces[0].lstrip().removeprefix("```json").lstrip()
        try:
            data = from_json(text, allow_partial="trailing-strings") if text.startswith("{") else None
        except (ValueError, TypeError):
            return
        if data and self._boxed:
            data = data.get("value")
        if data and data != self._shown:
            self._shown = data
            self._emit(PartialOutput(data))
