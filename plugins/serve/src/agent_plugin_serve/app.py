"""The ASGI application."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Mapping
from typing import Any

from agent_core import Agent, AgentError, ConfigError, Settings, resolve
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from . import SERVE_ASK, SERVE_DRAIN_SECONDS, SERVE_NO_AUTH, SERVE_ORIGINS, a2a_server, agui, chat, threads
from .access import Authenticate, Guard, Rejected, Tokens, origins_in
from .host import Host
from .rights import Rights
from .targets import as_agent, configure


def create_app(agent: Any, *, authenticate: Authenticate | None = None, **settings: Any) -> Starlette:
    """Build an ASGI application that serves an agent or workflow over AG-UI and A2A, with a chat page.

    Args:
        agent: An `Agent`, or what has `as_agent`, such as a compiled workflow.
        authenticate: Used in place of the bearer tokens. A sync or async function of the request, which returns the
            user's name, or None to refuse.
        **settings: Any setting, such as `serve_origins`. Those of the agent are applied to it, and its lists of rules
            are added to.

    Returns:
        The application, to run or to mount. If a token had to be generated, it is `app.state.token`.

    Raises:
        ConfigError: `agent` cannot be served, or a setting is unknown or not valid.
    """
    served = as_agent(agent)
    installed = [info.name for info in served.plugins.infos if info.name == "postgres"]
    own = Agent(plugins=["serve", "sessions", *installed], cwd=served.cwd).settings
    inherited = {name: value for name, value in served.settings.arguments.items() if name.startswith("serve_")}
    own.apply(inherited | {name: value for name, value in settings.items() if name not in served.settings.declared})
    own.apply({name: value for name, value in settings.items() if name in own.declared})
    configure(served, settings)
    return build_app(served, own, settings, authenticate)


def build_app(
    agent: Agent, settings: Settings, given: Mapping[str, Any], authenticate: Authenticate | None = None
) -> Starlette:
    if "*" in settings[SERVE_ORIGINS]:
        raise ConfigError("Name each origin that may call the server, such as http://localhost:3000, in place of *.")
    tokens = None if authenticate or settings[SERVE_NO_AUTH] else Tokens(settings)
    if tokens:
        agent.secrets.add(*tokens.values)

    async def user_of(request: Request) -> str | None:
        if not authenticate:
            return tokens(request) if tokens else "anonymous"
        name: str | None = await resolve(authenticate(request))
        return f"user:{name}" if name else None  # never "local", whose data is the operator's

    host = Host(agent, settings, Rights(agent, given, settings[SERVE_ASK]))
    handler = a2a_server.Handler(host)

    @contextlib.asynccontextmanager
    async def lifespan(app: Starlette) -> AsyncIterator[None]:
        host.draining = False
        yield
        await host.drain(settings[SERVE_DRAIN_SECONDS])
        await handler.aclose()
        await host.aclose()

    async def health(request: Request) -> Response:
        return JSONResponse({"status": "draining" if host.draining else "ok"}, 503 if host.draining else 200)

    async def refuse(request: Request, error: Exception) -> Response:
        return (error if isinstance(error, Rejected) else Rejected(500, agent.secrets.mask(str(error)))).response()

    public = [Route("/health", health), *chat.files()]
    middleware = [Middleware(Guard, settings, user_of, {a2a_server.CARD_PATH, *(route.path for route in public)})]
    if origins := origins_in(settings):
        middleware.insert(0, Middleware(CORSMiddleware, origins, allow_methods=["GET", "POST"], allow_headers=["*"]))
    routes = [*agui.routes(host), *threads.routes(host), *chat.routes(host), *public]
    routes += a2a_server.routes(host, handler, tokens is not None)
    app = Starlette(routes=routes, middleware=middleware, exception_handlers={AgentError: refuse}, lifespan=lifespan)
    app.state.host, app.state.tokens, app.state.token = host, tokens, tokens.generated if tokens else ""
    return app
