"""What write, edit and apply_patch would each do: the files that they name, and a plan for those."""

from __future__ import annotations

import os
from functools import partial
from pathlib import Path

from agent_core import Json, ToolError

from .changing import Plan
from .drafts import Drafts, stale
from .matching import Edit, replace_each, splits_a_word
from .patches import FilePatch, patched

MOST_EDITS = 1000


def writing(name: str, content: str, drafts: Drafts) -> str:
    draft = drafts[name]
    draft.overwrite(content)
    return f"{'Created' if draft.old is None else 'Replaced'} {draft.name}."


def editing(name: str, arguments: Json) -> Plan:
    given = arguments.get("edits") or []
    if arguments.get("old_string") or arguments.get("new_string") or not given:
        given = [arguments, *given]
    if any(each.get(key) is None for each in given for key in ("old_string", "new_string")):
        raise ToolError("Give both old_string and new_string, or a list of such pairs in edits.")
    if len(given) > MOST_EDITS:
        raise ToolError(f"One call takes up to {MOST_EDITS} edits.")
    everywhere = bool(arguments.get("replace_all"))
    edits = [Edit(each["old_string"], each["new_string"], each.get("replace_all", everywhere)) for each in given]
    return partial(_edit, name, edits)


def _edit(name: str, edits: list[Edit], drafts: Drafts) -> str:
    draft = drafts[name]
    if not draft.old and len(edits) == 1 and not edits[0].old:  # how Claude Code creates a file
        return writing(name, edits[0].new, drafts)
    count = 0

    def change(before: str) -> str:
        nonlocal count
        # Text that is still there can be replaced in a file that has changed, unless the change has touched it.
        if draft.outdated and any(splits_a_word(before, edit.old) for edit in edits):
            raise stale(draft.name)
        try:
            after, count = replace_each(before, edits)
        except ToolError as error:
            raise (
                ToolError(f"{draft.name} has changed since it was read. {error}") if draft.outdated else error
            ) from None
        return after

    draft.change_text(change, (edit.old for edit in edits), (edit.new for edit in edits))
    return f"Edited {draft.name}." if count == 1 else f"Edited {draft.name} in {count} places."


def _patched(name: str, file: FilePatch, before: str) -> str:
    try:
        return patched(before, file.hunks)
    except ToolError as error:
        raise ToolError(f"Nothing was changed. In {name}, {error}") from None


def patching(files: list[FilePatch], cwd: Path, drafts: Drafts) -> str:
    reports = []
    for file in files:
        draft = drafts[file.path]
        moves = bool(file.move_to) and drafts[file.move_to] is not draft
        if (moves or file.action == "Delete") and os.path.islink(cwd / os.path.expanduser(file.path)):
            raise ToolError(f"{file.path} is a link. Move or delete it with a command. Nothing was changed.")
        if file.action == "Add":
            reports.append(writing(file.path, file.added, drafts))
        elif file.action == "Delete":
            draft.delete()
            reports.append(f"Deleted {draft.name}.")
        elif file.hunks:
            lines = [line for hunk in file.hunks for line in hunk.lines]
            added = [line for line in lines if line.startswith("+")]
            draft.change_text(partial(_patched, draft.name, file), set(lines).difference(added), added)
            reports.append(f"Edited {draft.name}.")
        if moves:
            draft.move_to(drafts[file.move_to])
            reports.append(f"Moved {draft.name} to {file.move_to}.")
    return " ".join(reports) or "Nothing was changed."
