"""A patch is refused or read, and applying it adds and removes just as many lines as it says.

The input is `file NUL patch`.
"""

import re

from agent_core import ToolError
from agent_plugin_builtin_tools.patches import parse, patched
from agent_plugin_builtin_tools.spellings import patch_in

SEEDS = [
    b"def f():\r\n\treturn 1\r\n\0*** Begin Patch\n*** Update File: a\n@@ def f():\n-    return 1\n+    return 2\n"
    b"*** End Patch",
    b"a\nb\na\0<<'EOF'\n*** Begin Patch\n*** Update File: a\n*** Move to: b\n a\n+c\n*** End of File\n@@\n+d\n\n"
    b"*** Add File: c\n+x\n*** Delete File: d\n*** End Patch\nEOF",
]


def count(text):
    """The lines that hold anything but white space."""
    return sum(bool(line.strip()) for line in re.split(r"[\r\n]", text))


def check(data):
    text, _, patch = data.decode(errors="replace").partition("\0")
    try:
        patch_in(patch)
        files = parse(patch)
        results = [(file, patched(text, file.hunks)) for file in files if file.action == "Update"]
    except ToolError:
        return
    assert all(file.path for file in files)
    for file, result in results:
        lines = [line for hunk in file.hunks for line in hunk.lines]
        added, removed = (sum(count(line[1:]) for line in lines if line.startswith(mark)) for mark in "+-")
        assert count(result) == count(text) + added - removed
        assert any(line.startswith(("+", "-")) for line in lines) or result == text
