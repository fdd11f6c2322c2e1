"""The checks of `agent doctor`."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent_core import (
    Agent,
    AgentError,
    MemoryStore,
    Session,
    cache_dir,
    config_dir,
    core_settings,
    data_dir,
    describe_error,
    describe_version,
    resolve,
)
from agent_core.wire import checked_key

from .conformance import findings, forecast
from .record import describe_lost

SLOW_SECONDS = 0.05


class Check(NamedTuple):
    subject: str
    status: str  # ok, warn or fail
    detail: str


async def examine(agent: Agent, connect: bool) -> list[Check]:
    checks = [
        Check("version", "ok", describe_version()),
        Check("python", "ok", f"{platform.python_version()} in {sys.prefix}"),
        *_configuration(agent),
        *_folders(),
        *_keys(agent),
        *_plugins(agent),
    ]
    async with agent:
        try:
            async with agent.session(store=MemoryStore(), max_retries=0, idle_timeout=60) as session:
                checks += await _model(session, connect)
                checks += await _from_plugins(session, connect)
                # Last, so that a plugin's check can first tell it to start no server for its list of tools.
                checks.append(Check("tools", "ok", f"{len(await session.toolbox.refresh())} available"))
        except Exception as error:
            checks.append(Check("conversation", "fail", f"None can start: {describe_error(error)}"))
    checks += [Check("plugins", "warn", text) for text in agent.plugins.warnings if not _is_told(text, checks)]
    return [check._replace(detail=agent.secrets.mask(check.detail)) for check in checks]


def _is_told(warning: str, checks: list[Check]) -> bool:
    return any(check.status != "ok" and (check.detail in warning or warning in check.detail) for check in checks)


def _configuration(agent: Agent) -> Iterator[Check]:
    settings = agent.settings
    secret = {setting.name for setting in settings.declared.values() if setting.secret}
    for scope in ("user", "project"):
        subject, file, stored = f"{scope} settings", settings.files[scope], settings.stored(scope)
        if not file.exists():
            yield Check(subject, "ok", f"none ({file})")
        elif scope == "project" and not settings.trust.trusted:
            yield Check(subject, "warn", f"{file} is ignored until you run `agent trust`, except to restrict.")
        else:
            yield Check(subject, "ok", str(file))
            if os.name != "nt" and file.stat().st_mode & 0o044 and any(map(stored.get, secret)):
                yield Check(subject, "warn", f"It holds a key that other users can read. Run: chmod 600 {file}")


def _folders() -> Iterator[Check]:
    for kind, folder in (("settings", config_dir()), ("data", data_dir()), ("cache", cache_dir())):
        nearest = next(path for path in (folder, *Path(folder).absolute().parents) if os.path.exists(path))
        if nearest.is_dir() and os.access(nearest, os.W_OK):
            yield Check(f"{kind} folder", "ok", str(folder))
        else:
            status = "fail" if kind == "data" else "warn"
            yield Check(f"{kind} folder", status, f"{folder} cannot be written. Check {nearest}.")


def _keys(agent: Agent) -> Iterator[Check]:
    settings = agent.settings
    variables = sorted({name for provider in agent.providers for name in provider.key_variables})
    keys = {name: settings.environ.get(name) for name in variables}
    if settings.origin(core_settings.API_KEY).variable not in keys:
        keys[f"api_key ({settings.origin('api_key')})"] = settings[core_settings.API_KEY]
    for name, key in keys.items():
        if key:
            try:
                checked_key(key, name)
                yield Check(f"key {name}", "ok", "set")
            except AgentError as error:  # the model's own check fails if this is the key in use
                yield Check(f"key {name}", "warn", str(error))


def _plugins(agent: Agent) -> Iterator[Check]:
    for info in agent.plugins.infos:
        subject, took = f"plugin {info.name}", f"loaded in {info.seconds * 1000:.1f} ms"
        if info.error:
            yield Check(subject, "fail", info.error)
        elif info.status != "loaded":
            yield Check(subject, "ok", info.status)
        elif info.seconds > SLOW_SECONDS:
            yield Check(subject, "warn", f"{took}, which every start pays. It should import libraries on first use.")
        else:
            yield Check(subject, "ok", took)
    if lost := describe_lost(agent.plugins.infos):
        yield Check("installed plugins", "fail", lost)


async def _model(session: Session, connect: bool) -> list[Check]:
    try:
        if not connect:
            return [Check("model", "ok", f"{session.model.name}; not contacted")]
        print(forecast(session), file=sys.stderr, flush=True)
    except AgentError as error:
        return [Check("model", "fail", str(error))]
    return [Check(subject, *finding) for subject, finding in (await findings(session)).items()]


async def _from_plugins(session: Session, connect: bool) -> list[Check]:
    checks = []
    for implementation in session.agent.plugins.implementations("doctor_checks"):
        try:
            given = await resolve(implementation({"session": session, "connect": connect}))
            for subject, status, detail in given or ():
                if status not in ("ok", "warn", "fail"):
                    raise AgentError(f"the status must be ok, warn or fail, not {status!r}")
                checks.append(Check(str(subject), status, str(detail)))
        except Exception as error:
            checks.append(Check(f"plugin {implementation.plugin}", "fail", f"Its check broke: {describe_error(error)}"))
    return checks
