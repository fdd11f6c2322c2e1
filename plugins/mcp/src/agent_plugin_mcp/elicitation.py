"""A server's questions to the user."""

from __future__ import annotations

import json
from typing import Any

from agent_core import UI, DeclaredType, Json, ToolError
from mcp import types

_TRIES = 3


async def fill_in(ui: UI, server: str, params: Any) -> types.ElicitResult:
    if not await ui.confirm(f"The MCP server {server} asks: {params.message:.2000}\nAnswer it?"):
        return types.ElicitResult(action="decline")
    schema, answers = params.requested_schema, {}
    for name, field in schema.get("properties", {}).items():
        for _ in range(_TRIES):
            if (typed := await ui.ask(_question(name, field))) is None:
                return types.ElicitResult(action="cancel")
            try:
                if typed.strip():
                    answers[name] = DeclaredType(field).validate(_value(typed.strip(), field.get("type", "string")))
                elif "default" in field:
                    answers[name] = field["default"]
                elif name in schema.get("required", ()):
                    raise ValueError("it is required")
                break
            except (ValueError, ToolError) as error:
                ui.print(f"That will not do for {name}: {error}", "warning")
        else:
            return types.ElicitResult(action="cancel")
    return types.ElicitResult(action="accept", content=answers)


def _question(name: str, field: Json) -> str:
    item = field.get("items", field)
    choices = item.get("enum") or [each.get("const") for each in item.get("oneOf") or item.get("anyOf") or ()]
    kind = ", ".join(map(str, choices)) or ("yes or no" if field.get("type") == "boolean" else "")
    hints = filter(None, (field.get("description"), kind, f"default {field['default']}" if "default" in field else ""))
    return f"{field.get('title', name)} ({'; '.join(hints)})".removesuffix(" ()")


def _value(typed: str, kind: str) -> Any:
    if kind == "boolean":
        return {"y": True, "yes": True, "true": True, "n": False, "no": False, "false": False}.get(typed.lower(), typed)
    if kind == "array":
        return [part.strip() for part in typed.split(",")]
    return json.loads(typed) if kind in ("integer", "number") else typed
