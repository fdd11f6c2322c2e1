"""The tools of one session."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from ..._base.errors import ConfigError, describe_error, suggestion
from ..._base.leniency import folded
from ..._base.messages import ToolCall
from ..._contracts.rules import Rule
from ..._contracts.tools import Tool, as_tool
from ..._host.hooks import SessionHooks
from ..._permissions.rights import Rights
from .deferred import TOOL_CALL, TOOL_SEARCH

_FIXED = {tool.name: tool for tool in (TOOL_SEARCH, TOOL_CALL)}


class Toolbox:
    """A session's tools, as `session.toolbox`. Its listings are those of the last `refresh`, which each step does."""

    def __init__(self, hooks: SessionHooks, rights: Rights, report_warnings: Callable[[], None]) -> None:
        self._hooks, self._rights, self._report_warnings = hooks, rights, report_warnings
        self._own: dict[str, Tool] = {}
        self._known: dict[str, Tool] = {}
        self._offered: dict[str, Tool] = {}

    @property
    def known(self) -> Mapping[str, Tool]:
        """Every tool, by name, even if it is wholly refused."""
        return self._known

    @property
    def offered(self) -> Mapping[str, Tool]:
        """The tools that are not wholly refused, deferred ones included."""
        return self._offered

    @property
    def own(self) -> Mapping[str, Tool]:
        """The tools that came from `tools=` or `add`, and not from a plugin's hook."""
        return self._own

    async def refresh(self) -> Mapping[str, Tool]:
        """Ask the plugins for their tools, and return `offered`."""
        given = await self._hooks.collect("register_tools")
        usable = [(plugin, tool) for plugin, item in given if (tool := self._usable(plugin, item))]
        self._known = self._hooks.by_name("tool", usable) | self._own
        if self._rights.restrictions:
            self._offered = {name: tool for name, tool in self._known.items() if self._rights.offers(name)}
        else:
            self._offered = self._known
        self._report_warnings()
        return self._offered

    def get(self, name: str) -> Tool | None:
        """The known tool of that name, `tool_search` and `tool_call` included."""
        return self._known.get(name) or _FIXED.get(name)

    def meant_by(self, name: str) -> Tool | None:
        """The known tool of that name, or else the only one with that alias or another spelling of that name."""
        if tool := self.get(name):
            return tool
        wanted, tools = folded(name.removeprefix("functions.")), (self._known | _FIXED).values()
        found = [tool for tool in tools if folded(tool.name) == wanted]
        found = found or [tool for tool in tools if wanted in map(folded, tool.aliases)]
        return found[0] if len(found) == 1 else None

    def _understood(self, call: ToolCall) -> ToolCall:
        """The call in its tool's own words, which are all that hooks and rules know."""
        tool = self.meant_by(call.name)
        if tool is None or (tool.name != call.name and self._is_denied_as(call.name, tool)):
            return call
        try:
            arguments = call.arguments if call.malformed else tool._understood(call.arguments)
        except Exception:  # a value or schema of a shape that nobody foresaw, which validation will name
            arguments = call.arguments
        if tool.name == call.name and arguments is call.arguments:
            return call
        return replace(call, name=tool.name, arguments=arguments)

    def _is_denied_as(self, alias: str, tool: Tool) -> bool:
        """Whether a deny rule names the alias alone, and so would miss the call once it is renamed."""
        rules = (rule for restriction in self._rights.restrictions for rule in restriction.deny)
        return any(rule.names(alias) and not rule.names(tool.name) for rule in rules)

    def add(self, tool: Any, *, grant: bool = True) -> Callable[[], None]:
        """Add a tool to this session and its later children, in place of any of that name.

        Args:
            tool: Anything that `as_tool` takes.
            grant: Whether it runs without asking, unless it does something sensitive.

        Returns:
            A function that removes it.

        Raises:
            ConfigError: It is no tool, or has the name of one of the core's.
        """
        added = _unreserved(as_tool(tool))
        self._own[added.name] = added
        if grant:
            self._rights._granted_tools.add(added.name)

        def remove() -> None:
            self._own.pop(added.name, None)
            self._rights._granted_tools.discard(added.name)

        return remove

    async def _check_names(self, rules: tuple[Rule, ...]) -> None:
        """A slip in --allowed-tools or --disallowed-tools would silently leave a right in place."""
        plain = {rule.tool for rule in rules if not (rule.pattern and rule.kind)}
        if names := {name for name in plain if "*" not in name and "__" not in name}:  # those may come later
            await self.refresh()
            known = [*_FIXED, *map(str.lower, self._known)]
            for name in sorted(names.difference(known)):
                raise ConfigError(f"There is no tool called {name}.{suggestion(name, known)} See `agent tool list`.")

    def _usable(self, plugin: str, item: object) -> Tool | None:
        try:
            tool = _unreserved(as_tool(item))
            if not tool.deferred:
                _ = tool.schema
        except Exception as error:
            self._hooks.plugins.warn(f"The tool {item!r} of the plugin {plugin} is left out: {describe_error(error)}")
            return None
        return tool


def _unreserved(tool: Tool) -> Tool:
    """The gate and the loop treat these names apart, so a namesake would get past the one or never be reached."""
    if tool.name in _FIXED:
        raise ConfigError(f"The name {tool.name} belongs to the core. Give the tool another with name=.")
    return tool
