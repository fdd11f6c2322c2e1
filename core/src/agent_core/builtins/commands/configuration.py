"""Settings as people see them, for `/config` and `agent config`."""

from __future__ import annotations

import json
import re
from typing import Any, Literal

from agent_core import MASK, Agent, Settings

HEADERS = ("SETTING", "VALUE", "SOURCE")
_SECRET_NAME = r"(?i)key|token|secret|passw|authorization|cookie"


def shown_value(agent: Agent, settings: Settings, name: str) -> str:
    setting, value = settings.setting(name), settings[name]
    value = agent.secrets.mask(_masked(value, setting.secret, nested=name != "keys"))
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _masked(value: Any, secret: bool, *, nested: bool) -> Any:
    """Secrets also sit inside other values: in a URL, or in a server's headers and environment."""
    if isinstance(value, dict):
        return {
            key: _masked(item, secret or (nested and bool(re.search(_SECRET_NAME, key))), nested=nested)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [_masked(item, secret, nested=nested) for item in value]
    if not isinstance(value, str) or not value:
        return value
    return MASK if secret else re.sub(r"(?i)(?<=://)[^/@\s]+(?=@)|(?<=key=)[^&\s]+|(?<=token=)[^&\s]+", MASK, value)


def rows(agent: Agent, settings: Settings, *, defaults: bool) -> list[tuple[str, str, str]]:
    names = [name for name, setting in sorted(settings.declared.items()) if not setting.per_run]
    always = ("model", "api_url", "api_key", "mode", "stream")
    wanted = (name for name in names if defaults or name in always or settings.origin(name).kind != "default")
    return [(name, shown_value(agent, settings, name), str(settings.origin(name))) for name in wanted]


def save(agent: Agent, settings: Settings, name: str, value: Any, scope: Literal["user", "project"] = "user") -> str:
    """Write one setting, or remove it if `value` is None, and say what came of it."""
    agent.settings.save(name, value, scope)
    if name in settings.declared:
        settings[name] = None  # a value for this session would hide the saved one
    done = f"{'Removed' if value is None else 'Saved'} {name} in {settings.files[scope]}."
    if value is not None and settings.origin(name).kind != scope and not settings.setting(name).merge:
        return f"{done} The value from {settings.origin(name)} still wins."
    return done
