"""The diff as the model sees it, and the model's answer as a review."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from agent_core import Json
from markdown_it import MarkdownIt
from markdown_it.token import Token

MOST_COMMENTS = 50
LONGEST_BODY = 60_000  # GitHub takes 65,536 characters
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
_FINDING = re.compile(r"(?:[-*] |\d+\. )?[*`]{0,3}([^\s:`*][^:`*\n]{0,500}):(\d{1,9})(?:-\d+)?[*`:]{0,4}\s+(?:[-–—] )?")
# A line that is not indented begins a new block, unless it is inside a code fence.
_BLOCK = re.compile(
    r"(?:^```.*\n(?:(?!```).*\n)*```.*|.*)\n(?:^[ \t].*\n|^\n(?=[ \t`])|^```.*\n(?:(?!```).*\n)*```.*\n)*", re.M
)
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_LIVE = re.compile(r"[<@]|!(?=\[)|&(?=#|commat;)")


def numbered(patch: str) -> Iterator[tuple[int | None, str]]:
    """Each line of a patch, with its number in the new file if it has one."""
    number = 0
    for line in patch.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        if number and not hunk and not line.startswith(("-", "\\")):
            yield number, line
            number += 1
        else:
            yield None, line


def render_diff(files: Sequence[Json], budget: int) -> tuple[str, list[str]]:
    """As many whole files as fit, and the names of the rest."""
    shown, left_out = [], []
    for file in files:
        lines = (f"{number or '':>5} {line}" for number, line in numbered(file.get("patch") or "(no text diff)"))
        text = "\n".join((f"=== {file['filename']} ({file.get('status', 'modified')})", *lines))
        if len(text) > budget or (file.get("changes") and not file.get("patch")):
            left_out.append(file["filename"])
        else:
            budget -= len(text)
            shown.append(text)
    return "\n\n".join(shown), left_out


def inert(text: str) -> str:
    """Markdown that mentions nobody, loads no image and holds no HTML. Code is left fit to be copied."""
    lines = re.split(r"\r\n?|\n", text)
    harmless: set[int] = set()
    live: set[int] = set()  # the cells of a table share their line
    for block in _MARKDOWN.parse(text):
        if block.map and block.type in ("fence", "code_block", "inline"):
            (live if any(map(_is_live, block.children or ())) else harmless).update(range(*block.map))
    harmless -= live
    return "\n".join(line if n in harmless else _LIVE.sub("\\g<0>\u200b", line) for n, line in enumerate(lines))


def _is_live(token: Token) -> bool:
    shown = " ".join(map(str, (token.content, *token.attrs.values())))
    return token.type == "image" or (token.type != "code_inline" and bool(_LIVE.search(shown)))


def split_review(answer: str, files: Sequence[Json]) -> tuple[str, list[Json]]:
    """Findings on lines of the diff become comments. All else stays in the body, so nothing is lost."""
    lines = {(file["filename"], number) for file in files for number, _ in numbered(file.get("patch") or "")}
    body: list[str] = []
    comments: list[Json] = []
    for block in _BLOCK.findall(answer + "\n"):
        found = _FINDING.match(block)
        text = block[found.end() :].strip() if found else ""
        if found and text and (found[1], int(found[2])) in lines and len(comments) < MOST_COMMENTS:
            comments.append(
                {"path": found[1], "line": int(found[2]), "side": "RIGHT", "body": inert(text[:LONGEST_BODY])}
            )
        else:
            body.append(block)
    return "".join(body).strip(), comments
