"""The program that renders one template: JSON in, JSON out, within limits of time and memory."""

import json
import sys
from contextlib import suppress
from typing import Any

from jinja2 import StrictUndefined, meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

LONGEST_OUTPUT = 1_000_000
MOST_SECONDS = 2
MOST_MEMORY = 500_000_000


def _render(source: str, values: dict[str, Any]) -> dict[str, Any]:
    environment = ImmutableSandboxedEnvironment(undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    pieces, size = [], 0
    try:
        takes_arguments = bool(meta.find_undeclared_variables(environment.parse(source)))
        for piece in environment.from_string(source).generate(values):
            pieces.append(piece)
            if (size := size + len(piece)) > LONGEST_OUTPUT:
                raise ValueError(f"it gives more than {LONGEST_OUTPUT:,} characters")
    except MemoryError:
        return {"error": "a value in it is too large", "line": None}
    except Exception as error:  # a template's expressions can raise anything
        return {"error": str(error), "line": getattr(error, "lineno", None)}
    return {"text": "".join(pieces), "takes_arguments": takes_arguments}


if __name__ == "__main__":
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_CPU, MOST_SECONDS), (resource.RLIMIT_AS, MOST_MEMORY)):
            with suppress(ValueError, OSError):  # macOS refuses a limit on memory
                resource.setrlimit(kind, (most, most))
    json.dump(_render(**json.load(sys.stdin)), sys.stdout)
