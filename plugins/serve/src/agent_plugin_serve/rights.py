"""What a served conversation may do. A client is not the operator, so it cannot approve its way to more."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from agent_core import (
    Agent,
    Approval,
    ApprovalRequest,
    ConfigError,
    Effect,
    Refused,
    Session,
    Suspend,
    cache_dir,
    config_dir,
    core_settings,
    data_dir,
    pause_for_approval,
    resolve,
)

# Not even offered when nothing is granted, which spares the model calls that can only be refused.
_HIDDEN = ("bash", "bash_output", "bash_input", "kill_bash", "write", "edit")
# These change only what belongs to the client, who is therefore the one to ask.
_OWN_DATA = ("memory_add", "memory_update", "memory_delete", "artifact_save")


class Rights:
    """Only what was given to this server counts: flags, keywords and variables, but no settings file."""

    def __init__(self, agent: Agent, given: Mapping[str, Any], askable: Iterable[str]) -> None:
        self._agent, self._askable = agent, [str(name).lower().removeprefix("tool.") for name in askable]
        for rule in (name for name in self._askable if "(" in name):
            raise ConfigError(f"--ask takes the names of tools, not a rule like {rule}. Use --allow-permission.")
        settings = agent.settings
        is_workflow = hasattr(agent, "as_agent")  # its mode and grants are made up from those of its members
        chosen = not is_workflow and settings.origin(core_settings.MODE).kind in ("argument", "env")
        self.settings: dict[str, Any] = {
            "mode": given.get("mode") or (settings[core_settings.MODE] if chosen else "ask")
        }
        for name in ("allow_permissions", "add_dirs"):
            self.settings[name] = self._not_from_files(name, given if is_workflow else settings.arguments)
        self._denied = [*(_HIDDEN if self._grants_nothing() and not is_workflow else ()), *self._private_paths()]

    def _not_from_files(self, name: str, arguments: Mapping[str, Any]) -> list[str]:
        settings = self._agent.settings

        def listed(source: Mapping[str, Any]) -> list[str]:
            return list(settings.setting(name).parse(source.get(name) or [], "server"))

        in_files = {*listed(settings.stored("user")), *listed(settings.stored("project"))} - {*listed(arguments)}
        return [item for item in settings[name] if item not in in_files]

    def _grants_nothing(self) -> bool:
        agent = self._agent
        decides = agent.approver not in (None, pause_for_approval) or any(tool.effects for tool in agent.tools)
        return not (decides or self._askable or self.settings["allow_permissions"] or self.settings["mode"] != "ask")

    def _private_paths(self) -> list[str]:
        """Notes reach every user's prompt, stores hold every user's data, and settings may hold their tokens."""
        settings = self._agent.settings
        roots = [
            settings.cwd,
            *((settings.cwd / each).expanduser().resolve() for each in self.settings["add_dirs"]),
        ]
        own = [config_dir(), data_dir(), cache_dir(), settings.state_dir, settings.project / ".agent/config.json"]
        for store in self._agent.given_services.values():
            if isinstance(file := getattr(store, "path", None), str | os.PathLike):
                own += [Path(f"{file}{ending}") for ending in ("", "-wal", "-shm", "-journal")]
        exposed = [path for path in map(Path.resolve, own) if any(map(path.is_relative_to, roots))]
        closed = (f"{kind}({path})" for path in dict.fromkeys(exposed) for kind in ("read", "write"))
        return [f"write({settings.project / '.agent/notes'})", *closed]

    def confine(self, session: Session) -> Session:
        session.rights.strict = True
        session.restrict(*self._denied, reason="this server has not granted it")
        return session

    async def approve(self, request: ApprovalRequest) -> Approval | bool:
        if self._agent.approver not in (None, pause_for_approval):
            try:
                return await resolve(self._agent.approver(request))
            except Suspend:
                pass  # the answer would come from the client
        undecided = [effect for effect in request.effects if not _server_grants(request, effect)]
        if not undecided:
            return True
        if all(self._client_decides(request, effect) for effect in undecided):
            return pause_for_approval(request)
        grants = " ".join(f"--allow-permission 'tool.{rule}'" for rule in request.rules)
        raise Refused(f"Refused: {request}. This server has not granted it; its operator can, with {grants}.")

    def _client_decides(self, request: ApprovalRequest, effect: Effect) -> bool:
        name = request.call.name if request.call else ""
        askable = any(fnmatchcase(name.lower(), pattern) for pattern in self._askable)
        if effect.kind == "call":
            # A plugin's tool is granted by nobody, so marking it `needs_approval` must not hand it to clients.
            tool = request.session.toolbox.get(name) if request.session.rights.is_granted(name) else None
            return askable or name in _OWN_DATA or bool(tool and tool.needs_approval)
        return askable and not request.session.rights.judge(effect, tool=name).sensitive


def _server_grants(request: ApprovalRequest, effect: Effect) -> bool:
    """A workflow's member has settings of its own, so it asks even about what the server was granted."""
    served = request.session
    while served.parent:
        served = served.parent
    if effect.kind in ("read", "write"):
        effect = effect._replace(target=os.path.join(request.session.cwd, os.path.expanduser(effect.target)))
    return bool(request.call and served.rights.judge(effect, tool=request.call.name).action == "run")
