"""Structured output: the model answers through a tool, which works on every provider."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from ..._base.errors import AgentError, ConfigError, ToolError
from ..._base.messages import Json, Message, to_json
from ..._base.results import RunResult, ToolResult
from ..._base.schemas import DeclaredType
from ..._config import core_settings
from ..._contracts.runner import Turn
from ..._contracts.tools import Tool
from .loop import converse

if TYPE_CHECKING:
    from ..session import Session

TOOL_NAME = "final_answer"
_REMINDERS = 2


class TypedOutput:
    """Gets one turn's answer as an `output_type`."""

    def __init__(self, session: Session, output_type: Any) -> None:
        self._session, self._type = session, DeclaredType(output_type)
        self.schema = self._type.schema
        self._answers: list[Any] = []

    async def from_model(self, turn: Turn | None, reminders: int = _REMINDERS) -> RunResult:
        """With no turn, the model is asked to restate the answer that the conversation ends with."""
        remove = self._session.toolbox.add(self._tool())
        try:
            for _ in range(reminders + 1):
                result = await converse(self._session, turn or await self._reminder())
                if self._answers:
                    return replace(result, output=self._answers[-1])
                if result.status != "done":
                    return result
                try:
                    return replace(result, output=self._parsed(result.text))
                except ToolError as error:
                    turn, problem = None, str(error)
        finally:
            remove()
        raise AgentError(f"The model gave no answer of the requested type after {_REMINDERS} reminders: {problem}")

    async def from_result(self, result: RunResult) -> RunResult:
        """A runner is not asked again, since that would repeat its work."""
        if result.status != "done":
            return result
        try:
            return replace(result, output=self._parsed(result.text))
        except ToolError as error:
            problem = str(error)
        if result.output is not None:
            try:
                return replace(result, output=self._type.validate(result.output))
            except ToolError as error:
                problem = str(error)
        try:
            _ = self._session.model
        except ConfigError:
            raise AgentError(
                f"The answer is not of the requested type ({problem}). Give the agent a model, which can convert it."
            ) from None
        return await self.from_model(None, _REMINDERS - 1)

    def _parsed(self, text: str) -> Any:
        try:
            data = orjson.loads(text.strip().removeprefix("```json").strip("`"))
        except orjson.JSONDecodeError as error:
            raise ToolError(f"it is not JSON: {error}") from None
        return self._type.validate(data)

    async def _reminder(self) -> Turn:
        offered = await self._session.toolbox.refresh()
        can_call = TOOL_NAME in offered and not self._session.settings[core_settings.NO_TOOLS]
        how = f"by calling {TOOL_NAME}" if can_call else "as JSON alone"
        text = f"Give your answer {how}. Its schema: {orjson.dumps(self.schema).decode()}"
        return Turn(Message("user", text, origin="output_type"), {})

    def _tool(self) -> Tool:
        schema, boxed = self.schema, self.schema.get("type") != "object"
        if boxed:  # a tool's arguments must be an object
            inner = {key: value for key, value in schema.items() if key != "$defs"}
            schema = {"type": "object", "properties": {"value": inner}, "required": ["value"]}
            if "$defs" in self.schema:
                schema["$defs"] = self.schema["$defs"]

        async def final_answer(**arguments: Json) -> ToolResult:
            """Give your final answer. Always finish by calling this."""
            output = self._type.validate(arguments["value"] if boxed else arguments)
            self._answers.append(output)
            return ToolResult(orjson.dumps(to_json(output)).decode(), data=output, final=True)

        return Tool(final_answer, name=TOOL_NAME, schema=schema, read_only=True)
