"""A remote A2A agent as a local `Agent`, and so as a tool or a workflow node."""

from __future__ import annotations

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator
from typing import Any

import httpx
from a2a.client import A2ACardResolver, Client, ClientConfig, ClientFactory
from a2a.helpers import get_data_parts, get_text_parts, new_data_part
from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import A2AError
from agent_core import (
    Agent,
    AgentError,
    Approval,
    ConfigError,
    Effect,
    Pending,
    Refused,
    RunResult,
    Session,
    Turn,
    core_settings,
    new_id,
    to_json,
)
from agent_core.kit.network import httpx_transport

from . import CONTEXT_ENTRY
from .content import encoded, sendable

_BUSY = (a2a.TASK_STATE_SUBMITTED, a2a.TASK_STATE_WORKING)
_POLL_SECONDS = 1.0
_CANCEL_SECONDS = 3.0


class RemoteAgent(Agent):
    """An A2A agent elsewhere, as a local `Agent`. Its questions and approvals pause the local run.

    Args:
        url: The address below which its card is. The token and prompts go to this server alone.
        token: A bearer token.
        name: What it is called as a tool or node.
        **options: Keywords of `Agent`. A `model` serves only to convert an answer that does not fit an `output_type`.

    Raises:
        ConfigError: `url` is no HTTP address.
    """

    def __init__(self, url: str, *, token: str = "", name: str = "remote_agent", **options: Any) -> None:
        super().__init__(name=name, runner=RemoteRunner(url, token), **options)
        self.secrets.add(token)


class RemoteRunner:
    """Asks the remote agent in place of a model."""

    def __init__(self, url: str, token: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise ConfigError(f"{url!r} is not the address of an A2A agent. Give one like https://agents.example.com.")
        self._url = url.removesuffix("/.well-known/agent-card.json").rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    async def run(self, session: Session, turn: Turn) -> RunResult:
        message = _message_for(turn)
        message.context_id = next((entry.data for entry in session.entries(CONTEXT_ENTRY)), "")
        async with self._connected(session) as client:
            task = await _exchange(client, message)
        if task.context_id and not message.context_id:
            await session.append(CONTEXT_ENTRY, task.context_id)
        return _result_of(task, session.agent.name)

    @contextlib.asynccontextmanager
    async def _connected(self, session: Session) -> AsyncIterator[Client]:
        home = httpx.URL(self._url)
        if (verdict := session.rights.judge(Effect("host", home.host))).action == "refuse":
            raise Refused(f"Refused: host {home.host}: {verdict.reason}.")
        timeout = httpx.Timeout(session.settings[core_settings.IDLE_TIMEOUT], connect=30)
        try:
            async with httpx.AsyncClient(
                headers=self._headers, timeout=timeout, transport=httpx_transport(httpx)
            ) as http:
                card = await A2ACardResolver(http, self._url).get_agent_card()
                for interface in card.supported_interfaces:
                    # The token and the prompt go to the server that was named, whatever its card says.
                    with contextlib.suppress(httpx.InvalidURL):
                        interface.url = str(home.copy_with(raw_path=httpx.URL(interface.url).raw_path))
                config = ClientConfig(httpx_client=http, supported_protocol_bindings=["JSONRPC", "HTTP+JSON"])
                yield ClientFactory(config).create(card)
        except (A2AError, httpx.HTTPError, ValueError) as error:
            why = str(error).partition("\n")[0] or type(error).__name__
            raise AgentError(f"The remote agent at {self._url} failed: {why}. Check its URL and token.") from error


def _message_for(turn: Turn) -> a2a.Message:
    message = a2a.Message(message_id=new_id(), role=a2a.ROLE_USER)
    if turn.prompt:
        text = turn.prompt.text
        if turn.output_schema:
            text += f"\n\nGive your answer as JSON alone. Its schema: {encoded(turn.output_schema)}"
        message.parts.add(text=sendable(text))
        for each in turn.prompt.attachments:
            message.parts.add(raw=base64.b64decode(each.data), media_type=each.media_type, filename=each.name)
    elif turn.asked:
        message.task_id = turn.asked[0].data["task"]
        message.parts.append(_answer_part(turn.answers[turn.asked[0].call_id]))
    else:
        raise ConfigError("The remote agent waits for no answer. Send it a prompt.")
    return message


def _answer_part(answer: Any) -> a2a.Part:
    if isinstance(answer, Approval) and answer.allowed and answer.arguments:  # A2A cannot carry an edit
        return a2a.Part(text=f"No. Ask again with these arguments changed: {encoded(answer.arguments)}")
    answer = answer.allowed if isinstance(answer, Approval) else answer
    if isinstance(answer, bool):
        return a2a.Part(text="yes" if answer else "no")
    return a2a.Part(text=answer) if isinstance(answer, str) else new_data_part(to_json(answer))


async def _exchange(client: Client, message: a2a.Message) -> a2a.Task:
    """Send a message and follow its task until it ends or needs input. A cancel here cancels it there."""
    task = a2a.Task(context_id=message.context_id)
    try:
        async for response in client.send_message(a2a.SendMessageRequest(message=message)):
            _apply(task, response)
        while task.status.state in _BUSY:
            await asyncio.sleep(_POLL_SECONDS)
            task = await client.get_task(a2a.GetTaskRequest(id=task.id))
    except asyncio.CancelledError:
        if task.id:
            with contextlib.suppress(A2AError, TimeoutError):
                await asyncio.wait_for(client.cancel_task(a2a.CancelTaskRequest(id=task.id)), _CANCEL_SECONDS)
        raise
    return task


def _apply(task: a2a.Task, response: a2a.StreamResponse) -> None:
    if response.HasField("task"):
        task.CopyFrom(response.task)
    elif response.HasField("message"):
        task.context_id = response.message.context_id
        task.status.CopyFrom(a2a.TaskStatus(state=a2a.TASK_STATE_COMPLETED, message=response.message))
    elif response.HasField("status_update"):
        task.id, task.context_id = response.status_update.task_id, response.status_update.context_id
        task.status.CopyFrom(response.status_update.status)
    else:
        given = response.artifact_update.artifact
        held = next((each for each in task.artifacts if each.artifact_id == given.artifact_id), None)
        if held is not None and response.artifact_update.append:
            held.parts.extend(given.parts)
        else:
            (task.artifacts.add() if held is None else held).CopyFrom(given)


def _text_of(parts: Any) -> str:
    files = (f"[file {part.filename} {part.url}]" for part in parts if part.WhichOneof("content") in ("raw", "url"))
    return "\n".join(filter(None, ["".join(get_text_parts(parts)), *map(encoded, get_data_parts(parts)), *files]))


def _result_of(task: a2a.Task, name: str) -> RunResult:
    state, parts = task.status.state, task.status.message.parts
    if state == a2a.TASK_STATE_INPUT_REQUIRED:
        question = "".join(get_text_parts(parts)) or _text_of(parts)
        is_approval = any(isinstance(data, dict) and data.get("kind") == "approval" for data in get_data_parts(parts))
        kind = "approval" if is_approval else "question"
        pending = Pending(f"call_{new_id()}", name, {}, kind, question, {"task": task.id})
        return RunResult(status="paused", pending=(pending,))
    if state != a2a.TASK_STATE_COMPLETED:
        ending = a2a.TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", " ")
        raise AgentError(f"The task of the remote agent {name} ended as {ending}. {_text_of(parts)}".strip())
    text = "\n\n".join(filter(None, (_text_of(each.parts) for each in task.artifacts))) or _text_of(parts)
    return RunResult(text)
