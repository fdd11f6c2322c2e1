"""Reading an agent's settings and plugins, each of which depends on the other."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from .._config import core_settings
from .._config.settings import Settings
from .._config.trust import watched_name
from .._contracts.policy import TrustedFile, normalised
from .._permissions.catalog import PolicyCatalog
from .plugins import Plugins
from .unknown_keys import review_keys

_RULE_LISTS = (core_settings.ALLOWED_TOOLS, core_settings.DISALLOWED_TOOLS, core_settings.ALLOW_PERMISSIONS)


class Loaded(NamedTuple):
    settings: Settings
    plugins: Plugins
    catalog: PolicyCatalog
    entry_owners: dict[str, str]  # the plugin that owns each kind of log entry
    mistakes: list[str]  # misspelt restrictions: no session opens, but `agent config` can still mend them


def load(
    cwd: Path,
    arguments: Mapping[str, Any],
    objects: Sequence[Any],
    import_timeout: float | None = None,
    optional: Iterable[str] = (),
    trusted_files: Sequence[str] = (),
) -> Loaded:
    """An argument named in `optional` is dropped if no plugin declares it."""
    settings = Settings(cwd, arguments, trusted_files)
    plugins = Plugins(settings, objects, import_timeout)
    policy = [normalised(plugin, item) for plugin, item in plugins._collect_now("register_policy", {})]
    named = [watched_name(*item) for item in policy if isinstance(item, TrustedFile)]
    if settings.trust._watch(named):  # what was loaded on the strength of that trust must go
        return load(cwd, arguments, objects, import_timeout, optional, [*trusted_files, *named])
    _declare_settings(settings, plugins)
    for name in set(optional) - settings.declared.keys():
        del settings.arguments[name]
    settings.apply({})
    catalog = PolicyCatalog(settings, policy)
    for setting in _RULE_LISTS:
        catalog.rules(settings[setting])  # a rule that cannot be read stops start-up
    catalog.rules(settings._untrusted_allow_list)
    for warning in settings._warnings:
        plugins.warn(warning)
    owners = {str(kind): plugin for plugin, kind in plugins._collect_now("register_entry_kinds", {})}
    return Loaded(settings, plugins, catalog, owners, review_keys(settings, plugins))


def _declare_settings(settings: Settings, plugins: Plugins) -> None:
    """A second declaration could change what the first one's owner reads, so it never wins by coming later."""
    given = plugins._collect_now("register_settings", {})
    given.sort(key=lambda item: not item[1].name.startswith(item[0]))  # a name is its namesake's first
    owners = dict.fromkeys(settings.declared, "the core")
    for plugin, setting in given:
        if setting.name not in owners:
            owners[setting.name], settings.declared[setting.name] = plugin, setting
        elif vars(setting) != vars(settings.declared[setting.name]):
            plugins.warn(
                f"The setting {setting.name} belongs to {owners[setting.name]}, so the one that the plugin {plugin} "
                f"declares is ignored. It should be named {plugin}_{setting.name}."
            )
