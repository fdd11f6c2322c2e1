"""What every review is made of, whether of a working folder or a pull request."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from agent_core import Json, Session

REVIEW_CRITERIA = """Report real faults: wrong results, security holes, lost data, missing tests. Leave out taste.
Answer in Markdown: a short summary, then the findings, then any follow-ups.
Write each finding as one list item in this form, with the number that the diff shows beside the line:
- path/to/file.py:12: What is wrong, and how to mend it."""
"""What a reviewing model is told to look for, and the form of its answer."""

LARGEST_DIFF = 400_000  # characters
_MOST_NAMED = 100
_HUNK = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")


def numbered(patch: str) -> Iterator[tuple[int | None, str]]:
    """Each line of a patch, with its number in the new file if it has one.

    Args:
        patch: The hunks of one file.
    """
    number = 0
    for line in patch.removesuffix("\n").split("\n"):
        if hunk := _HUNK.match(line):
            number = int(hunk[1])
        if number and not hunk and not line.startswith(("-", "\\")):
            yield number, line
            number += 1
        else:
            yield None, line


async def show_changes(session: Session, files: Sequence[Json]) -> tuple[str, list[str]]:
    """Changed files for a prompt, with numbered lines: as many whole ones as fit the session's model.

    Args:
        session: The one that will review them.
        files: Each has "filename", and may have "status" and "patch". One with "changes" and no patch is too large.

    Returns:
        The text, and the names of the files that it only mentions.
    """
    budget = min(LARGEST_DIFF, 2 * await session.models.context_window())
    shown, left_out = [], []
    for file in files:
        lines = (f"{number or '':>5} {line}" for number, line in numbered(file.get("patch") or "(no text diff)"))
        text = "\n".join((f"=== {file['filename']} ({file.get('status', 'modified')})", *lines))
        if len(text) > budget or (file.get("changes") and not file.get("patch")):
            left_out.append(file["filename"])
        else:
            budget -= len(text)
            shown.append(text)
    diff = "\n\n".join(shown)
    rest = f"\n\nAlso changed, but too large to show; read them if you can: {list_files(left_out)}" if left_out else ""
    return f"<diff>\n{diff}\n</diff>{rest}", left_out


def list_files(names: Sequence[str]) -> str:
    """Names as Markdown code, with a count in place of all but the first hundred.

    Args:
        names: The files' names.
    """
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(f"`{name}`" for name in names[:_MOST_NAMED]) + more
