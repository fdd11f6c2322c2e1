"""The tools of one session, and the two fixed tools through which deferred ones are found and called."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from ..._base.errors import ConfigError, ToolError, suggestion
from ..._base.messages import Json, ToolCall
from ..._contracts.tools import Tool, as_tool
from ..._host.plugins import describe
from ..._permissions.rules import KIND_OF_RULE, parse_rules

if TYPE_CHECKING:
    from ..session import Session

_LISTING_BYTES = 1500
_MOST_FOUND = 8
_DEEPEST_ARGUMENTS = 100


def _tool_search(session: Session, query: str) -> str:
    """Get the description and arguments of more tools, by name or keywords."""
    words = set(re.findall(r"[^\W_]+", query.lower()))
    names = set(re.findall(r"[\w-]+", query.lower()))
    tools = list(session.toolbox.tools.values())

    def score(tool: Tool) -> int:
        name, text = tool.name.lower(), tool.description.lower()
        return sum(3 * (word in name) + (len(word) > 2 and word in text) for word in words)

    named = [tool for tool in tools if tool.name.lower() in names and (len(names) == 1 or "_" in tool.name)]
    found = named or sorted(filter(score, tools), key=score, reverse=True)[:_MOST_FOUND]
    if not found:
        return f"No tool matches. There are: {list_names(tool.name for tool in tools)}"
    lines = (f"{tool.name}: {tool.description}\n{orjson.dumps(tool.schema).decode()}" for tool in found)
    return "\n\n".join(lines)


def _tool_call(**arguments: object) -> str:
    """Call a tool found with tool_search."""
    raise ToolError("Give the tool's name as a string and its arguments as an object.")


TOOL_SEARCH = Tool(_tool_search, name="tool_search", read_only=True)
TOOL_CALL = Tool(
    _tool_call,
    name="tool_call",
    read_only=True,
    schema={
        "type": "object",
        "properties": {"name": {"type": "string"}, "arguments": {"type": "object", "additionalProperties": True}},
        "required": ["name", "arguments"],
    },
)


def unwrap(call: ToolCall) -> ToolCall:
    """The call that a `tool_call` stands for."""
    if call.name != TOOL_CALL.name or not isinstance(name := call.arguments.get("name"), str):
        return call
    arguments = call.arguments.get("arguments") or {}
    if isinstance(arguments, str):
        return parse_call(call.id, name, arguments)
    return replace(call, name=name, arguments=arguments) if isinstance(arguments, dict) else call


def parse_call(call_id: str, name: str, arguments: str | None) -> ToolCall:
    """A call from the JSON text that a model wrote. Broken text is never repaired."""
    try:
        parsed = orjson.loads(arguments) if arguments and arguments.strip() else None
    except orjson.JSONDecodeError:
        parsed = arguments
    if parsed is None or (isinstance(parsed, dict) and not _too_deep(parsed)):
        return ToolCall(call_id, name, parsed or {})
    return ToolCall(call_id, name, malformed=arguments or "")


def _too_deep(arguments: Json) -> bool:
    """orjson reads 1,024 levels but writes 255, so such a call could be neither stored nor sent back."""
    level: list[Any] = [arguments]
    for _ in range(_DEEPEST_ARGUMENTS):
        inside = (item for each in level for item in (each.values() if isinstance(each, dict) else each))
        if not (level := [item for item in inside if isinstance(item, dict | list)]):
            return False
    return True


def list_names(names: Iterable[str]) -> str:
    """Names within a budget: past it, those that share a `group__` prefix are counted instead."""
    names = list(names)
    if len(listing := ", ".join(names)) > _LISTING_BYTES:
        groups = Counter(f"{name.rpartition('__')[0]}__*" if "__" in name else name for name in names)
        listing = ", ".join(name if count == 1 else f"{name} ({count})" for name, count in groups.items())
    return listing if len(listing) <= _LISTING_BYTES else f"{listing[:_LISTING_BYTES].rpartition(',')[0]} and more"


class Toolbox:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.own: dict[str, Tool] = {}
        self.known: dict[str, Tool] = {}
        self.tools: dict[str, Tool] = {}  # the known ones that are not wholly refused

    async def refresh(self) -> dict[str, Tool]:
        session = self._session
        given = await session.plugins.collect("register_tools", session=session)
        usable = [(plugin, tool) for plugin, item in given if (tool := self._usable(plugin, item))]
        self.known = session.plugins.by_name("tool", usable) | self.own
        self.tools = {name: tool for name, tool in self.known.items() if session.policy.offers(tool)}
        return self.tools

    async def check_names(self) -> None:
        """A slip in --allowed-tools or --disallowed-tools would silently leave a right in place."""
        arguments = self._session.settings.arguments
        rules = parse_rules(text for key in ("allowed_tools", "disallowed_tools") for text in arguments.get(key, ()))
        plain = {rule.tool for rule in rules if not (rule.pattern and rule.tool in KIND_OF_RULE)}
        if names := {name for name in plain if "*" not in name and "__" not in name}:  # those may come later
            await self.refresh()
            known = [TOOL_SEARCH.name, TOOL_CALL.name, *map(str.lower, self.known)]
            for name in sorted(names.difference(known)):
                raise ConfigError(f"There is no tool called {name}.{suggestion(name, known)} See `agent tool list`.")

    def get(self, name: str) -> Tool | None:
        return self.known.get(name) or {TOOL_SEARCH.name: TOOL_SEARCH, TOOL_CALL.name: TOOL_CALL}.get(name)

    def _usable(self, plugin: str, item: object) -> Tool | None:
        try:
            tool = as_tool(item)
            if not tool.deferred:
                _ = tool.schema
        except Exception as error:
            self._session.plugins.warn(f"The tool {item!r} of the plugin {plugin} is left out: {describe(error)}")
            return None
        return tool
