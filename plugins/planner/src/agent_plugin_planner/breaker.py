"""A circuit breaker for each tool."""

from __future__ import annotations

import time
from collections import Counter

from agent_core import ToolError


class Breakers:
    def __init__(self, threshold: int, cooldown: float) -> None:
        self._threshold, self._cooldown = threshold, cooldown
        self._failures: Counter[str] = Counter()
        self._closed_again: dict[str, float] = {}

    def admit(self, tool: str) -> None:
        """Once the cooldown has passed, one call may try; the others wait for its outcome."""
        if self._failures[tool] < self._threshold:
            return
        if (wait := self._closed_again[tool] - time.monotonic()) > 0:
            failures = self._failures[tool]
            raise ToolError(
                f"{tool} has failed {failures} times in a row, so its circuit is open for {wait:.0f} s more."
            )
        self._closed_again[tool] = time.monotonic() + self._cooldown

    def report(self, tool: str, failed: bool) -> None:
        self._failures[tool] = self._failures[tool] + 1 if failed else 0
        self._closed_again[tool] = time.monotonic() + self._cooldown
