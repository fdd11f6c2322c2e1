"""`agent sessions ...`"""

from __future__ import annotations

import asyncio
import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from agent_core import ConfigError, core_settings, format_table, printable

from . import resuming
from .catalog import PAGE, Catalog, describe_hits, listing

app = typer.Typer(rich_markup_mode=None)
Name = Annotated[str, typer.Argument(metavar="ID", help="An id, the start of one, or a title.")]
Limit = Annotated[int, typer.Option(min=1, max=10**9, help="Most conversations to show.")]
User = Annotated[str, typer.Option(metavar="NAME", help="Those of this user of `agent serve` or of a program.")]


@app.callback(invoke_without_command=True)
def sessions(ctx: typer.Context, user: User = "") -> None:
    """List, search, export, import and delete conversations."""
    ctx.meta["sessions.user"] = user
    if not ctx.invoked_subcommand:
        list_conversations(ctx)


def _catalog(ctx: typer.Context, user: str) -> Catalog:
    catalog = Catalog.of(ctx.obj)
    ctx.call_on_close(catalog.store.close)
    if not (user := user or ctx.meta["sessions.user"]):
        return catalog
    known = catalog.users()
    for name in (user, f"user:{user}"):  # the second is how the server stores a named user
        if name in known:
            return Catalog(catalog.store, name)
    raise ConfigError(f"No conversations are saved for {user!r}. {_others(known)}")


def _others(users: list[str]) -> str:
    names = ", ".join(name.removeprefix("user:") for name in users[:20]) or "nobody"
    return printable(f"`agent sessions --user NAME` shows those of: {names}{', …' if users[20:] else '.'}")


def _show(ctx: typer.Context, text: str, records: Iterable[dict[str, Any]]) -> None:
    if ctx.obj.settings[core_settings.OUTPUT_FORMAT] != "text":
        for record in records:
            print(json.dumps({"type": "session", "session_id": record.pop("id"), **record}))
    elif text:
        print(printable(text))


@app.command("list")
def list_conversations(
    ctx: typer.Context,
    everywhere: Annotated[bool, typer.Option("--all", help="Those of every project.")] = False,
    limit: Limit = PAGE,
    user: User = "",
) -> None:
    """List this project's conversations, newest first."""
    catalog = _catalog(ctx, user)
    everywhere = everywhere or catalog.user != "local"  # their project is wherever the server ran
    found = catalog.recent(None if everywhere else ctx.obj.settings.project, limit)
    _show(ctx, format_table(*listing(found, projects=everywhere)) if found else "", (each._asdict() for each in found))
    if not found:
        elsewhere = "" if everywhere else " for this project. `agent sessions list --all` shows every project's"
        print(f"No conversations are saved{elsewhere}.", file=sys.stderr)
        if others := [name for name in catalog.users() if name != catalog.user]:
            print(_others(others), file=sys.stderr)
    elif len(found) == limit:
        print(f"These are the latest {limit}. For more: agent sessions list --limit N", file=sys.stderr)


@app.command()
def search(ctx: typer.Context, words: list[str], limit: Limit = 20, user: User = "") -> None:
    """Search the conversations of every project."""
    hits = _catalog(ctx, user).search(" ".join(words), limit)
    _show(ctx, describe_hits(hits), (hit.conversation._asdict() | {"excerpt": hit.excerpt} for hit in hits))


@app.command()
def export(
    ctx: typer.Context,
    name: Name,
    file: Annotated[Path | None, typer.Argument(help="Ends in .md, .html or .jsonl. Default: stdout.")] = None,
    format: Annotated[str, typer.Option(help="For stdout: md, html or jsonl.")] = "md",
    force: Annotated[bool, typer.Option("--force", help="Replace an existing file.")] = False,
    user: User = "",
) -> None:
    """Write a conversation as Markdown, HTML or JSONL."""
    from .exchange import Export

    catalog = _catalog(ctx, user)
    found = catalog.find(name)
    entries = asyncio.run(catalog.store.load(catalog.user, found.id))
    exported = Export(found.id, found.title, entries, ctx.obj.secrets.mask)
    if file is None:
        text = exported.render(format)
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
    elif file.exists() and not force:
        raise ConfigError(f"{file} exists. Give another name, or pass --force.")
    else:
        exported.write(file)


@app.command("import")
def import_conversation(ctx: typer.Context, file: Path, user: User = "") -> None:
    """Add a JSONL export to this project, and print its id."""
    from .exchange import import_file

    session_id, warning = import_file(_catalog(ctx, user), file, ctx.obj.settings.project)
    if warning:
        print(warning, file=sys.stderr)
    print(session_id)


@app.command()
def rm(ctx: typer.Context, name: Name, user: User = "") -> None:
    """Delete a conversation for good."""
    catalog = _catalog(ctx, user)
    catalog.remove(session_id := catalog.find(name).id)
    print(f"Deleted {session_id}.")


@app.command()
def relink(ctx: typer.Context, name: Name) -> None:
    """Move a conversation to this project; if its old folder is gone, all of that folder's."""
    catalog = _catalog(ctx, "")
    print(printable(asyncio.run(resuming.relink(ctx.obj.session(user=catalog.user), catalog, catalog.find(name)))))
