"""Between the protocol's types and ours."""

from __future__ import annotations

import base64
import importlib.metadata
import json
import mimetypes
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from agent_core import Attachment, Json, Session, ToolResult, new_id
from mcp import types

_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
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
    text = ours.text or ("(no output)" if data is None else json.dumps(data, ensure_ascii=False))
    return replace(ours, text=text, is_error=bool(result.is_error), data=data)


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
            if attach and media_type in _IMAGES and len(data) <= _LARGEST_IMAGE:
                attachments.append(Attachment(media_type, data))
                texts.append(f"[{media_type} attached]")
            else:
                path = session.workspace.spill_dir / f"mcp-{new_id()}{mimetypes.guess_extension(media_type) or '.bin'}"
                path.write_bytes(base64.b64decode(data))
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
