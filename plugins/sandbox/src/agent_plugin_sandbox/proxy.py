"""The HTTP proxy through which sandboxed commands reach the hosts that the gate lets them."""

from __future__ import annotations

import asyncio
import base64
import contextvars
import os
import re
import socket
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from agent_core import AgentError, Effect, Refused, Session, Suspend, core_settings, is_private_host
from agent_core.kit import network
from agent_core.kit.tls import tls_context

_HOP_HEADERS = (b"proxy-", b"connection:", b"keep-alive:")
_CONNECT_SECONDS = 30


class _Caller(NamedTuple):
    context: contextvars.Context
    """That of the tool call, so that the gate knows whose question it is."""
    refusals: dict[str, str]


class Proxy:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.port = 0
        self._server: asyncio.Server | None = None
        self._callers: dict[str, _Caller] = {}
        self._connections: dict[asyncio.Task[None], str] = {}
        self._asking = asyncio.Lock()

    async def listen(self, listener: socket.socket) -> None:
        self.port = listener.getsockname()[1]
        self._server = await asyncio.start_server(self._accept, sock=listener)

    def admit(self) -> str:
        """A ticket for the command that the current call starts."""
        ticket = f"t{os.urandom(4).hex()}"
        self._callers[ticket] = _Caller(contextvars.copy_context(), {})
        return ticket

    def dismiss(self, ticket: str) -> str:
        """Returns what the command was refused."""
        for connection, owner in self._connections.items():
            if owner == ticket:
                connection.cancel()
        return "\n".join(f"[sandbox: {why}]" for why in self._callers.pop(ticket).refusals.values())

    async def aclose(self) -> None:
        if self._server:
            self._server.close()
        for connection in self._connections:
            connection.cancel()
        await asyncio.gather(*self._connections, return_exceptions=True)

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = asyncio.create_task(self._serve(reader, writer))
        self._connections[connection] = ""
        connection.add_done_callback(self._connections.pop)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            first, *headers = (await reader.readuntil(b"\r\n\r\n"))[:-4].split(b"\r\n")
            if (ticket := _ticket(headers)) not in self._callers:
                return _reply(writer, '407 Proxy Authentication Required\r\nProxy-Authenticate: Basic realm="sandbox"')
            if connection := asyncio.current_task():
                self._connections[connection] = ticket
            caller = self._callers[ticket]
            relaying = self._relay(caller, first, headers, reader, writer)
            await asyncio.create_task(relaying, context=caller.context.copy())
        except Refused as refusal:
            _reply(writer, "403 Forbidden", str(refusal))
        except (AgentError, OSError, ValueError, EOFError, asyncio.LimitOverrunError) as error:
            _reply(writer, "502 Bad Gateway", f"The sandbox's proxy failed: {error}")
        finally:
            writer.close()

    async def _relay(
        self,
        caller: _Caller,
        first: bytes,
        headers: list[bytes],
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        method, target, version = first.decode("ascii").split(" ")
        tunnel = method == "CONNECT"
        url = urlsplit(f"https://{target}" if tunnel else target)
        if not url.hostname or not re.fullmatch(r"[\w.:-]+", url.hostname) or not (tunnel or url.scheme == "http"):
            raise ValueError("the request names no host")
        await self._authorize(caller, url.hostname)
        headers = [line for line in headers if not line.lower().startswith(_HOP_HEADERS)]
        via, port = network.proxy_for(url.geturl()), url.port or (443 if tunnel else 80)
        if via:
            answers, requests = await _connect_through(via, url.hostname, port)
        else:
            answers, requests = await self._connect(caller, url.hostname, port)
        outer = via if via and via.scheme != "socks5" else None  # The user's HTTP proxy gets the request as it came.
        if not outer:
            first = f"{method} {url._replace(scheme='', netloc='').geturl() or '/'} {version}".encode()
        elif outer.user:
            headers.append(b"Proxy-Authorization: Basic " + base64.b64encode(f"{outer.user}:{outer.password}".encode()))
        try:
            if tunnel and not outer:
                writer.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                requests.write(b"\r\n".join([first, *headers, *([] if tunnel else [b"Connection: close"]), b"", b""]))
            if outer and not tunnel:  # A second request on this connection could name another host.
                sending = _copy(reader, requests, _content_length(headers))
            elif outer:
                writer.write(verdict := await answers.readuntil(b"\r\n\r\n"))
                sending = _copy(reader, requests, None if verdict.split()[1:2] == [b"200"] else 0)
            else:
                sending = _copy(reader, requests)
            await asyncio.gather(sending, _copy(answers, writer))
        finally:
            requests.close()

    async def _connect(
        self, caller: _Caller, host: str, port: int
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        found = await asyncio.get_running_loop().getaddrinfo(host, port, type=socket.SOCK_STREAM)
        failure = OSError(f"{host} has no address")
        for address in dict.fromkeys(str(each[4][0]) for each in found):
            if is_private_host(address) and not is_private_host(host):
                await self._authorize(caller, address)
            try:
                return await asyncio.wait_for(asyncio.open_connection(address, port), _CONNECT_SECONDS)
            except OSError as error:
                failure = error
        raise failure

    async def _authorize(self, caller: _Caller, host: str) -> None:
        effect, session = Effect("host", host), self._session
        granted = any(rule.kind == "host" and rule.matches("", effect, [host]) for rule in session.rights.grants)
        if not granted and (session.settings[core_settings.MODE] == "auto" or session.permits(effect)):
            # Neither auto mode nor a grant of all commands opens the sandbox.
            effect = effect._replace(sensitive="a sandboxed command wants to reach it")
        async with self._asking:  # A download opens many connections, and one answer does for all.
            if host not in caller.refusals:
                try:
                    return await session.authorize(effect)
                except Suspend:
                    caller.refusals[host] = f"{host} needs the grant host({host}), since a command cannot pause."
                except AgentError as error:
                    caller.refusals[host] = f"{host} was not reached. {error}"
        raise Refused(caller.refusals[host])


async def _connect_through(
    via: network.Proxy, host: str, port: int
) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
    """A connection to the user's HTTP proxy or, through their SOCKS proxy, to the host itself."""
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            if via.scheme != "socks5":
                trusted = tls_context() if via.scheme == "https" else None
                return await asyncio.open_connection(via.host, via.port, ssl=trusted)
            from python_socks import ProxyType
            from python_socks.async_.asyncio import Proxy as Socks

            socks = Socks(ProxyType.SOCKS5, via.host, via.port, via.user or None, via.password or None, rdns=True)
            return await asyncio.open_connection(sock=await socks.connect(host, port))
    except Exception as error:  # the SOCKS library has errors of its own
        raise OSError(via.failure(f"//{host}", error)) from None


def _header(headers: list[bytes], name: bytes) -> bytes:
    return next((line.partition(b":")[2].strip() for line in headers if line.lower().startswith(name + b":")), b"")


def _ticket(headers: list[bytes]) -> str:
    login = base64.b64decode(_header(headers, b"proxy-authorization").rpartition(b" ")[2])
    return login.decode("ascii").partition(":")[0]


def _content_length(headers: list[bytes]) -> int:
    return max(0, int(_header(headers, b"content-length") or 0))


def _reply(writer: asyncio.StreamWriter, status: str, text: str = "") -> None:
    body = f"{text}\n".encode()
    writer.write(f"HTTP/1.1 {status}\r\nContent-Length: {len(body)}\r\nConnection: close\r\n\r\n".encode() + body)


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, most: int | None = None) -> None:
    with suppress(OSError):
        while most != 0 and (data := await reader.read(min(most or 65536, 65536))):
            most = most and most - len(data)
            writer.write(data)
            await writer.drain()
        if most is None and writer.can_write_eof():
            writer.write_eof()
