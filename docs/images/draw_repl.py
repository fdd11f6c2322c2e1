"""Draws docs/images/repl.svg: the real command in a pseudo-terminal, with real tools and scripted replies.

Run it with the test environment's Python. It needs git.
"""

from __future__ import annotations

import itertools
import os
import subprocess
import sys
import tempfile
from html import escape
from pathlib import Path
from typing import Any

from agent_core import Usage
from agent_core.testing import Reply, ScriptedServer, call

sys.path.insert(0, str(Path(__file__).parents[2]))

from tests.core.repl.helpers import Terminal

COLUMNS, CELL, LINE, MARGIN = 88, 8.4, 19, 18
DARK = {
    "paper": "#14171c",
    "default": "#d8dee9",
    "red": "#f47067",
    "green": "#6bc46d",
    "brown": "#daaa3f",
    "magenta": "#dcbdfb",
    "cyan": "#56d4dd",
}
PROMPT = "Fix the discount bug in @cart.py and push it"
FILES = {
    "cart.py": "def total(prices, discount=0):\n    subtotal = sum(prices)\n    return subtotal + discount\n",
    "test_cart.py": "from cart import total\n\n\ndef test_discount():\n    assert total([10, 5], 3) == 12\n",
    ".gitignore": "__pycache__\n",
}
TESTS = "pytest -q --tb=no"
EDIT = {"path": "cart.py", "old_string": "subtotal + discount", "new_string": "subtotal - discount"}
ANSWER = """`cart.py` **added** the discount. Now it comes off:

```python
assert total([10, 5], discount=3) == 12  # was 18
```"""


def make_project(home: Path) -> Path:
    (project := home / "shop").mkdir()
    for name, text in FILES.items():
        (project / name).write_text(text)
    author = ("-c", "user.name=shop", "-c", "user.email=shop@example.com")
    for arguments in (("init", "-b", "main"), ("add", "."), (*author, "commit", "-m", "Start")):
        subprocess.run(["git", *arguments], cwd=project, check=True, capture_output=True)
    return project


def replies() -> list[Reply]:
    push = call("bash", command='git commit -am "Fix discount" && git push')
    steps = [("", call("bash", command=TESTS)), ("", call("edit", **EDIT)), ("", call("bash", command=TESTS))]
    return [Reply(text, [each], usage=Usage(4000, 90)) for text, each in (*steps, (ANSWER, push))]


class FaintAsBlink(Terminal):
    """The emulator keeps no faint attribute, so that travels as blinking, which the REPL never uses."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        select = self.screen.select_graphic_rendition

        def translated(*codes: int, **more: Any) -> None:
            select(*(codes if {38, 48} & set(codes) else (5 if code == 2 else code for code in codes)), **more)

        self.screen.select_graphic_rendition = translated
        self._stream = type(self._stream)(self.screen)


def as_svg(terminal: Terminal, colours: dict[str, str]) -> str:
    rows = len(terminal.text.split("\n"))
    width, height = round(COLUMNS * CELL + 2 * MARGIN), rows * LINE + 2 * MARGIN
    shapes = [f'<rect width="{width}" height="{height}" rx="8" fill="{colours["paper"]}"/>']
    for row in range(rows):
        cells = enumerate(terminal.screen.buffer[row][column] for column in range(COLUMNS))
        for style, group in itertools.groupby(cells, lambda cell: cell[1]._replace(data="")):
            run = list(group)
            text, ink = "".join(cell.data for _, cell in run), colours.get(style.fg, f"#{style.fg}")
            left, top = MARGIN + run[0][0] * CELL, MARGIN + row * LINE
            if style.reverse or style.bg != "default":
                fill, ink = (ink, colours["paper"]) if style.reverse else (f"#{style.bg}", ink)
                shapes.append(
                    f'<rect x="{left:.1f}" y="{top}" width="{len(text) * CELL:.1f}" height="{LINE}" fill="{fill}"/>'
                )
            if text := text.rstrip():
                looks = {
                    'font-weight="bold"': style.bold,
                    'font-style="italic"': style.italics,
                    'opacity=".6"': style.blink,
                }
                place = f'x="{left:.1f}" y="{top + 14}" textLength="{len(text) * CELL:.1f}" fill="{ink}"'
                attributes = " ".join((place, *(look for look, is_on in looks.items() if is_on)))
                shapes.append(f"<text {attributes}>{escape(text).replace(' ', '&#160;')}</text>")
    font = 'font-family="Menlo,Consolas,DejaVu Sans Mono,monospace" font-size="14"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" {font}>'
    return "\n".join((opening, *shapes, "</svg>\n"))


def converse(home: Path) -> Terminal:
    project = make_project(home)
    with ScriptedServer(replies()) as server:
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        environment = {"HOME": str(home), "PATH": path, "TERM": "xterm-256color", "LANG": "C.UTF-8"}
        environment["PYTHONDONTWRITEBYTECODE"] = "1"  # the edit keeps the file's size and, it may be, its second
        environment["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        flags = ["--trust", "--mode", "edits", "--allow-permission", "tool.bash(pytest *)", "-m", "gpt-5.5"]
        argv = [sys.executable, "-m", "agent_core", *flags, "-u", server.url, "-i", PROMPT]
        terminal = FaintAsBlink(argv, environment, columns=COLUMNS, rows=60, cwd=project)
        try:
            terminal.expect("Letter, then Enter")
            terminal.read(0.5)
        finally:
            terminal.close()
    return terminal


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        picture = as_svg(converse(Path(folder).resolve()), DARK)
        assert Path(folder).name not in picture and sys.prefix not in picture
    Path(__file__).with_name("repl.svg").write_text(picture, encoding="utf-8")
