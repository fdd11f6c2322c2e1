"""The write and edit tools."""

from __future__ import annotations

import os
import stat
import threading
from pathlib import Path
from typing import NamedTuple

from agent_core import MASK, Effect, Json, Session, ToolContext, ToolError, ToolResult
from agent_core.kit.files import atomic_write

from .diffing import unified_diff
from .matching import replace
from .seen import Seen, last_seen, remember, remember_shown, stamp_of
from .textfile import LARGEST_EDITABLE, NAME_THE_ENCODING, Format, has_undecoded_bytes, printable

LONGEST_STORED_DIFF = 50_000

# Nothing is awaited between reading and writing, which serialises one event loop; this covers the others.
_WRITING = threading.Lock()


class _Change(NamedTuple):
    old: bytes | None
    new: bytes
    diff: str
    report: str


async def preview(session: Session, arguments: Json) -> str:
    """The diff to approve. From now on, a change to the file stops the call."""
    path = session.resolve(arguments["path"])
    seen = await last_seen(session, path)
    try:
        change = _plan(path, arguments, seen)
    except ToolError as error:
        if session.rights.judge(Effect("read", arguments["path"])).action == "run":
            raise  # Nobody need be asked about a change that cannot be made.
        # The error may quote the file, which the model must not see without a yes.
        return f"This change cannot be made. If you allow it, the model is told:\n{error}"
    if seen is None:
        await remember_shown(session, Seen(str(path), stamp_of(change.old)))
    return change.diff


async def apply(context: ToolContext, arguments: Json) -> ToolResult:
    path = context.session.resolve(arguments["path"])
    seen = await last_seen(context.session, path, context)
    with _WRITING:
        change = _plan(path, arguments, seen)
        if _content(path, arguments["path"]) != change.old:  # Planning a large edit takes a while.
            raise _stale(arguments["path"])
        report, replaces, known = change.report, "content" in arguments, bool(seen and seen.whole)
        try:
            if change.new != change.old:
                if replaces and change.old and not known:
                    report += _keep_copy(context.session, path, change.old)
                atomic_write(path, change.new)
        except OSError as error:
            raise ToolError(f"Cannot write {arguments['path']}: {error.strerror}. Nothing was changed.") from None
    added, removed = (change.diff.count(f"\n{mark}", change.diff.find("\n@@")) for mark in "+-")
    details = {"summary": f"+{added} -{removed}", "diff": context.session.mask(change.diff)}
    if len(change.diff) > LONGEST_STORED_DIFF:
        details["diff"] = details["diff"][:LONGEST_STORED_DIFF].rpartition("\n")[0] + "\n[the rest is left out]\n"
    details |= remember(
        context, Seen(str(path), stamp_of(change.new), seen.encoding if seen else "", replaces or known)
    )
    return ToolResult(report, details=details)


def _keep_copy(session: Session, path: Path, content: bytes) -> str:
    """What the model has not seen, it cannot put back. The model may read the copy, so a secret gets none."""
    from agent_core.kit.output import spill_file

    verdict = session.rights.judge(Effect("read", str(path), indirect=True))
    if verdict.sensitive or verdict.action == "refuse":
        return " You had not read all of it."
    atomic_write(copy := spill_file(session.workspace.spill_dir, path.name), content, private=True)
    return f" You had not read all of it; restore what should have stayed from {copy}"


def _plan(path: Path, arguments: Json, seen: Seen | None) -> _Change:
    name, whole = arguments["path"], "content" in arguments
    given: str = arguments["content" if whole else "new_string"]
    if MASK in given:
        raise ToolError(f"The text holds {MASK}, which stands for a hidden secret. Use edit on the text around it.")
    if name.endswith(("/", os.sep)):
        raise ToolError(f"{name} names a folder. Give a file's path; its folders are created.")
    old = _content(path, name)
    if old is None and not whole:
        raise ToolError(f"There is no file {name}. Use find to locate it, or write to create it.")
    if old is not None and seen and seen.stamp != stamp_of(old):
        raise _stale(name)
    form = Format.of(old or b"", seen.encoding if seen and old else None)
    if form.is_binary(old or b""):
        raise ToolError(f"{name} is binary, so it was left alone. If it is text, {NAME_THE_ENCODING}.")
    before = form.decode(old or b"")
    if has_undecoded_bytes(before) and not given.isascii():
        raise ToolError(f"{name} is not {form.codec}, so only ASCII can be put in it. First {NAME_THE_ENCODING}.")
    if whole:
        after = _with_endings_of(before, given.removeprefix("\ufeff") if form.mark else given)
        report = f"{'Created' if old is None else 'Replaced'} {name}."
    else:
        if form.encode(before) != old:
            raise ToolError(f"{name} does not survive a round trip through {form.codec}, so it was left alone.")
        after, count = replace(before, arguments["old_string"], given, everywhere=arguments["replace_all"])
        report = f"Edited {name}." if count == 1 else f"Edited {name} in {count} places."
    return _Change(old, form.encode(after), printable(unified_diff(before, after, name)), report)


def _content(path: Path, name: str) -> bytes | None:
    try:
        info = path.stat()
        if not stat.S_ISREG(info.st_mode):
            raise ToolError(f"{name} is a folder or a special file. Give the path of an ordinary file.")
        if info.st_size > LARGEST_EDITABLE:
            raise ToolError(f"{name} is over {LARGEST_EDITABLE // 10**6} MB. Change it with a command instead.")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot open {name}: {error.strerror}.") from None


def _stale(name: str) -> ToolError:
    return ToolError(f"{name} has changed since it was read, so it was left alone. Read it again and keep that change.")


def _with_endings_of(before: str, text: str) -> str:
    """A model sees and writes bare newlines, so a file that mostly has CRLF keeps it."""
    mostly_crlf = 2 * before.count("\r\n") > before.count("\n")
    return text.replace("\n", "\r\n") if mostly_crlf and "\r" not in text else text
