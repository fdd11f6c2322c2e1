"""The one way in which write, edit and apply_patch change files: plan, show, check, then all or nothing."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from agent_core import DocumentReader, Effect, Session, ToolContext, ToolError, ToolResult, in_thread
from agent_core.kit.files import atomic_write

from .drafts import Draft, Drafts, content_of, stale
from .seen import knowledge_of, remember, remember_shown

LONGEST_STORED_DIFF = 50_000
LONGEST_PREVIEW = 1_000_000
_ATTEMPTS = 10

# Nothing is awaited between checking and writing, which serialises one event loop; this covers the others.
_WRITING = threading.Lock()

Plan = Callable[[Drafts], str]  # fills in the drafts, and returns what the model is told


async def preview(session: Session, names: Sequence[str], plan: Plan) -> str:
    """The diff to approve. From now on, a change to one of the files stops the call."""
    try:
        drafts, _ = await _planned(session, names, plan)
    except ToolError as error:
        if all(session.rights.judge(Effect("read", name)).action == "run" for name in names):
            raise  # Nobody need be asked about a change that cannot be made.
        # The error may quote the file, which the model must not see without a yes.
        return f"This change cannot be made. If you allow it, the model is told:\n{error}"
    for draft in drafts:
        await remember_shown(session, draft.path, draft.old)
    return await in_thread(_shortened, session, await in_thread(_diffs, drafts), LONGEST_PREVIEW)


async def apply(context: ToolContext, names: Sequence[str], plan: Plan) -> ToolResult:
    session = context.session
    for _ in range(_ATTEMPTS):  # Planning takes a while, in which another call may change a file.
        drafts, report = await _planned(session, names, plan, context)
        for draft in drafts:
            draft.require_as_approved()
        diffs = await in_thread(_diffs, drafts)
        with _WRITING:
            if all(content_of(draft.path, draft.name) == draft.old for draft in drafts):
                notes = _commit(session, drafts)
                break
    else:
        raise stale(names[0])
    details = remember(context, *(draft.as_seen() for draft in drafts))
    added, removed = (sum(diff.count(f"\n{mark}", diff.find("\n@@")) for diff in diffs) for mark in "+-")
    details |= {"summary": f"+{added} -{removed}", "diff": _shortened(session, diffs, LONGEST_STORED_DIFF)}
    if errors := await in_thread(lambda: list(filter(None, map(Draft.syntax_error, drafts)))):
        details["summary"] += ", syntax error"
    return ToolResult("\n".join([report + notes, *errors]), details=details)


async def _planned(
    session: Session, names: Sequence[str], plan: Plan, context: ToolContext | None = None
) -> tuple[list[Draft], str]:
    paths = {name: session.resolve(name) for name in names}
    knowledge = {path: await knowledge_of(session, path, context) for path in paths.values()}
    drafts = Drafts(paths, knowledge, session.find_service(DocumentReader))
    report = await in_thread(plan, drafts)
    return drafts.opened, report


def _diffs(drafts: list[Draft]) -> list[str]:
    return [draft.diff() for draft in drafts]


def _shortened(session: Session, diffs: list[str], most: int) -> str:
    """Masked before it is cut, or the cut could leave half a secret."""
    diff = "".join(diffs)
    masked = session.mask(diff[: 2 * most])
    return masked if len(diff) <= most else masked[:most].rpartition("\n")[0] + "\n[the rest is left out]\n"


def _commit(session: Session, drafts: list[Draft]) -> str:
    """Write them all, or put back those that were written. Returns more for the model to know."""
    notes = ""
    done: list[tuple[Draft, int | None]] = []
    # Deleting comes last, so that a crash in the middle of a move leaves both files rather than none.
    for draft in sorted((each for each in drafts if each.new != each.old), key=lambda each: each.new is None):
        it = "it" if len(drafts) == 1 else draft.name
        try:
            if draft.discards_unread:
                notes += f" You had not read all of {it}{_keep_copy(session, draft.path, draft.old or b'')}"
            elif draft.outdated:
                notes += f" There are other changes in {it} since you read it; they were kept."
            mode = draft.path.stat().st_mode if draft.old is not None else None
            _put(draft.path, draft.new, draft.mode)
            done.append((draft, mode))
        except OSError as error:
            raise ToolError(f"Cannot write {draft.name}: {error.strerror}. {_roll_back(done)}") from None
    return notes


def _put(path: Path, content: bytes | None, mode: int | None) -> None:
    if content is None:
        path.unlink()
        return
    atomic_write(path, content, private=mode is not None and not mode & 0o077)
    if mode is not None:
        with suppress(PermissionError):  # another user's file
            path.chmod(mode)


def _roll_back(done: list[tuple[Draft, int | None]]) -> str:
    stuck = []
    for draft, mode in reversed(done):
        try:
            _put(draft.path, draft.old, mode)
        except OSError:
            stuck.append(draft.name)
    return f"These stay changed: {', '.join(stuck)}." if stuck else "Nothing was changed."


def _keep_copy(session: Session, path: Path, content: bytes) -> str:
    """What the model has not seen, it cannot put back. The model may read the copy, so a secret gets none."""
    from agent_core.kit.output import spill_file

    verdict = session.rights.judge(Effect("read", str(path), indirect=True))
    if verdict.sensitive or verdict.action == "refuse":
        return "."
    atomic_write(copy := spill_file(session.workspace.spill_dir, path.name), content, private=True)
    return f"; restore what should have stayed from {copy}"
