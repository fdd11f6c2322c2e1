"""A remote A2A agent as a local `Agent`, and so as a tool or a workflow node."""

from __future__ import annotations

import asyncio
import base64
import contextlib
from collections.abc import AsyncIterator, Mapping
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
    Message,
    Pending,
    Refused,
    RunResult,
    Session,
    TextDelta,
    ToolCall,
    hookimpl,
    new_id,
    to_json,
)

from .content import encoded, sendable

CONTEXT = "a2a_context"  # the entry that ties a conversation to the remote one
_BUSY = (a2a.TASK_STATE_SUBMITTED, a2a.TASK_STATE_WORKING)
_POLL_SECONDS = 1.0
_CANCEL_SECONDS = 3.0


class RemoteAgent(Agent):
    """The A2A agent whose card is below `url`. Its questions and approvals pause the local run."""

    def __init__(self, url: str, *, token: str = "", name: str = "remote_agent", **options: Any) -> None:
        plugins = options.pop("plugins", ())
        plugins = [plugins] if isinstance(plugins, str) else plugins
        super().__init__(name=name, plugins=[*plugins, RemoteRunner(url, token)], **options)
        self.secrets.add(token)


class RemoteRunner:
    """The plugin that asks the remote agent in place of a model."""

    def __init__(self, url: str, token: str) -> None:
        if not url.startswith(("http://", "https://")):
            raise ConfigError(f"{url!r} is not the address of an A2A agent. Give one like https://agents.example.com.")
        self._url = url.removesuffix("/.well-known/agent-card.json").rstrip("/")
        self._headers = {"Authorization": f"Bearer {token}"} if token else {}

    @hookimpl(trylast=True)
    async def wrap_run(self, session: Session, prompt: Message | None, answers: Mapping[str, Any]) -> RunResult:
        waiting = next(iter(session.pending), None)
        message = a2a.Message(message_id=new_id(), role=a2a.ROLE_USER)
        message.context_id = next((entry.data for entry in session.entries(CONTEXT)), "")
        if prompt:
            message.parts.add(text=sendable(prompt.text))
            for each in prompt.attachments:
                message.parts.add(raw=base64.b64decode(each.data), media_type=each.media_type, filename=each.name)
        elif waiting and waiting.call_id in answers:
            message.task_id = waiting.data["task"]
            message.parts.append(_answer_part(answers[waiting.call_id]))
        elif waiting:
            return RunResult(status="paused", pending=(waiting,))
        else:
            raise ConfigError("The remote agent waits for no answer. Send it a prompt.")
        if waiting:
            said = encoded(answers.get(waiting.call_id, "Not answered."))
            await session.add(Message("tool", said, call_id=waiting.call_id, tool=waiting.tool))
        if prompt:
            await session.add(prompt)
        async with self._connected(session) as client:
            task = await _exchange(client, message)
        if task.context_id and not message.context_id:
            await session.append(CONTEXT, task.context_id)
        return await _conclude(session, task)

    @contextlib.asynccontextmanager
    async def _connected(self, session: Session) -> AsyncIterator[Client]:
        home = httpx.URL(self._url)
        if (verdict := session.policy.judge("", Effect("host", home.host))).action == "refuse":
            raise Refused(f"Refused: host {home.host}: {verdict.reason}.")
        timeout = httpx.Timeout(session.settings["idle_timeout"], connect=30)
        direct = {f"http://{name}": None for name in ("localhost", "127.0.0.1")}  # whatever the proxy variables say
        try:
            async with httpx.AsyncClient(headers=self._headers, timeout=timeout, mounts=direct) as http:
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


def _answer_part(answer: Any) -> a2a.Part:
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


async def _conclude(session: Session, task: a2a.Task) -> RunResult:
    name, state, parts = session.agent.name, task.status.state, task.status.message.parts
    if state == a2a.TASK_STATE_INPUT_REQUIRED:
        question, call = "".join(get_text_parts(parts)) or _text_of(parts), ToolCall(f"call_{new_id()}", name)
        is_approval = any(isinstance(data, dict) and data.get("kind") == "approval" for data in get_data_parts(parts))
        kind = "approval" if is_approval else "question"
        await session.add(Message("assistant", calls=(call,)))
        await session.append("pause", Pending(call.id, name, {}, kind, question, {"task": task.id}))
        return RunResult(status="paused", pending=session.pending)
    if state != a2a.TASK_STATE_COMPLETED:
        ending = a2a.TaskState.Name(state).removeprefix("TASK_STATE_").lower().replace("_", " ")
        raise AgentError(f"The task of the remote agent {name} ended as {ending}. {_text_of(parts)}".strip())
    text = "\n\n".join(filter(None, (_text_of(each.parts) for each in task.artifacts))) or _text_of(parts)
    session.emit(TextDelta(text))
    await session.add(Message("assistant", text))
    return RunResult(text)
