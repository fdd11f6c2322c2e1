"""`agent github-review`."""

import asyncio
from typing import Annotated

import typer
from agent_core import Agent


def github_review(
    ctx: typer.Context,
    repo: Annotated[list[str] | None, typer.Option(metavar="OWNER/NAME", help="Review only this repository.")] = None,
    post: Annotated[bool, typer.Option("--post", help="Submit each review to its pull request.")] = False,
    addr: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="127.0.0.1:3081 by default.")] = None,
    secret_env: Annotated[str | None, typer.Option(metavar="NAME", help="The variable with the secret.")] = None,
) -> None:
    """Review pull requests as GitHub's webhook announces them, at POST /github.

    It needs the webhook's secret in GITHUB_WEBHOOK_SECRET, and GITHUB_TOKEN for --post or a private repository.
    """
    from .webhook import listen

    agent: Agent = ctx.obj
    given = {
        "github_webhook_repo": ",".join(repo or ()),
        "github_review_post": post,
        "github_webhook_addr": addr,
        "github_webhook_secret_env": secret_env,
    }
    agent.settings.apply({name: value for name, value in given.items() if value})
    asyncio.run(listen(agent))
