"""`agent interop ...`."""

from __future__ import annotations

import typer
from agent_core import Agent, ConfigError, format_table, printable

from . import INTEROP
from .report import lines
from .setups import Setups

app = typer.Typer()


def _setups(agent: Agent) -> Setups:
    if not agent.settings[INTEROP]:
        raise ConfigError("Other agents' files are not read. Turn that on with: agent config set interop true")
    return Setups(agent)


def _say(agent: Agent, text: str) -> None:
    print(printable(agent.secrets.mask(text)))


@app.command("list")
def list_setups(ctx: typer.Context) -> None:
    """Show what is taken from other agents' files, and all that needs a yes."""
    setups = _setups(ctx.obj)
    rows = [(label, detail) for label, _, detail in lines(setups)]
    rows += [(each.source.label, f"{'on' if setups.allows(each) else 'off'}: {each}") for each in setups.personal()]
    _say(ctx.obj, format_table((), rows) if rows else "Nothing is set up for Claude Code, codex or pi.")


@app.command()
def allow(ctx: typer.Context) -> None:
    """Use the hooks, servers and grants that your own files have now. A project's need `agent trust`."""
    setups = _setups(ctx.obj)
    powers = setups.personal()
    setups.answers.give((power.key for power in powers), True)
    listed = "".join(f"\n  {power}" for power in powers)
    _say(ctx.obj, f"Allowed:{listed}" if powers else "Nothing in your own files needs a yes.")


@app.command()
def revoke(ctx: typer.Context) -> None:
    """Stop using the hooks, servers and grants of your own files. Text and restrictions stay."""
    setups = _setups(ctx.obj)
    setups.answers.give([*setups.answers.given, *(power.key for power in setups.personal())], False)
    _say(ctx.obj, "The hooks, servers and grants of your own files are off.")
