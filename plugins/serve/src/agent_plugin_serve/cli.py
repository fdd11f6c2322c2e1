"""`agent serve` and `agent acp`."""

import asyncio
from typing import Annotated

import typer
from agent_core import Agent

Target = Annotated[
    str | None,
    typer.Argument(help="An agent or workflow: module:name, file.py:name or flow.yaml. By default, this command's."),
]


def serve(
    ctx: typer.Context,
    target: Target = None,
    port: Annotated[int | None, typer.Option(help="8000 by default; 0 takes a free one.")] = None,
    host: Annotated[str | None, typer.Option(help="The address to listen on, 127.0.0.1 by default.")] = None,
    ask: Annotated[list[str] | None, typer.Option(metavar="TOOLS", help="Let clients approve these tools.")] = None,
    allow_host: Annotated[list[str] | None, typer.Option(metavar="NAME", help="Answer to this host name.")] = None,
    allow_origin: Annotated[list[str] | None, typer.Option(metavar="URL", help="Let this site's pages call.")] = None,
    no_auth: Annotated[bool, typer.Option("--no-auth", help="Ask for no token. On loopback only.")] = False,
) -> None:
    """Serve an agent over AG-UI and A2A, with a chat page.

    It reads the workspace. Commands, edits and the network are refused without --allow-permission, --ask or -a.
    """
    from .app import build_app
    from .listener import listen
    from .targets import load_target

    agent: Agent = ctx.obj
    flags = dict(agent.settings.arguments)
    lists = {"serve_ask": ask, "serve_allowed_hosts": allow_host, "serve_origins": allow_origin}
    agent.settings.apply({name: ",".join(values) for name, values in lists.items() if values})
    agent.settings.apply({"serve_port": port, "serve_host": host, "serve_no_auth": no_auth or None})
    if not target:
        agent.resolve_model()  # fail now, not at every request
    served = load_target(target, agent) if target else agent
    asyncio.run(_check_names(served, agent.settings["serve_ask"], strict=not target))
    listen(build_app(served, agent.settings, flags), agent.settings)


async def _check_names(agent: Agent, askable: list[str], *, strict: bool) -> None:
    """Opening a session checks the restrictions, so that a slip in one stops the server and not each request."""
    async with agent, agent.session() as session:
        names = (str(name).lower().removeprefix("tool.") for name in askable if "(" not in name)
        await session.toolbox.check_names(names, "in --ask", strict=strict)


def acp(ctx: typer.Context, target: Target = None) -> None:
    """Serve an editor over the Agent Client Protocol, on standard input and output."""
    from .acp_server import serve_editor

    asyncio.run(serve_editor(ctx.obj, target))
