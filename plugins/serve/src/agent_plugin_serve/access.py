"""Who may reach the server: Host and Origin checks, bearer tokens, and the size of a request."""

from __future__ import annotations

import hashlib
import ipaddress
import secrets
from collections.abc import Awaitable, Callable, Collection
from urllib.parse import urlsplit

from agent_core import AgentError, ConfigError, Settings, data_dir, resolve
from agent_core.kit.files import atomic_write, locked, private_dir, read_text
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from . import SERVE_ALLOWED_HOSTS, SERVE_HOST, SERVE_MAX_REQUEST_BYTES, SERVE_ORIGINS, SERVE_TOKEN, SERVE_TOKENS

Authenticate = Callable[[Request], str | Awaitable[str | None] | None]
USER = "agent.user"  # the key in the ASGI scope


class Rejected(AgentError):
    """A request that is not taken on."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @classmethod
    def running(cls) -> Rejected:
        return cls(409, "This conversation has a run in progress. Wait for it, or cancel it.")

    @classmethod
    def busy(cls, runs: int) -> Rejected:
        return cls(429, f"The server is busy with {runs} runs (serve_max_runs). Try again shortly.")

    def response(self) -> JSONResponse:
        headers = {
            401: {"WWW-Authenticate": "Bearer"},
            429: {"Retry-After": "1", "Connection": "close"},  # an idle connection would hold a descriptor
            503: {"Retry-After": "5"},
        }
        return JSONResponse({"error": str(self)}, self.status, headers.get(self.status))


class Tokens:
    """Maps a request's bearer token to its user. `generated` is the token that was made for want of any."""

    def __init__(self, settings: Settings) -> None:
        named = settings[SERVE_TOKENS]
        if not all(isinstance(token, str) and token.strip() for token in named.values()):
            raise ConfigError('serve_tokens must map names to tokens, as in {"ada": "a long random text"}.')
        self.generated = "" if named or settings[SERVE_TOKEN].strip() else _kept_token()
        by_user = {f"user:{name}": token.strip() for name, token in named.items()}
        if token := settings[SERVE_TOKEN].strip() or self.generated:
            by_user[f"token:{_digest(token)[:24]}"] = token
        self.users, self.values = list(by_user), list(by_user.values())
        if not all(token.isascii() and token.isprintable() for token in self.values):
            raise ConfigError("A token of the server cannot be sent in a header. Use ASCII letters, digits and signs.")
        # Looking up a digest takes no time that depends on how much of a guess is right.
        self._users = {_digest(token): user for user, token in by_user.items()}
        if len(self._users) < len(by_user):
            raise ConfigError("Two users of the server have the same token. Give each their own.")

    def __call__(self, request: Request) -> str | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        return self._users.get(_digest(token.strip())) if scheme.lower() == "bearer" else None


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def _kept_token() -> str:
    """The same after a restart, because conversations belong to it."""
    file = private_dir(data_dir() / "serve") / "token"
    with locked(file):
        if not (file.exists() and read_text(file).strip()):
            atomic_write(file, secrets.token_urlsafe(32), private=True)
        return read_text(file).strip()


def address_of(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _host_name(authority: str) -> str:
    try:
        return urlsplit(authority if "//" in authority else f"//{authority}").hostname or ""
    except ValueError:
        return ""


def origins_in(settings: Settings) -> list[str]:
    return [str(origin).lower().rstrip("/") for origin in settings[SERVE_ORIGINS]]


class Guard:
    """Middleware before every route. Only the `public` paths need no user."""

    def __init__(self, app: ASGIApp, settings: Settings, authenticate: Authenticate, public: Collection[str]) -> None:
        self._app, self._authenticate, self._public = app, authenticate, public
        self._hosts = {"localhost", *map(_host_name, (settings[SERVE_HOST], *settings[SERVE_ALLOWED_HOSTS]))} - {""}
        self._origins = origins_in(settings)
        self._largest: int = settings[SERVE_MAX_REQUEST_BYTES]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request = Request(scope, receive)
        try:
            self._check_source(request)
            if scope["path"].removeprefix(scope.get("root_path", "")) not in self._public:
                scope[USER] = await self._user(request)
                receive = _replaying(await self._body(request), receive)
        except Rejected as rejection:
            return await rejection.response()(scope, receive, send)
        except ClientDisconnect:
            return None
        return await self._app(scope, receive, send)

    def _check_source(self, request: Request) -> None:
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin", "").lower()
        name = _host_name(host)
        # Another site can point its own name at this machine, but it cannot make a browser send a bare address.
        if name not in self._hosts and not address_of(name):
            raise Rejected(403, f"This server does not answer to {name!r}. Allow it with --allow-host.")
        if origin and origin.partition("://")[2] != host and origin not in self._origins:
            raise Rejected(403, f"Pages from {origin} may not call this server. Allow them with --allow-origin.")

    async def _user(self, request: Request) -> str:
        user: str | None = await resolve(self._authenticate(request))
        if not user:
            raise Rejected(401, "The token is missing or wrong. Send the header `Authorization: Bearer TOKEN`.")
        return user

    async def _body(self, request: Request) -> bytes:
        declared, body = int(request.headers.get("content-length") or 0), bytearray()
        if declared <= self._largest:
            async for chunk in request.stream():
                body += chunk
                if len(body) > self._largest:
                    break
        if max(declared, len(body)) > self._largest:
            raise Rejected(413, f"The request is over {self._largest:,} bytes (serve_max_request_bytes). Send less.")
        return bytes(body)


def _replaying(body: bytes, receive: Receive) -> Receive:
    unread: list[Message] = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return unread.pop() if unread else await receive()

    return replay
