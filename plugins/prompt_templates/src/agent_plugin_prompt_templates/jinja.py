"""Rendering `.j2` templates. They may come from an untrusted project, so time and size are bounded too."""

from __future__ import annotations

import re
import time
from typing import Any

from agent_core import AgentError
from jinja2 import StrictUndefined, meta
from jinja2.exceptions import SecurityError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from .expansion import split_arguments

LONGEST_OUTPUT = 1_000_000
MOST_SECONDS = 2.0
_NAMED = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("*", "**"))

    def __init__(self) -> None:
        super().__init__(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
        self._deadline = time.monotonic() + MOST_SECONDS

    def call(self, context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if time.monotonic() > self._deadline:
            raise SecurityError(f"it takes more than {MOST_SECONDS:g} s")
        return super().call(context, function, *args, **kwargs)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        left_size, right_size = (len(each) if hasattr(each, "__len__") else abs(each) for each in (left, right))
        repeats = hasattr(left, "__len__") or hasattr(right, "__len__")
        if (operator == "**" and right_size > 100) or (repeats and left_size * right_size > LONGEST_OUTPUT):
            raise SecurityError(f"the result of {operator} is too large")
        return super().call_binop(context, operator, left, right)


def render(name: str, source: str, line: str) -> str:
    """The template sees `args` (a list), `arguments` (the line as typed), and each `key=value` by its key."""
    words = split_arguments(line)
    named = {match[1]: match[2] for word in words if (match := _NAMED.fullmatch(word))}
    values = named | {"args": [word for word in words if not _NAMED.fullmatch(word)], "arguments": line}
    environment, pieces, size = _Environment(), [], 0
    try:
        takes_arguments = bool(meta.find_undeclared_variables(environment.parse(source)))
        for piece in environment.from_string(source).generate(values):
            pieces.append(piece)
            if (size := size + len(piece)) > LONGEST_OUTPUT:
                raise SecurityError(f"it gives more than {LONGEST_OUTPUT:,} characters")
    except Exception as error:  # a template's expressions can raise anything
        where = f", line {number}" if (number := getattr(error, "lineno", None)) else ""
        remedy = " Give a value as key=value." if "is undefined" in str(error) else ""
        raise AgentError(f"The template {name}{where} cannot be rendered: {error}.{remedy}") from None
    text = "".join(pieces).strip()
    return text if takes_arguments or not line else f"{text}\n\n{line}"
