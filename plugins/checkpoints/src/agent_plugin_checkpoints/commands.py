"""The slash commands."""

from __future__ import annotations

import itertools
import time
from collections.abc import Awaitable, Callable, Sequence

from agent_core import AgentError, ConfigError, Entry, Session, command, suggestion

from . import CHECKPOINTS, REWIND_ENTRY
from .plan import History, Plan, plan_restoring, plan_undoing
from .restore import carry_out
from .shadow import Named, Shadow
from .steps import Step, steps_in

SAFETY_NAME = "before-restore"
_LONGEST_DIFF = 200_000
_PATHS_AT_ONCE = 200


def _arguments(session: Session, args: str) -> tuple[str, bool]:
    """The rest of the line, and whether --force was given."""
    if session.running:
        raise AgentError("A run is in progress. Stop it, or wait for it to end.")
    words = args.split()
    return " ".join(word for word in words if word != "--force"), "--force" in words


def _turn_starts(branch: Sequence[Entry]) -> list[int]:
    prompts = (entry.kind == "message" and entry.data.role == "user" and not entry.data.origin for entry in branch)
    return list(itertools.compress(itertools.count(), prompts))


def _brief(entry: Entry) -> str:
    return " ".join(entry.data.text[:200].split())[:60]


def _last_rewind(branch: Sequence[Entry]) -> Entry | None:
    """The latest undo or restore, if the conversation has not gone on since."""
    last = next((entry for entry in reversed(branch) if entry.kind in ("rewind", "message")), None)
    return last if last and last.kind == REWIND_ENTRY else None


async def _rewind(
    session: Session, make_plan: Callable[[], Awaitable[Plan]], force: bool, head: str | None, name: str = ""
) -> str:
    step, report = await carry_out(session, Shadow(session), make_plan, force)
    origin = session.log.head
    await session.move_to(head)
    await session.append(REWIND_ENTRY, {"from": origin, "step": step, "checkpoint": name})
    return report


async def _undo_from(session: Session, branch: Sequence[Entry], start: int, force: bool) -> None:
    steps = steps_in(branch[start:])
    report = await _rewind(session, lambda: plan_undoing(Shadow(session), steps), force, branch[start].parent)
    if not session.settings[CHECKPOINTS]:
        report += "\nSnapshots are switched off (the setting checkpoints), so other changes to files remain."
    session.ui.print(f"Went back to before: {_brief(branch[start])}\n{report}\n/redo reverses this.")


async def _reverse(session: Session, rewind: Entry, force: bool) -> None:
    shadow, step = Shadow(session), Step(**rewind.data["step"])
    _, report = await carry_out(session, shadow, lambda: plan_undoing(shadow, [step]), force)
    await session.move_to(rewind.data["from"])
    session.ui.print(f"Reversed the {'restore' if rewind.data['checkpoint'] else 'undo'}.\n{report}")


@command(hint="[TURNS] [--force]")
async def undo(session: Session, args: str) -> None:
    """Take back the last turn: its messages, and what it did to files."""
    count, force = _arguments(session, args)
    branch = await session.log.branch()
    starts, rewind = _turn_starts(branch), _last_rewind(branch)
    if rewind and rewind.data["checkpoint"] and not count:
        await _reverse(session, rewind, force)
    elif not starts:
        raise AgentError("There is nothing to undo in this conversation. For an earlier one, use agent -c -p /undo.")
    elif (count or "1") not in map(str, range(1, len(starts) + 1)):
        raise ConfigError(f"Usage: /undo [TURNS] [--force], with 1 to {len(starts)} turns.")
    else:
        await _undo_from(session, branch, starts[-int(count or 1)], force)


@command(hint="[--force]")
async def redo(session: Session, args: str) -> None:
    """Reverse the last /undo or checkpoint restore."""
    _, force = _arguments(session, args)
    if not (rewind := _last_rewind(await session.log.branch())):
        raise AgentError("There is nothing to redo: the last thing in this conversation was no undo or restore.")
    await _reverse(session, rewind, force)


def _names(session: Session, typed: str = "") -> list[str]:
    return list(Shadow(session).named())


def _named(session: Session, name: str) -> Named:
    if name not in (named := Shadow(session).named()):
        raise ConfigError(f"There is no checkpoint {name!r}.{suggestion(name, named)} /checkpoint list shows them.")
    return named[name]


def _numbered_turns(branch: Sequence[Entry]) -> dict[str, int]:
    return {str(number): start for number, start in enumerate(_turn_starts(branch), 1)}


@command(hint="[last|CHECKPOINT]", complete=lambda session, typed: ["last", *_names(session)])
async def diff(session: Session, args: str) -> None:
    """Show how the files that the agent changed differ from before."""
    shadow, branch = Shadow(session), await session.log.branch()
    starts = {"": 0, "last": max(_turn_starts(branch), default=0), **_numbered_turns(branch)}
    if args in starts:
        history = await History.of(shadow, steps_in(branch[starts[args] :]))
        origins, missed = history.origins, history.missed
        now = await shadow.snapshot_of(list(origins)) if origins else None
    else:
        checkpoint = _named(session, args)
        plan = await plan_restoring(shadow, checkpoint)
        origins, missed, now = dict.fromkeys(plan.moves, checkpoint.commit), plan.missed, plan.now
    patch = b""
    for origin, group in itertools.groupby(origins, origins.__getitem__):
        while now and len(patch) <= _LONGEST_DIFF and (paths := list(itertools.islice(group, _PATHS_AT_ONCE))):
            patch += await shadow.git("diff-tree", "-p", origin, now.commit, "--", *paths)
    text = session.mask(patch.decode(errors="replace"))
    session.ui.print(text[:_LONGEST_DIFF] or "No changes.", "diff" if text else "")
    if len(text) > _LONGEST_DIFF:
        session.ui.print(f"The diff goes on; {len(origins):,} files changed in all.", "warning")
    for path, why in missed.items():
        session.ui.print(f"Not shown: {path} ({why})", "dim")


async def _present(session: Session, name: str) -> Named:
    shadow = Shadow(session)
    now = await shadow.snapshot()
    skipped = {path: each.reason for path, each in now.skipped.items()}
    return Named(name, now.commit, skipped, session.log.head, session.id, time.time())


async def _create(session: Session, name: str, force: bool) -> None:
    taken = _names(session)
    name = name or next(name for number in itertools.count(1) if (name := f"checkpoint-{number}") not in taken)
    if name.isdigit() or name == "last" or (name in taken and not force):
        raise ConfigError(f"The name {name} is taken; numbers stand for turns. Choose another.")
    await Shadow(session).name(await _present(session, name))
    session.ui.print(f"Created the checkpoint {name}. /checkpoint restore {name} comes back to it.")


async def _list(session: Session, name: str, force: bool) -> None:
    branch = await session.log.branch()
    rows = [
        (number, branch[start].time, f"before: {_brief(branch[start])}")
        for number, start in _numbered_turns(branch).items()
    ]
    rows += [(each.name, each.time, "named") for each in Shadow(session).named().values()]
    rows.sort(key=lambda row: row[1])
    if rows:
        shown = [(name, time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)), what) for name, moment, what in rows]
        session.ui.table(("CHECKPOINT", "TIME", "STATE"), shown)
    else:
        session.ui.print("There are no checkpoints yet. Every turn makes one, and so does /checkpoint create NAME.")


async def _restore(session: Session, name: str, force: bool) -> None:
    shadow, branch = Shadow(session), await session.log.branch()
    if name in (turns := _numbered_turns(branch)):
        return await _undo_from(session, branch, turns[name], force)
    wanted, safety = _named(session, name), await _present(session, SAFETY_NAME)
    ours = wanted.session_id == session.id or any(entry.id == wanted.head for entry in await session.log.tree())
    await shadow.name(safety)
    head = wanted.head if ours else session.log.head
    report = await _rewind(session, lambda: plan_restoring(shadow, wanted), force, head, name)
    scope = "" if ours else " It was made in another conversation, so this one's messages stay."
    session.ui.print(
        f"Went back to the checkpoint {name}.{scope}\n{report}\n"
        f"/undo reverses this, and so does /checkpoint restore {SAFETY_NAME}."
    )
    return None


async def _remove(session: Session, name: str, force: bool) -> None:
    await Shadow(session).forget(_named(session, name).name)
    session.ui.print(f"Removed the checkpoint {name}.")


_ACTIONS = {"list": _list, "create": _create, "restore": _restore, "rm": _remove}


def _complete(session: Session, typed: str) -> list[str]:
    action, space, _ = typed.partition(" ")
    return [f"{action} {name}" for name in _names(session)] if space and action in ("restore", "rm") else [*_ACTIONS]


@command(hint="list|create [NAME]|restore NAME|rm NAME", complete=_complete)
async def checkpoint(session: Session, args: str) -> None:
    """Name the present state of files and conversation, or go back to one."""
    rest, force = _arguments(session, args)
    action, _, name = (rest or "list").partition(" ")
    if action not in _ACTIONS or (action in ("restore", "rm") and not name):
        raise ConfigError(f"Usage: /checkpoint {checkpoint.hint}")
    await _ACTIONS[action](session, name, force)


COMMANDS = [undo, redo, diff, checkpoint]
