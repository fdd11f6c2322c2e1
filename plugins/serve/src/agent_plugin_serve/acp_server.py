"""The Agent Client Protocol. The editor is the local user's own, so it has the rights of their terminal."""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acp import PROTOCOL_VERSION, Client, RequestError, run_agent
from acp import schema as acp
from agent_core import Agent, AgentError, ConfigError, Json, cancel_on_signals, core_settings, describe_version

from .acp_conversation import Conversation
from .acp_updates import replay
from .targets import load_target

_MODES = {"ask": "Ask before changes", "edits": "Edit without asking", "auto": "Run without asking"}


async def serve_editor(agent: Agent, target: str | None) -> None:
    with contextlib.redirect_stdout(sys.stderr):
        fixed = load_target(target, agent) if target else None
    server = EditorServer(agent, fixed)
    cancel_on_signals()  # editors stop their agents so, and commands must not outlive it
    try:
        with contextlib.suppress(asyncio.CancelledError):
            await run_agent(server)  # type: ignore[arg-type]
    finally:
        for id in list(server.conversations):
            await server.close_session(id)


@contextlib.contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except AgentError as error:
        raise RequestError(-32602 if isinstance(error, ConfigError) else -32603, str(error)) from None


def _mcp_entry(server: Any) -> Json:
    if hasattr(server, "command"):
        return {"command": server.command, "args": server.args, "env": {each.name: each.value for each in server.env}}
    return {"type": server.type, "url": server.url, "headers": {each.name: each.value for each in server.headers}}


class EditorServer:
    def __init__(self, agent: Agent, fixed: Agent | None) -> None:
        self._flags, self._fixed = agent.settings.arguments, fixed
        self._agents = {agent.cwd: agent}
        self._announcing: set[asyncio.Task[None]] = set()
        self.conversations: dict[str, Conversation] = {}

    def on_connect(self, editor: Client) -> None:
        self._editor = editor
        # The connection has its own copies of these, which a tool that prints or reads must not disturb.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        with open(os.devnull, "rb") as nothing:
            os.dup2(nothing.fileno(), sys.stdin.fileno())

    async def initialize(self, protocol_version: int, **_: Any) -> acp.InitializeResponse:
        return acp.InitializeResponse(
            protocol_version=PROTOCOL_VERSION,
            agent_info=acp.Implementation(name="agent", version=describe_version().split()[1]),
            auth_methods=[],
            agent_capabilities=acp.AgentCapabilities(
                load_session=True,
                prompt_capabilities=acp.PromptCapabilities(image=True, embedded_context=True),
                mcp_capabilities=acp.McpCapabilities(http=True, sse=True),
                session_capabilities=acp.SessionCapabilities(close=acp.SessionCloseCapabilities()),
            ),
        )

    async def new_session(self, cwd: str, mcp_servers: Sequence[Any] | None = None, **_: Any) -> acp.NewSessionResponse:
        conversation = await self._open(cwd, None, mcp_servers)
        return acp.NewSessionResponse(session_id=conversation.id, modes=self._ready(conversation))

    async def load_session(
        self, cwd: str, session_id: str, mcp_servers: Sequence[Any] | None = None, **_: Any
    ) -> acp.LoadSessionResponse:
        await self.close_session(session_id)
        conversation = await self._open(cwd, session_id, mcp_servers)
        session = conversation.session
        if not session.resumed:
            await self.close_session(session_id)
            raise RequestError(-32002, f"There is no stored conversation {session_id}. Start a new one.")
        await conversation.send(
            replay(session, [each.data for each in await session.log.branch() if each.kind == "message"])
        )
        return acp.LoadSessionResponse(modes=self._ready(conversation))

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> acp.PromptResponse:
        with _reported():
            return acp.PromptResponse(stop_reason=await self._find(session_id).prompt(prompt))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if conversation := self.conversations.get(session_id):
            await conversation.stop()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> acp.SetSessionModeResponse:
        with _reported():
            self._find(session_id).session.settings[core_settings.MODE] = mode_id
        return acp.SetSessionModeResponse()

    async def close_session(self, session_id: str, **_: Any) -> None:
        if conversation := self.conversations.pop(session_id, None):
            await conversation.stop()
            await conversation.session.__aexit__()

    def _find(self, session_id: str) -> Conversation:
        if session_id not in self.conversations:
            raise ConfigError(f"No session {session_id} is open. Create or load it first.")
        return self.conversations[session_id]

    async def _open(self, cwd: str, id: str | None, mcp_servers: Sequence[Any] | None) -> Conversation:
        with _reported():
            agent = self._fixed or self._agent_in(Path(cwd).resolve())
            settings = {}
            if mcp_servers and "mcp_servers" in agent.settings.declared:
                given = {server.name: _mcp_entry(server) for server in mcp_servers}
                settings["mcp_servers"] = agent.settings["mcp_servers"] | given
            conversation = Conversation(self._editor, agent, id, **settings)
            await conversation.session.__aenter__()
        self.conversations[conversation.id] = conversation
        return conversation

    def _agent_in(self, folder: Path) -> Agent:
        """Settings, plugins and trust are those of the editor's project."""
        if folder not in self._agents:
            self._agents[folder] = Agent(**{**self._flags, "cwd": folder})
        return self._agents[folder]

    def _ready(self, conversation: Conversation) -> acp.SessionModeState:
        async def announce() -> None:
            await asyncio.sleep(0.05)  # after the reply that names the session
            await conversation.announce()

        self._announcing.add(task := asyncio.create_task(announce()))
        task.add_done_callback(self._announcing.discard)
        modes = [acp.SessionMode(id=id, name=name) for id, name in _MODES.items()]
        return acp.SessionModeState(
            current_mode_id=conversation.session.settings[core_settings.MODE], available_modes=modes
        )
