"""The byte streams under the SDK's client."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any

import anyio
import httpx2
from agent_core import Launch, cancel_and_wait
from agent_core.kit.network import httpx_transport
from agent_core.kit.process import LocalExecutor, Output
from mcp import types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage

from .config import Config

LARGEST_MESSAGE = 64 * 1024 * 1024
_EXIT_SECONDS = 1.0


@contextlib.asynccontextmanager
async def stdio(launch: Launch, log: Output, on_exit: Callable[[], None]) -> AsyncIterator[Any]:
    """Unlike the SDK's own, this notices an exit while a descendant holds the pipes, and always ends the whole tree.

    Stderr, and whatever on stdout is no message, goes to `log`.
    """
    process = await LocalExecutor().start(None, launch)
    deliver, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](float("inf"))
    outgoing, to_send = anyio.create_memory_object_stream[SessionMessage](0)
    partial_line = bytearray()

    def receive(stream: str, data: bytes) -> None:
        if stream == "stderr":
            log.feed(data)
            return
        first, *others = data.split(b"\n")
        partial_line.extend(first)
        for piece in others:
            take(bytes(partial_line))
            partial_line[:] = piece
        if len(partial_line) > LARGEST_MESSAGE:
            log.feed(f"\nIt sent a message of more than {LARGEST_MESSAGE >> 20} MiB.\n".encode())
            partial_line.clear()
            deliver.close()

    def take(line: bytes) -> None:
        text = line[max(0, line.find(b"{")) :].decode(errors="replace")  # a banner may lack its newline
        try:
            message = types.jsonrpc_message_adapter.validate_json(text, by_name=False)
        except ValueError:
            log.feed(line + b"\n")
            return
        with contextlib.suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
            deliver.send_nowait(SessionMessage(message))

    async def watch() -> None:
        with deliver:
            log.feed(f"\n(exit code {await process.watch(receive)})".encode())
        on_exit()

    async def write() -> None:
        async for each in to_send:
            process.write(each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")

    watching, writing = asyncio.create_task(watch()), asyncio.create_task(write())
    try:
        with incoming, outgoing:
            yield incoming, outgoing
    finally:
        try:
            process.close_stdin()
            await asyncio.wait([watching], timeout=_EXIT_SECONDS)
        finally:
            await process.stop()
            await cancel_and_wait(watching, writing)
            to_send.close()


@contextlib.asynccontextmanager
async def http(config: Config, auth: httpx2.Auth | None, log: Output) -> AsyncIterator[Any]:
    if config.transport == "sse":
        async with sse_client(config.url, config.headers, auth=auth, httpx_client_factory=_sse_client) as streams:
            yield streams
        return

    async def note_failure(response: httpx2.Response) -> None:  # the SDK's own errors leave the status out
        if response.request.method == "POST":
            log.take()
            if response.is_error:
                log.feed(f"HTTP {response.status_code} {response.reason_phrase}".encode())

    timeout = httpx2.Timeout(30, read=None)  # mcp_timeout bounds each call
    async with (
        httpx2.AsyncClient(
            transport=httpx_transport(httpx2),
            headers=config.headers,
            auth=auth,
            timeout=timeout,
            event_hooks={"response": [note_failure]},
        ) as client,
        streamable_http_client(config.url, http_client=client, max_sse_event_size=LARGEST_MESSAGE) as streams,
    ):
        yield streams


def _sse_client(headers: Any = None, timeout: Any = None, auth: Any = None) -> httpx2.AsyncClient:
    return httpx2.AsyncClient(transport=httpx_transport(httpx2), headers=headers, timeout=timeout, auth=auth)
