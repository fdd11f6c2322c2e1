"""Structured output: the model answers through a tool, which works on every provider."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from ..._base.errors import AgentError, ToolError
from ..._base.events import RunResult
from ..._base.messages import Json, Message, to_json
from ..._base.schemas import Shape
from ..._contracts.tools import Tool, ToolResult

if TYPE_CHECKING:
    from ..session import Session

TOOL_NAME = "final_answer"
_REMINDERS = 2


async def with_output(
    session: Session, output_type: Any, prompt: Message | None, run: Callable[[Message | None], Awaitable[RunResult]]
) -> RunResult:
    shape = Shape(output_type)
    schema, boxed = shape.schema, shape.schema.get("type") != "object"
    if boxed:  # a tool's arguments must be an object
        inner = {key: value for key, value in schema.items() if key != "$defs"}
        schema = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
        schema |= {"$defs": shape.schema["$defs"]} if "$defs" in shape.schema else {}
    answered = []

    async def final_answer(**arguments: Json) -> ToolResult:
        """Give your final answer. Always finish by calling this."""
        output = shape.validate(arguments["value"] if boxed else arguments)
        answered.append(output)
        return ToolResult(orjson.dumps(to_json(output)).decode(), data=output, final=True)

    remove = session.add_tool(Tool(final_answer, name=TOOL_NAME, schema=schema, read_only=True))
    try:
        for _ in range(_REMINDERS + 1):
            result = await run(prompt)
            if result.status != "done" or answered:
                return replace(result, output=answered[-1]) if answered else result
            try:
                text = result.text.strip().removeprefix("```json").strip("`")
                return replace(result, output=shape.validate(orjson.loads(text)))
            except (ToolError, orjson.JSONDecodeError) as error:
                problem = str(error)
            how = f"by calling {TOOL_NAME}" if TOOL_NAME in session.toolbox.tools else "as JSON alone"
            how = "as JSON alone" if session.settings["no_tools"] else how
            reminder = f"Give your answer {how}. Its schema: {orjson.dumps(shape.schema).decode()}"
            prompt = Message("user", reminder, origin="output_type")
    finally:
        remove()
    raise AgentError(f"The model gave no answer of the requested type after {_REMINDERS} reminders: {problem}")
