"""`agent trace`."""

import asyncio
import json
from typing import Annotated

import typer
from agent_core import Agent, ConfigError, SessionStore, core_settings
from agent_core.kit.sql_store import SqlStore
from agent_plugin_sessions import Catalog

from .waterfall import Bar, as_json, draw, load_bars


def trace(
    ctx: typer.Context,
    id: Annotated[str, typer.Argument(help="An id, its start, or a title. By default, this project's latest.")] = "",
    user: Annotated[str, typer.Option(help="Whose it is, as `agent serve` lists them: user:ada.")] = "local",
) -> None:
    """Draw a stored conversation as a waterfall with time, tokens and cost. With -o json, give its rows."""
    agent: Agent = ctx.obj
    runs = asyncio.run(_load(agent, id, user))
    print(draw(runs) if agent.settings[core_settings.OUTPUT_FORMAT] == "text" else json.dumps(as_json(runs)))


async def _load(agent: Agent, name: str, user: str) -> list[list[Bar]]:
    async with agent:
        store = agent.service(SessionStore)
        if isinstance(store, SqlStore):
            catalog = Catalog(store, user)
            found = [catalog.find(name)] if name else catalog.recent(agent.settings.project, 1)
            name = found[0].id if found else ""
        if not (runs := await load_bars(store, user, name)):
            raise ConfigError(f"There is no stored conversation {name or 'here'}. `agent sessions list` shows them.")
        return runs
