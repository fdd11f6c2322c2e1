"""The policy: whether an effect runs, asks or is refused. docs/permissions.md lists the steps."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from .._base.effects import Effect, is_private_host, is_secret_path, relative_to, runs_as_code
from .._base.paths import config_dir, data_dir
from .rules import Rule, parse_rules, parse_stored_rule

if TYPE_CHECKING:
    from .._config.settings import Settings
    from .._contracts.tools import Tool

_STRICTNESS = {"run": 0, "ask": 1, "refuse": 2}


class Verdict(NamedTuple):
    action: Literal["run", "ask", "refuse"]
    reason: str = ""
    sensitive: bool = False


RUN = Verdict("run")


class Restriction(NamedTuple):
    deny: tuple[Rule, ...] = ()
    allow: tuple[Rule, ...] | None = None
    read_only: bool = False
    reason: str = ""


class Policy:
    """One session's rights. A child's verdict is never more lenient than its parent's."""

    def __init__(self, settings: Settings, parent: Policy | None = None) -> None:
        self.settings, self.parent = settings, parent
        self.restrictions: list[Restriction] = []
        self.session_grants: list[Rule] = parent.session_grants if parent else []
        self.own_tools: set[str] = set()  # passed as `tools=`, which is a bare grant
        self.readable: set[str] = parent.readable if parent else set()
        # For a server: what was granted at a terminal does not count, and no command runs without a grant.
        self.strict = False
        self._roots: tuple[object, list[str]] = (None, [])

    @property
    def workspace(self) -> list[str]:
        """The working folder and each `--add-dir`, with links resolved."""
        added = self.settings["add_dirs"]
        if self._roots[0] is not added:
            cwd = self.settings.cwd
            self._roots = (added, [str(cwd), *(os.path.realpath(cwd / os.path.expanduser(each)) for each in added)])
        return self._roots[1]

    def allow_reading(self, folder: str | os.PathLike[str]) -> None:
        """Let a folder outside the workspace be read like one inside. Deny rules and secrets still count."""
        self.readable.add(os.path.realpath(folder))

    def grants(self) -> list[Rule]:
        stored = () if self.strict else map(parse_stored_rule, self.settings.trust.grants)
        return [*parse_rules(self.settings["allow_permissions"]), *stored, *self.session_grants]

    def limits(self) -> list[Restriction]:
        denied, allowed = self.settings["disallowed_tools"], self.settings["allowed_tools"]
        if not (denied or allowed):
            return self.restrictions
        return [Restriction(parse_rules(denied), parse_rules(allowed) or None), *self.restrictions]

    def offers(self, tool: Tool) -> bool:
        """False for a tool that is wholly refused."""
        for limit in self.limits():
            if any(rule.pattern in (None, "*") and rule.names(tool.name) for rule in limit.deny):
                return False
            if limit.allow is not None and not any(rule.names(tool.name) for rule in limit.allow):
                return False
        return self.parent is None or self.parent.offers(tool)

    def judge(self, tool: str, effect: Effect, readable: Iterable[str] = ()) -> Verdict:
        """`tool` is empty for what no tool does, such as an `@path`. `readable` adds folders for this call."""
        granted = tool in self.own_tools
        verdict = self._judge(tool, effect, readable, granted)
        if self.parent and effect.kind in ("read", "write"):  # the parent may work in another folder
            effect = effect._replace(target=os.path.join(self.settings.cwd, os.path.expanduser(effect.target)))
        above = self.parent
        while above:
            # The program that gave a child its tools has granted them; the parent's refusals still bind.
            verdict = max(above._judge(tool, effect, readable, granted), verdict, key=lambda v: _STRICTNESS[v.action])
            above = above.parent
        return verdict

    def _judge(self, tool: str, effect: Effect, readable: Iterable[str], granted: bool) -> Verdict:
        sensitive, harmless = effect.sensitive, effect.harmless or effect.kind == "state"
        real = written = [effect.target]
        inside = False
        if effect.kind in ("read", "write"):
            path = os.path.join(self.settings.cwd, os.path.expanduser(effect.target))
            real, written = self._spellings(os.path.realpath(path)), self._spellings(os.path.normpath(path))
            roots = [*self.readable, *readable] if effect.kind == "read" else []
            inside = len(real) > 1 or any(relative_to(real[0], root) for root in roots)
            sensitive = sensitive or self._path_concern(effect, real, written, inside)
            harmless = inside and effect.kind == "read"
        elif effect.kind == "host" and not sensitive and is_private_host(effect.target):
            sensitive = "it is a private network address"

        for limit in self.limits():
            if reason := self._refusal(limit, tool, effect, real, written, harmless):
                return Verdict("refuse", limit.reason or reason)
            if effect.opaque and not sensitive and any(rule.applies(tool, effect) for rule in limit.deny):
                sensitive = "it could not be checked against the deny rules"
        grants = self.grants()
        # A link may lead anywhere, so only where it leads can be granted; naming the link is enough for an exact grant.
        if any(self._anchored(rule, effect).matches_exactly(tool, effect, real + written) for rule in grants):
            return RUN
        if sensitive:
            return Verdict("ask", sensitive, sensitive=True)
        if granted or any(self._covers(rule, tool, effect, real) for rule in grants):
            return RUN
        if self.settings["default_deny"] and tool and tool != "tool_search":
            return Verdict("refuse", "--default-deny is set and no grant covers it")
        mode = self.settings["mode"]
        free = (harmless or effect.confined) and not (self.strict and (effect.confined or effect.kind == "command"))
        if free or mode == "auto" or (mode == "edits" and effect.kind == "write" and inside):
            return RUN
        return Verdict("ask", "no rule covers it")

    def _spellings(self, path: str) -> list[str]:
        """The absolute path, then the path as seen from each workspace folder that holds it."""
        return [path, *(relative for root in self.workspace if (relative := relative_to(path, root)))]

    def _path_concern(self, effect: Effect, real: list[str], written: list[str], inside: bool) -> str:
        if is_secret_path(real[-1]) or is_secret_path(written[-1]) or real[0] == self.settings.real_user_file:
            return "it is a secrets file"
        if effect.kind == "write":
            own_folders = (os.path.realpath(folder) for folder in (config_dir(), data_dir()))
            if any(map(runs_as_code, real[-1:] + written[-1:])) or any(relative_to(real[0], f) for f in own_folders):
                return "what is written there later runs as code"
        return "" if inside or effect.indirect else "it is outside the workspace"

    def _anchored(self, rule: Rule, effect: Effect) -> Rule:
        """A pattern that leaves the workspace, as it matches the absolute paths found there."""
        if rule.pattern and rule.pattern.startswith("../") and effect.kind in ("read", "write"):
            return rule._replace(pattern=os.path.normpath(os.path.join(self.settings.cwd, rule.pattern)))
        return rule

    def _covers(self, rule: Rule, tool: str, effect: Effect, spellings: Sequence[str]) -> bool:
        rule = self._anchored(rule, effect)
        if effect.opaque and rule.pattern not in (None, "*"):
            return rule.matches_exactly(tool, effect, spellings)
        if effect.kind in ("read", "write") and len(spellings) == 1 and rule.pattern and rule.pattern[0] not in "/~":
            return False  # a relative pattern, `write(*)` included, speaks of the workspace only
        return rule.matches(tool, effect, spellings)

    def _refusal(
        self, limit: Restriction, tool: str, effect: Effect, real: list[str], written: list[str], harmless: bool
    ) -> str:
        for rule in limit.deny:
            if effect.kind == "command" and rule == Rule("bash"):  # or any tool that runs code would be a way round
                return f"the deny rule {rule} matches"
            forms = (effect, *(effect._replace(target=alias) for alias in effect.aliases))
            if any(self._anchored(rule, effect).matches(tool, form, real + written) for form in forms):
                return f"the deny rule {rule} matches"
        if limit.allow is not None and tool:
            named = [rule for rule in limit.allow if rule.names(tool)]
            relevant = [rule for rule in named if rule.applies(tool, effect)]
            # `bash(git *)` says nothing of the files that git reads, but it does not let a redirect write one.
            unspoken = named and not relevant and effect.kind in ("read", "state")
            if not unspoken and not any(self._covers(rule, tool, effect, real) for rule in relevant):
                return "it is outside the allowed tools"
        if limit.read_only and not (harmless or effect.kind in ("read", "host")):
            return "this session is read-only"
        return ""
