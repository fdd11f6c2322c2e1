"""Keeping known secrets out of child processes and tool results."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from .settings import Settings

MASK = "[secret masked]"
"""What stands in for a secret in masked text."""
SHORTEST_MASKED = 16
_SHORTEST_PIECE = 4
_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|SECRET_KEY|PASSWORD)$", re.IGNORECASE)
# Also the secrets of plugins that this agent has not loaded.
_KEY_VARIABLE = re.compile(r".*_API_KEY|AGENT_\w*(?<!MAX_)(?<!TOTAL_)(_KEYS|TOKENS?|SECRET)", re.IGNORECASE)


class Secrets:
    """The secret values that an agent knows, as `agent.secrets`."""

    def __init__(self, settings: Settings, key_variables: Iterable[str]) -> None:
        self._settings = [setting for setting in settings.declared.values() if setting.secret]
        self._withheld = {*key_variables, *(name for setting in self._settings for name in setting.variables)}
        self._values: list[str] = []
        self.add(
            *(v for name, v in settings.environ.items() if name in self._withheld or _SECRET_VARIABLE.search(name))
        )
        self.add(*(settings.stored("user").get(setting.name) for setting in self._settings))
        self.learn(settings)

    def learn(self, settings: Settings) -> None:
        """Mask from now on what the secret settings hold."""
        self.add(*(settings[setting.name] for setting in self._settings))

    def add(self, *values: Any) -> None:
        """Mask these values, or those inside lists and dicts, if they are long enough to be told from ordinary text."""
        for value in values:
            if isinstance(value, dict | list):
                self.add(*(value.values() if isinstance(value, dict) else value))
            elif isinstance(value, str) and len(text := value.strip()) >= SHORTEST_MASKED and text not in self._values:
                self._values = sorted([*self._values, text], key=len, reverse=True)

    def _inherit(self, other: Secrets) -> None:
        self._withheld |= other._withheld
        self.add(*other._values)

    def mask(self, value: Any) -> Any:
        """Text, or JSON data, with each known secret replaced."""
        if isinstance(value, str):
            for secret in self._values:
                value = value.replace(secret, MASK)
        elif self._values and type(value) is dict:
            return {key: self.mask(item) for key, item in value.items()}
        elif self._values and type(value) is list:
            return [self.mask(item) for item in value]
        return value

    def mask_cut(self, head: str, tail: str) -> tuple[str, str]:
        """The two sides of a cut, with what it left of a secret masked too."""
        head, tail = self.mask(head), self.mask(tail)
        sizes = [(secret, size) for secret in self._values for size in range(_SHORTEST_PIECE, len(secret))]
        if start := max((size for secret, size in sizes if head.endswith(secret[:size])), default=0):
            head = head[:-start] + MASK
        if end := max((size for secret, size in sizes if tail.startswith(secret[-size:])), default=0):
            tail = MASK + tail[end:]
        return head, tail

    def child_env(self, passed: Iterable[str]) -> dict[str, str]:
        """This process's environment less provider keys, for a child process. The names in `passed` stay."""
        passed = set(passed)
        return {
            name: value
            for name, value in os.environ.items()
            if name in passed or not (name in self._withheld or _KEY_VARIABLE.fullmatch(name))
        }
