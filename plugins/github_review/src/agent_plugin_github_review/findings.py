"""The model's answer as a review."""

from __future__ import annotations

import re
from collections.abc import Sequence

from agent_core import Json
from agent_plugin_git import numbered
from markdown_it import MarkdownIt
from markdown_it.token import Token

MOST_COMMENTS = 50
LONGEST_BODY = 60_000  # GitHub takes 65,536 characters
_FINDING = re.compile(r"(?:[-*] |\d+\. )?[*`]{0,3}([^\s:`*][^:`*\n]{0,500}):(\d{1,9})(?:-\d+)?[*`:]{0,4}\s+(?:[-–—] )?")
# A line that is not indented begins a new block, unless it is inside a code fence.
_BLOCK = re.compile(
    r"(?:^```.*\n(?:(?!```).*\n)*```.*|.*)\n(?:^[ \t].*\n|^\n(?=[ \t`])|^```.*\n(?:(?!```).*\n)*```.*\n)*", re.M
)
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable("table")
_LIVE = re.compile(r"[<@]|!(?=\[)|&(?=#|commat;)")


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
