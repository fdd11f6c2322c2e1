"""`agent evolve`."""

from __future__ import annotations

import asyncio
import difflib
import getpass
import time
from collections.abc import Sequence
from typing import Annotated

import typer
from agent_core import AgentError, format_table, printable

from . import EVOLUTION
from .evolution import Evolution
from .library import WAITING, Revision

app = typer.Typer(rich_markup_mode=None)

Name = Annotated[str, typer.Argument(help="A revision's id, the start of one, or a skill's name.")]
Note = Annotated[str, typer.Option(help="Your reason, for the audit log.")]


def _evolution(context: typer.Context) -> Evolution:
    try:
        return Evolution(context.obj, actor=getpass.getuser())
    except (KeyError, OSError):  # an account with no name, as in some containers
        return Evolution(context.obj)


def _when(moment: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment))


def _print_table(revisions: Sequence[Revision]) -> None:
    def concern(revision: Revision) -> str:
        return next((f"{each.gate}: {each.note}"[:80] for each in revision.gates if each.verdict != "passed"), "")

    rows = [(each.id, each.skill, each.action, each.status, _when(each.created), concern(each)) for each in revisions]
    print(format_table(("Revision", "Skill", "Change", "Status", "Proposed", ""), rows))
    if any(each.status in WAITING for each in revisions):
        print("\nRead one with `agent evolve show REVISION`, then approve or reject it.")


@app.command()
def review(
    context: typer.Context,
    conversation: Annotated[str, typer.Argument(help="The id of a saved conversation to review as well.")] = "",
) -> None:
    """Review this project's queued conversations now."""
    evolution = _evolution(context)
    if made := asyncio.run(evolution.review(conversation)):
        _print_table(made)
    if evolution.errors:
        raise AgentError(f"A review failed: {evolution.errors[0]}")
    if not made:
        print("Nothing was proposed. `agent evolve log` shows what has been reviewed.")


@app.command("list")
def list_revisions(
    context: typer.Context,
    everything: Annotated[bool, typer.Option("--all", help="Rejected and archived revisions too.")] = False,
) -> None:
    """List the active revisions and those that wait for you."""
    if found := _evolution(context).revisions(*(() if everything else ("active", *WAITING))):
        _print_table(found)
    elif context.obj.settings[EVOLUTION]:
        print("No revision is active or waiting.")
    else:
        print("No revision is active or waiting. Reviews are off: pass --evolve, or set evolution to true.")


@app.command()
def show(context: typer.Context, revision: Name) -> None:
    """Show a revision's gates, its text, and what it changes."""
    evolution = _evolution(context)
    found = evolution.find(revision)
    print(printable(f"{found.id}: {found.action} {found.skill}, {found.status}"))
    source = f"conversation {found.conversation} in {found.project}" if found.conversation else "an edit by hand"
    print(printable(f"From {source}, {_when(found.created)}\n"))
    print(format_table(("Gate", "Verdict", ""), found.gates))
    print(printable(f"\n{found.text}"))
    if found.replaces:
        old, new = evolution.find(found.replaces).text.splitlines(), found.text.splitlines()
        print(printable("\n".join(difflib.unified_diff(old, new, found.replaces, found.id, lineterm=""))))


@app.command()
def approve(
    context: typer.Context,
    revision: Name,
    note: Note = "",
    force: Annotated[bool, typer.Option("--force", help="Approve it though a gate holds it.")] = False,
) -> None:
    """Publish a revision, so that later conversations have it."""
    done = asyncio.run(_evolution(context).approve(revision, note, force))
    print(f"{done.skill} is {'published' if done.text else 'removed'}. To undo: agent evolve rollback {done.skill}")


@app.command()
def reject(context: typer.Context, revision: Name, note: Note = "") -> None:
    """Turn a revision down."""
    print(f"Rejected {_evolution(context).reject(revision, note).id}.")


@app.command()
def rollback(
    context: typer.Context,
    skill: Annotated[str, typer.Argument(help="A learned skill's name.")],
    to: Annotated[str, typer.Option(metavar="REVISION", help="An archived revision to go back to.")] = "",
    note: Note = "",
) -> None:
    """Go back to a skill's previous version, or withdraw it if it has none."""
    now = _evolution(context).rollback(skill, to, note)
    print(printable(f"{skill} is back at {now.id}." if now and now.text else f"{skill} is withdrawn."))


@app.command()
def log(context: typer.Context) -> None:
    """Show the audit log."""
    rows = [(_when(moment), *rest) for moment, *rest in _evolution(context).audit()]
    print(format_table(("Time", "By", "What", "Subject", "Note"), rows))
