"""`agent artifacts list|get|rm`."""

from __future__ import annotations

import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from agent_core import AgentError, ConfigError, format_table, printable, suggestion

from .store import Artifacts

USER = "local"

app = typer.Typer()
Conversation = Annotated[str | None, typer.Option("--session", help="The conversation's id.")]


@app.command("list")
def list_artifacts(ctx: typer.Context, conversation: Conversation = None) -> None:
    """List artifacts, each with its newest version."""
    with closing(Artifacts(ctx.obj)) as store:
        rows = store.listing(USER, conversation)
    print(format_table(("session", "name", "version", "type", "bytes"), rows) if rows else "No artifacts.")


@app.command()
def get(
    ctx: typer.Context,
    name: str,
    conversation: Conversation = None,
    version: Annotated[int | None, typer.Option(help="By default the newest.")] = None,
    to: Annotated[Path | None, typer.Option(help="Write it to this new file, and not to standard output.")] = None,
) -> None:
    """Fetch an artifact."""
    with closing(Artifacts(ctx.obj)) as store:
        data, _ = store.read(USER, _holder(store, name, conversation), name, version)
    if to:
        try:
            with to.open("xb") as file:
                file.write(data)
        except OSError as error:
            raise AgentError(f"Cannot create {to}: {error.strerror}. Choose another path.") from None
    elif sys.stdout.isatty():
        print(printable(data.decode(errors="replace")))
    else:
        sys.stdout.buffer.write(data)


@app.command()
def rm(ctx: typer.Context, name: str, conversation: Conversation = None) -> None:
    """Remove an artifact with all its versions."""
    with closing(Artifacts(ctx.obj)) as store:
        store.remove(USER, _holder(store, name, conversation), name)
    print(printable(f"Removed {name}."))


def _holder(store: Artifacts, name: str, conversation: str | None) -> str:
    known = store.listing(USER, conversation)
    holders = [each.conversation for each in known if each.name == name]
    if not holders:
        raise AgentError(f"There is no artifact {name}.{suggestion(name, (each.name for each in known))}")
    if len(holders) > 1:
        raise ConfigError(f"Several conversations have {name}. Choose one with --session: {', '.join(holders)}.")
    return holders[0]
