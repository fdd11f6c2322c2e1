"""The provider's own finish reason, which litellm replaces with "stop" even if it is an error or unknown."""

from __future__ import annotations

import contextlib
import importlib
from collections.abc import Iterator
from contextvars import ContextVar
from typing import Any

_FULL_WINDOW = ("model_context_window_exceeded", "model_length")
_hidden: ContextVar[list[str] | None] = ContextVar("hidden finish reasons", default=None)


class _Watched(dict[str, str]):
    """litellm's table of reasons. It gives the same answers, and notes the words that lose their meaning."""

    def get(self, reason: Any, default: Any = None) -> Any:
        mapped, hidden = super().get(reason), _hidden.get()
        is_word = isinstance(reason, str) and reason not in ("", "stop", "FINISH_REASON_UNSPECIFIED")
        if hidden is not None and is_word and (mapped in (None, "stop") or reason in _FULL_WINDOW):
            hidden.append(reason)
        return default if mapped is None else mapped


@contextlib.contextmanager
def hidden_reasons() -> Iterator[list[str]]:
    """litellm keeps the word nowhere on most routes, so its table is the one place to see it."""
    helpers = vars(importlib.import_module("litellm.litellm_core_utils.core_helpers"))
    if type(table := helpers.get("_FINISH_REASON_MAP")) is dict:
        helpers["_FINISH_REASON_MAP"] = _Watched(table)
    reasons: list[str] = []
    token = _hidden.set(reasons)
    try:
        yield reasons
    finally:
        _hidden.reset(token)
