"""Turning what a client sent into a prompt, and its replies into answers."""

from __future__ import annotations

import base64
import json
from collections.abc import Iterable
from typing import Any

from agent_core import (
    Agent,
    AgentError,
    Attachment,
    ConfigError,
    DocumentReader,
    Message,
    Pending,
    Session,
    attach,
    in_thread,
    media_type_of,
    to_json,
    user_message,
)

Document = tuple[str, bytes]
Part = str | Attachment | Document


def file_part(owner: Agent | Session, content: bytes | str, name: str = "") -> Part:
    """`content` is bytes or base64. The type that a client claims for it is not believed."""
    try:
        data = base64.b64decode(content) if isinstance(content, str) else content
        if (reader := owner.find_service(DocumentReader)) and reader.recognizes(name, data):
            return name, data
        if media_type := media_type_of(data):
            return attach(data, media_type, name)
        return quoted_file(name, data.decode("utf-8-sig"))
    except ValueError:
        what = name or "An attachment"
        raise ConfigError(f"{what} is not an image, a document or UTF-8 text. Send it as one.") from None


def quoted_file(name: str, text: str) -> str:
    return f'<file path="{name}">\n{text}\n</file>'


async def prompt_of(session: Session, parts: Iterable[Part]) -> Message:
    parts = list(parts)
    text = "\n\n".join(part for part in parts if isinstance(part, str))
    files = [part for part in parts if not isinstance(part, str)]
    if not any(isinstance(file, tuple) for file in files):
        return user_message(session, text, files)
    try:
        return await in_thread(user_message, session, text, files)
    except AgentError as error:  # the client's mistake, not the server's
        raise ConfigError(str(error)) from None


def answer_for(pending: Pending, reply: Any) -> Any:
    """An approval takes {"approved", "reason"}, a bool or text. Any other pause gets the reply as it is."""
    if pending.kind == "approval" and isinstance(reply, dict):
        if reply.get("approved") is True:
            return True
        # As text, a reason of "yes" would approve.
        return f"Reason: {reply['reason']}" if reply.get("reason") else False
    return reply


def preview_of(pending: Pending) -> str:
    return str(pending.data.get("preview") or "") if isinstance(pending.data, dict) else ""


def sendable(text: str) -> str:
    """Models and file names produce lone surrogates, which UTF-8 cannot carry."""
    return text.encode(errors="replace").decode()


def encoded(value: Any) -> str:
    return sendable(json.dumps(value, default=to_json, ensure_ascii=False, separators=(",", ":")))


def question_of(pending: Pending) -> str:
    """For a client that shows only text, and whose user answers with an option's number or in words."""
    return "\n".join([pending.prompt, *(f"{number}. {option}" for number, option in enumerate(pending.options, 1))])
