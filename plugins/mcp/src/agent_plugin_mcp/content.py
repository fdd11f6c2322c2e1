"""Between the protocol's types and ours."""

from __future__ import annotations

import base64
import importlib.metadata
import json
import mimetypes
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from agent_core import Attachment, Json, Session, ToolResult, media_type_of, new_id
from mcp import types

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_MOST_COMPARED = 1_000
_LARGEST_IMAGE = 5_000_000  # base64 characters; providers refuse more


def version() -> str:
    return importlib.metadata.version("agent-plugin-mcp")


def catalog(tools: list[types.Tool], prompts: list[types.Prompt], resources: bool, instructions: str | None) -> Json:
    return {
        "tools": [
            {
                "name": tool.name,
                "description": tool.description or tool.title or "",
                "schema": {"type": "object", "properties": {}} | tool.input_schema,
                "parallel": bool(tool.annotations and tool.annotations.read_only_hint),
            }
            for tool in tools
        ],
        "prompts": [
            {
                "name": prompt.name,
                "description": prompt.description or "",
                "arguments": {each.name: bool(each.required) for each in prompt.arguments or ()},
            }
            for prompt in prompts
        ],
        "resources": resources,
        "instructions": (instructions or "").strip(),
    }


def tool_result(session: Session, result: types.CallToolResult) -> ToolResult:
    ours, data = from_blocks(session, result.content), result.structured_content
    text = ours.text
    if data is not None and not (text and _is_told(data, text)):
        text = f"{text}\n{json.dumps(data, ensure_ascii=False)}".lstrip("\n")
    return replace(ours, text=text or "(no output)", is_error=bool(result.is_error), data=data)


def _is_told(data: Any, text: str) -> bool:
    """Whether the text already says all that the data does. The protocol asks for that, but many give a summary."""
    values = [data]
    if isinstance(data, dict) and len(data) == 1:  # SDKs wrap a plain value, and give each item of a list a block
        (inner,) = data.values()
        values += [inner]
    if text in values:
        return True
    told: list[Any] = []
    decoder, rest = json.JSONDecoder(), text.strip()
    with suppress(ValueError, RecursionError):
        while rest and len(told) < _MOST_COMPARED:
            value, end = decoder.raw_decode(rest)
            told.append(value)
            rest = rest[end:].lstrip()
    return any(value in told or value in (told, text.split("\n")) for value in values)


def from_blocks(session: Session, blocks: Iterable[Any], attach: bool = True) -> ToolResult:
    """Text stays text and images are shown to the model. Other data is saved to a file that it is told of."""
    texts, attachments = [], []
    for block in blocks:
        block = getattr(block, "resource", block)
        if isinstance(block, types.ResourceLink):
            texts.append(f"Resource {block.uri}: {block.description or block.name}")
        elif hasattr(block, "text"):
            texts.append(block.text)
        else:
            data, media_type = getattr(block, "data", None) or getattr(block, "blob", ""), block.mime_type or ""
            try:
                content = base64.b64decode(re.sub(r"^data:[^,]{0,100},", "", data) + "==")
            except ValueError:
                texts.append(f"[{media_type or 'Binary data'} that is not valid base64]")
                continue
            real_type = media_type_of(content)  # a provider refuses the whole request over a wrong label
            media_type = real_type or media_type
            if attach and real_type in _IMAGES and len(data) <= _LARGEST_IMAGE:
                attachments.append(Attachment(media_type, base64.b64encode(content).decode()))
                texts.append(f"[{media_type} attached]")
            else:
                path = session.workspace.spill_dir / f"mcp-{new_id()}{mimetypes.guess_extension(media_type) or '.bin'}"
                path.write_bytes(content)
                texts.append(f"[{media_type or 'Binary data'} saved to {path}]")
    return ToolResult("\n".join(texts), attachments=tuple(attachments))


def to_protocol(result: ToolResult) -> types.CallToolResult:
    blocks: list[Any] = [types.TextContent(text=result.text)]
    blocks += [
        types.ImageContent(data=each.data, mime_type=each.media_type)
        for each in result.attachments
        if each.media_type.startswith("image/")
    ]
    return types.CallToolResult(content=blocks, is_error=result.is_error)
