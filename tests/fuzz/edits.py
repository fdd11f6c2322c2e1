"""An edit is refused or changes only what it names, and its diff leads from the old text to the new.

The input is `file NUL old NUL new`.
"""

import re

from agent_core import ToolError
from agent_plugin_builtin_tools.diffing import unified_diff
from agent_plugin_builtin_tools.matching import replace

SEEDS = [
    b"one\r\ntwo\r\nthree\r\n\0one\ntwo\0one\n1.5\ntwo",
    b"def f():\n\tif a:  \n\t\treturn 1\n\0    if a:\n        return 1\0    if b:\n        return 1",
    'say “hi” – now\nx x\n\0say "hi" - now\0say "bye"'.encode(),
]
PLAIN = str.maketrans("‘’‚‛“”„‟‐‑‒–—―−", "''''\"\"\"\"-------")


def unix(text):
    return re.sub(r"\r\n?", "\n", text)


def ink(text):
    return "".join(text.translate(PLAIN).split())


def patched(text, diff):
    lines, result, position = re.findall(r"[^\n]*\n|[^\n]+", text), [], 0
    for line in diff.split("\n")[2:-1]:
        if hunk := re.match(r"@@ -(\d+)(,0)?", line):
            start = int(hunk[1]) - (not hunk[2])
            result, position = result + lines[position:start], start
        elif line[0] != "\\":
            position += (mark := line[0]) != "+"
            result += [line[1:] + "\n"] * (mark != "-")
        elif mark != "-":
            result[-1] = result[-1][:-1]
    return "".join(result + lines[position:])


def check(data):
    text, old, new = [*data.decode(errors="replace").split("\0"), "", ""][:3]
    assert patched(text, unified_diff(text, new, "f")) == new
    mixed = re.search(r"\r(?!\n)", text) or "\r" in old + new
    try:
        edited, count = replace(text, old, new)
    except ToolError:
        assert mixed or old in ("", new) or len(re.findall(f"(?={re.escape(old)})", unix(text))) != 1
        return
    assert count == 1
    before, gone = ink(text), ink(old)
    starts = (start for start in range(len(before) + 1) if before.startswith(gone, start))
    assert any(ink(edited) == before[:start] + ink(new) + before[start + len(gone) :] for start in starts)
    if not mixed and old in unix(text):
        assert unix(edited) == unix(text).replace(old, new)
        assert unix(replace(text, old, new, everywhere=True)[0]) == unix(edited)
    if not mixed and text.count("\r\n") == text.count("\n") > 0:
        assert edited.count("\r\n") == edited.count("\n")
