"""Files of standing instructions."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple


class InstructionFile(NamedTuple):
    """A file of standing instructions, as the hook `register_instruction_files` gives it.

    It is read under the read rules, with its `@path` imports, and listed in the REPL.

    Attributes:
        path: An absolute path. A file that is not there is passed over.
        when: Holds the file back until a call touches a path of which this is true. It gets real, absolute paths.
        front_matter: Whether a leading `---` block is to be left out.
    """

    path: Path
    when: Callable[[Path], bool] | None = None
    front_matter: bool = False
