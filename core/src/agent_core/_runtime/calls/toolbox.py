"""The tools of one session."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..._base.errors import ConfigError, describe_error, suggestion
from ..._base.leniency import folded
from ..._base.messages import ToolCall
from ..._base.spelling import misspelling_of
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
        self._shared_names: set[str] = set()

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
            self._share_names()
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

    async def check_names(self, names: Iterable[str], where: str, *, strict: bool = False) -> None:
        """Check the tool names in something that restricts, since a slip there would silently leave a right in place.

        A name that is like no tool's gets a warning, because its tool may come later.

        Args:
            names: Tool names or aliases, in which `*` matches anything.
            where: What holds them, for the message, such as "--ask".
            strict: Raise in place of that warning.

        Raises:
            ConfigError: One is a misspelling of a tool's name.
        """
        if not (wanted := sorted({name.lower() for name in names})):
            return
        await self.refresh()
        self._share_names()
        known, plugins = _names_of(self._known | _FIXED), self._hooks.plugins
        for name in wanted:
            if folded(name) in known or any(map(Rule(name).names, self._known)):
                continue
            may_come = "*" in name or "__" in name or folded(name) in _names_of(plugins._absent_tools)
            spellings = [*known, *(each.rpartition("__")[0] for each in self._known)]
            meant = misspelling_of(name, filter(None, spellings))
            hint = f" Did you mean {known.get(meant, meant)}?" if meant else suggestion(name, self._known)
            if (meant or strict) and not may_come:
                raise ConfigError(f"There is no tool called {name} ({where}).{hint} See `agent tool list`.")
            if meant or "__" not in name:  # a server's tools are unknown until it has started
                plugins.warn(f"No loaded tool is called {name} ({where}), so that has no effect for now.{hint}")
        self._report_warnings()

    async def _check_rules(self, in_flags: Iterable[Rule]) -> None:
        await self.check_names(_tools_in(in_flags), "in a flag", strict=True)
        # These names have a meaning with no tool behind them, and an agent that lacks the tool is not at risk.
        names = set(_tools_in(self._rights._configured_rules())) - self._rights._catalog.rule_kinds.keys()
        await self.check_names(names, "in allowed_tools or disallowed_tools")

    def _share_names(self) -> None:
        """So that a rule binds a tool under any of its names."""
        if self._shared_names != self._known.keys():
            self._shared_names = set(self._known)
            self._rights._real_names = _names_of(self._known)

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


def _tools_in(rules: Iterable[Rule]) -> list[str]:
    return [rule.tool for rule in rules if not (rule.pattern and rule.kind)]


def _names_of(tools: Mapping[str, Tool]) -> dict[str, str]:
    """Each tool's name in lower case, under the folded forms of it and its aliases. A tool's own name wins."""
    names = {folded(alias): name.lower() for name, tool in tools.items() for alias in tool.aliases}
    return names | {folded(name): name.lower() for name in tools}
