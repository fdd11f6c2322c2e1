"""Settings that nothing reads. A misspelt restriction stops all work; any other is named."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from .._base.errors import suggestion
from .._base.spelling import misspelling_of
from .._config import core_settings
from .._config.settings import VERSION_KEY, Settings
from .plugins import Plugins

# What other programs call a list of refusals.
_DENY_LISTS = ("deny", "deny_tools", "denied_tools", "blocked_tools", "disabled_tools", "exclude_tools")
_COMMENT_MARKS = ("$", "_", "/", "#")


def review_keys(settings: Settings, plugins: Plugins) -> list[str]:
    """Warn of each unknown key, and return the complaints about those that were meant to restrict."""
    mistakes = []
    unread = tuple(
        each.name for each in plugins.infos if each.status != "loaded" and each.name not in plugins._unwanted
    )
    for key, value, where in _unknown(settings):
        absent = plugins._absent_settings
        if key in absent:
            owner, setting = absent[key]
            if setting.restricts and value:
                plugins.warn(f"{key} in {where} does not hold here, because the plugin {owner} is not loaded.")
        elif meant := _restriction_meant(key, value, settings):
            mistakes.append(f"There is no setting called {key} ({where}). Did you mean {meant}?")
        elif not key.startswith(unread):
            hint = suggestion(key, [*settings.declared, *absent])
            plugins.warn(f"No loaded plugin reads {key} ({where}).{hint}")
    for variable in (name for name in settings.environ if name.startswith("AGENT_")):
        key = variable.removeprefix("AGENT_").lower()
        meant = None if key in settings.declared else _restriction_meant(key, None, settings)
        if meant and key not in plugins._absent_settings:
            mistakes.append(f"No setting has the variable {variable}. Did you mean AGENT_{meant.upper()}?")
    for mistake in mistakes:
        plugins.warn(mistake)
    return mistakes


def _unknown(settings: Settings) -> Iterator[tuple[str, Any, str]]:
    sources = {"user": settings.stored("user"), "project": settings.stored("project") or settings._untrusted}
    for scope, stored in sources.items():
        for key, value in stored.items():
            if key not in settings.declared and key != VERSION_KEY and not key.startswith(_COMMENT_MARKS):
                yield key, value, str(settings.files[scope])


def _restriction_meant(key: str, value: Any, settings: Settings) -> str | None:
    holds_refusals = key.lower().startswith("permission") and isinstance(value, dict) and value.get("deny")
    if holds_refusals or (value and misspelling_of(key, _DENY_LISTS)):
        return core_settings.DISALLOWED_TOOLS.name
    meant = misspelling_of(key, settings.declared)
    return meant if meant and settings.declared[meant].restricts else None
