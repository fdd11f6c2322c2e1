"""Keeping secrets out of child processes and tool results."""

from __future__ import annotations

import copy
import json
import operator
import os
import re
import threading
from collections.abc import Iterable
from itertools import islice
from typing import Any

from . import secret_shapes
from .secret_files import Credential, SecretFiles
from .settings import Settings

MASK = "[secret masked]"
"""What stands in for a secret in masked text."""
SHORTEST_MASKED = 16
_SHORTEST_PIECE = 4
_SHORTEST_TEXT = 8
_MOST_IN_A_FILE = 1000
_DEEPEST = 200
_SECRET_VARIABLE = re.compile(r"(API_?KEY|ACCESS_KEY|TOKEN|SECRET|SECRET_KEY|PASSWORD)$", re.IGNORECASE)
# Also the secrets of plugins that this agent has not loaded.
_KEY_VARIABLE = re.compile(r".*_API_KEY|AGENT_\w*(?<!MAX_)(?<!TOTAL_)(_KEYS|TOKENS?|SECRET)", re.IGNORECASE)


class Secrets:
    """What an agent masks, as `agent.secrets`: the secret values that it knows, and all that has a secret's shape."""

    def __init__(self, settings: Settings, key_variables: Iterable[str]) -> None:
        self._settings = [setting for setting in settings.declared.values() if setting.secret]
        self._withheld = {*key_variables, *(name for setting in self._settings for name in setting.variables)}
        self._values: list[str] = []
        self._labelled: dict[str, str] = {}
        self._lock = threading.Lock()
        self._files = SecretFiles(self._learn_credentials)
        named = (name for name in settings.environ if secret_shapes.names_a_credential(name))
        self._learn_credentials(Credential(f"{name}=", settings.environ[name].strip()) for name in named)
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
                self._remember([text])

    def _remember(self, values: Iterable[str]) -> None:
        spellings = {form for value in values for form in (value, json.dumps(value)[1:-1])}
        with self._lock:
            self._values = sorted(spellings.union(self._values), key=len, reverse=True)

    def _learn_credentials(self, credentials: Iterable[Credential]) -> None:
        """One that could be an ordinary word or number is masked only after its name."""
        distinct, labelled = [], {}
        for label, value in islice(credentials, _MOST_IN_A_FILE):
            is_location = "://" in value or (value.startswith(("/", "~", "./")) and _exists(value))
            if len(value) < _SHORTEST_PIECE or is_location or secret_shapes.is_stand_in(value):
                continue
            is_wordlike = value.isdigit() or (value.islower() and not any(map(str.isdigit, value)))
            shortest = 8 if not is_wordlike else 12 if "pass" in label.lower() else SHORTEST_MASKED
            if len(value) >= shortest:
                distinct.append(value)
            else:
                labelled[label + value] = label + MASK
        self._remember(distinct)
        self._labelled = self._labelled | labelled

    def _inherit(self, other: Secrets) -> None:
        self._withheld |= other._withheld
        self._labelled = self._labelled | other._labelled
        with self._lock:
            self._values = sorted({*self._values, *other._values}, key=len, reverse=True)

    def mask(self, value: Any, *, shapes: bool = True) -> Any:
        """Text or data with each secret replaced, whether it is known by value or by shape.

        Containers, dataclasses and pydantic models keep their types, and are copied only if they hold a secret.

        Args:
            value: Any text or data.
            shapes: False masks only known values, for a reader whose job may be to look for secrets.
        """
        return self._mask(value, shapes, set())

    def _mask(self, value: Any, shapes: bool, above: set[int]) -> Any:
        if isinstance(value, str):
            return self._mask_text(value, shapes) if len(value) >= _SHORTEST_TEXT else value
        if value is None or len(above) == _DEEPEST or id(value) in above or not (parts := _parts_of(value)):
            return value
        above.add(id(value))
        masked = [self._mask(part, shapes, above) for part in parts]
        above.remove(id(value))
        return value if all(map(operator.is_, masked, parts)) else _rebuilt(value, masked)

    def _mask_text(self, text: str, shapes: bool) -> str:
        if shapes and (spans := sorted(secret_shapes.find(text))):
            pieces, position = [], 0
            for start, end in spans:
                pieces += [text[position:start], MASK] if start >= position else []
                position = max(position, end)
            text = "".join([*pieces, text[position:]])
        for secret in self._values:
            if secret in text:
                text = text.replace(secret, MASK)
        for written, masked in self._labelled.items():
            if written in text:
                text = re.sub(rf"{re.escape(written)}(?![\w(.])", masked.replace("\\", r"\\"), text)
        return text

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


def _exists(path: str) -> bool:
    return os.path.exists(os.path.expanduser(path))


def _field_names(value: Any) -> list[str]:
    kind = type(value)
    names = getattr(kind, "__dataclass_fields__", None) or getattr(kind, "__pydantic_fields__", ())
    return [name for name in names if hasattr(value, name)]


def _parts_of(value: Any) -> list[Any]:
    if isinstance(value, dict):
        return [*value, *value.values()]
    if isinstance(value, list | tuple | set | frozenset):
        return list(value)
    return [getattr(value, name) for name in _field_names(value)]


def _rebuilt(value: Any, parts: list[Any]) -> Any:
    if isinstance(value, dict):
        return dict(zip(parts[: len(value)], parts[len(value) :], strict=True))
    if hasattr(value, "_make"):
        return value._make(parts)
    for kind in (list, tuple, set, frozenset):
        if isinstance(value, kind):
            return kind(parts)
    rebuilt = copy.copy(value)
    for name, part in zip(_field_names(value), parts, strict=True):
        object.__setattr__(rebuilt, name, part)  # it may be frozen
    return rebuilt
