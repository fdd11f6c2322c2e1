"""Putting other agents' set-ups to work in one conversation."""

from __future__ import annotations

import os
import re
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from typing import Any

from agent_core import (
    ConfigError,
    Effect,
    Notice,
    Refused,
    Session,
    Setting,
    ToolCall,
    ToolResult,
    core_settings,
)

from .consent import fingerprint
from .setups import Power, Setups
from .source import Source, markdown_files

# Rules such as `Agent(Explore)` name an argument, which the gate does not see: our tool, and that argument.
_BY_ARGUMENT = {"agent": ("task", "agent"), "task": ("task", "agent"), "skill": ("skill_load", "skill")}
_MOST_LISTED = 12


class Use:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.setups = session.shared(Setups)
        self.sources = self.setups.sources
        self._asking: list[tuple[Source, str]] = []
        self._by_argument: list[tuple[Source, str, bool]] = []  # each with whether it denies

    @property
    def _acts_for_user(self) -> bool:
        """A program or a server takes restrictions from these files, but no grants."""
        return self.session.settings.terminal and not self.session.rights.strict

    async def introduce(self) -> None:
        session = self.session
        for source in self.sources:
            for problem in dict.fromkeys(source.unmet):
                session.warn(f"In {source.label}, {problem}.")
        for source in dict.fromkeys(power.source for power in self.setups.powers if power.source.owner == "nearby"):
            session.warn(
                f"The hooks, servers and grants of {source.label} are not used: it is not at the project's root."
            )
        if self._acts_for_user:
            self._tell_once()
        if waiting := self.setups.personal(unanswered=True):
            await self._ask(waiting)

    def _tell_once(self) -> None:
        answers, project = self.setups.answers, self.session.project
        in_use = (each for each in self.sources if each.owner != "installed" and _has_text_or_rules(each))
        keys = {fingerprint("told", each.label, each.in_project and project): each.label for each in in_use}
        if new := [label for key, label in keys.items() if key not in answers.given]:
            text = f"Using the text and restrictions in {', '.join(new)}. `agent doctor` lists them"
            self.session.emit(Notice(f"{text}, and `agent config set interop false` stops it.", "info"))
            with suppress(OSError):  # then the next run says it again
                answers.give(keys, True)

    async def _ask(self, waiting: list[Power]) -> None:
        session, where = self.session, ", ".join(dict.fromkeys(power.source.label for power in waiting))
        if not (session.ui.interactive and self._acts_for_user):
            if self._acts_for_user or any(power.kind in ("hook", "server") for power in waiting):
                session.warn(f"The hooks, servers and grants in {where} are off until you run `agent interop allow`.")
            return
        grants = [power for power in waiting if power.kind == "grant"]
        lines = [f"  {power}" for power in waiting if power.kind != "grant"] + [
            f"  {each}" for each in grants[:_MOST_LISTED]
        ]
        if more := grants[_MOST_LISTED:]:
            lines.append(f"  and {len(more)} more rules, which `agent interop list` shows")
        session.ui.print(session.mask("\n".join([f"These run code or grant a right, in {where}:", *lines])))
        agreed = await session.ui.confirm("Use them here too?")
        self.setups.answers.give((power.key for power in waiting), agreed)
        if not agreed:
            session.ui.print("They stay off. `agent interop allow` turns them on.", "dim")

    @contextmanager
    def in_force(self) -> Iterator[None]:
        session, allowed = self.session, self.setups.allowed
        with ExitStack() as stack:
            for source in self.sources:
                if denied := self._for_the_gate(source, source.deny, denies=True):
                    stack.callback(session.restrict(*denied))
                self._asking += ((source, rule) for rule in self._for_the_gate(source, source.ask, denies=False))
                if source.plugin:
                    session.rights.allow_reading(source.variables["CLAUDE_PLUGIN_ROOT"])
            if self._acts_for_user:
                grants = [power.name for power in allowed("grant") if not self.fault_of(power.name)]
                self._extend(stack, core_settings.ALLOW_PERMISSIONS, grants)
                self._extend(
                    stack, core_settings.ADD_DIRS, filter(os.path.isdir, (each.name for each in allowed("folder")))
                )
                session.workspace.variables |= {power.name: power.value for power in reversed(allowed("variable"))}
                if programs := [power.value for power in allowed("programs")]:  # last, so that they replace none
                    path = session.workspace.child_env().get("PATH", os.defpath).split(os.pathsep)
                    session.workspace.variables["PATH"] = os.pathsep.join(dict.fromkeys([*path, *programs]))
            yield

    def _extend(self, stack: ExitStack, setting: Setting[Any], items: Iterable[str]) -> None:
        settings = self.session.settings
        if not (added := [item for item in items if item not in settings[setting]]):
            return
        before, was_own = settings[setting], settings.origin(setting).kind == "session"
        settings[setting] = [*before, *added]

        def take_back() -> None:
            rest = [item for item in settings[setting] if item not in added]
            settings[setting] = rest if was_own or rest != before else None

        stack.callback(take_back)

    def fault_of(self, rule: str) -> str:
        try:
            self.session.rights.matches(rule, Effect("call"))
        except ConfigError as error:
            return str(error)
        return ""

    def _for_the_gate(self, source: Source, rules: list[str], *, denies: bool) -> list[str]:
        usable = []
        for rule in dict.fromkeys(rules):
            if fault := self.fault_of(rule):
                self.session.warn(f"A rule in {source.label} does not hold: {fault}")
            elif "(" in rule and rule.partition("(")[0] in _BY_ARGUMENT:
                self._by_argument.append((source, rule, denies))
            else:
                usable.append(rule)
                if re.match(r"(mcp__[^(]*|websearch)\((?!\*\))|bash\((run_in_background|timeout):", rule):
                    self.session.warn(f"The rule {rule} in {source.label} does not hold: it names an argument.")
        return usable

    async def guard(
        self, session: Session, call: ToolCall, effects: Sequence[Effect], proceed: Callable[[], Awaitable[ToolResult]]
    ) -> ToolResult:
        """What our own rules cannot say: "always ask", and rules about an argument."""
        asked = {
            effect: f"the rule {rule} in {source.label} asks"
            for source, rule in self._asking
            for effect in effects or [Effect("call")]
            if session.rights.matches(rule, effect, tool=call.name)
        }
        for source, rule, denies in self._by_argument:
            if _names_argument(rule, call):
                if denies:
                    raise Refused(f"The deny rule {rule} in {source.label} matches.")
                asked[Effect("call")] = f"the rule {rule} in {source.label} asks"
        if asked:
            await session.authorize(*(effect._replace(sensitive=why) for effect, why in asked.items()))
        return await proceed()

    def _variables(self, source: Source) -> dict[str, str]:
        return {
            "CLAUDE_PROJECT_DIR": str(self.session.project),
            "CLAUDE_SESSION_ID": self.session.id,
        } | source.variables

    def templates(self) -> Iterator[object]:
        from agent_plugin_prompt_templates import TemplateFile

        for source in self.sources:
            is_allowed = source.dialect == "claude" and self.setups.allows(Power(source, "commands", ""))
            variables = self._variables(source)
            for path, folders in (each for place in source.commands for each in markdown_files(place)):
                inside = ":".join([*folders, path.stem])
                name = f"{source.plugin}:{inside}" if source.plugin else inside
                others = {inside, path.stem, f"prompts:{inside}" if source.dialect == "codex" else name} - {name}
                # Trust does not look behind a link to a folder.
                is_watched = not (source.in_project and any(each.is_symlink() for each in path.parents[: len(folders)]))
                may_grant = is_allowed and is_watched and self._acts_for_user
                yield TemplateFile(
                    path, name, (*sorted(others),), source.in_project, may_grant, source.dialect, variables
                )

    def agents(self) -> Iterator[object]:
        from agent_plugin_subagents import AgentFile

        for source in self.sources:
            prefix, variables = f"{source.plugin}:" if source.plugin else "", self._variables(source)
            for path, _ in (each for place in source.agents for each in markdown_files(place)):
                yield AgentFile(path, source.label, prefix, source.in_project, variables)

    def hooks(self) -> list[tuple[str, Any, Mapping[str, str]]]:
        found: dict[Source, dict[str, list[Any]]] = {}
        for power in self.setups.allowed("hook"):
            found.setdefault(_with_data_folder(power.source), {}).setdefault(power.name, []).append(power.value)
        return [(source.label, hooks, source.variables) for source, hooks in found.items()]

    def servers(self) -> list[tuple[str, str, Any, bool]]:
        powers = self.setups.allowed("server")
        return [
            (each.name, _with_data_folder(each.source).label, each.value, each.source.in_project) for each in powers
        ]


def _with_data_folder(source: Source) -> Source:
    if folder := source.variables.get("CLAUDE_PLUGIN_DATA"):
        with suppress(OSError):
            os.makedirs(folder, exist_ok=True)
    return source


def _has_text_or_rules(source: Source) -> bool:
    return any((source.instructions, source.skills, source.commands, source.agents, source.deny, source.ask))


def _names_argument(rule: str, call: ToolCall) -> bool:
    name, _, pattern = rule.removesuffix(")").partition("(")
    tool, argument = _BY_ARGUMENT[name]
    if call.name != tool and not (name == "skill" and call.name.startswith("skill_")):
        return False
    given = "-".join(str(call.arguments.get(argument) or "general-purpose").lower().split())
    wanted = re.sub(r"[ :]\*$", "", pattern.lower())
    spellings = ((given, wanted), (given.rpartition(":")[2], wanted), (given, wanted.rpartition(":")[2]))
    return any(fnmatchcase(*pair) for pair in spellings)
