"""`agent mcp ...`."""

from __future__ import annotations

import sys
from typing import Annotated

import typer
from agent_core import UI, printable
from agent_core.kit.terminal import run_in_session

from . import commands

app = typer.Typer()


class Terminal(UI):
    def __init__(self, agreed: bool = False) -> None:
        super().__init__()
        self._agreed = agreed

    def print(self, text: str, style: str = "") -> None:
        print(printable(text), file=sys.stderr if style else sys.stdout, flush=True)

    async def confirm(self, question: str) -> bool:
        return self._agreed or (sys.stdin.isatty() and typer.confirm(printable(question)))


@app.command("list")
def list_servers(ctx: typer.Context) -> None:
    """List the servers, without starting any."""
    run_in_session(ctx.obj, commands.list_servers, Terminal())


@app.command(context_settings={"ignore_unknown_options": True, "allow_interspersed_args": False})
def add(ctx: typer.Context, words: Annotated[list[str], typer.Argument(metavar="NAME COMMAND... | NAME URL")]) -> None:
    """Add a server and fetch its list of tools.

    After the name come any of: --project, --no-connect, -e KEY=VALUE, -H 'Name: value', --transport sse.
    """
    run_in_session(ctx.obj, lambda session: commands.add(session, words), Terminal())


@app.command()
def remove(ctx: typer.Context, name: str) -> None:
    """Remove a server."""
    run_in_session(ctx.obj, lambda session: commands.remove(session, name), Terminal())


@app.command()
def connect(ctx: typer.Context, name: str) -> None:
    """Start a server and show what it offers now."""
    run_in_session(ctx.obj, lambda session: commands.connect(session, name), Terminal())


@app.command()
def enable(ctx: typer.Context, name: str) -> None:
    """Use a disabled server again, or agree to download and run context7."""
    run_in_session(ctx.obj, lambda session: commands.enable(session, name), Terminal())


@app.command()
def disable(ctx: typer.Context, name: str) -> None:
    """Keep a server's entry but do not use it."""
    run_in_session(ctx.obj, lambda session: commands.disable(session, name), Terminal())


@app.command()
def login(ctx: typer.Context, name: str) -> None:
    """Sign in to a remote server with the browser."""
    run_in_session(ctx.obj, lambda session: commands.login(session, name), Terminal(agreed=True))


@app.command()
def logout(ctx: typer.Context, name: str) -> None:
    """Revoke and forget a remote server's tokens."""
    run_in_session(ctx.obj, lambda session: commands.logout(session, name), Terminal())


@app.command()
def serve(ctx: typer.Context) -> None:
    """Offer the tools to an MCP client over stdio. The permission rules apply, so grant what it may do."""
    from .serve import serve_stdio

    run_in_session(ctx.obj, serve_stdio)
