"""Settings, looked up through flags, the environment, the project's file, the user's file and defaults."""

from __future__ import annotations

import copy
import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar, overload

from .._base.errors import ConfigError, check_version, suggestion
from .._base.files import atomic_write, locked, private_dir
from .._base.json_files import decode_json, read_json, with_data
from .._base.messages import Json
from .._base.paths import config_dir, data_dir, nearest_with
from . import core_settings
from .setting import FileName, Setting
from .trust import Trust

T = TypeVar("T")
Scope = Literal["user", "project"]
FORMAT_VERSION = 1
_TEXT_OR_FILE = (core_settings.SYSTEM_PROMPT, core_settings.APPEND_SYSTEM_PROMPT)
VERSION_KEY = "config_version"


def read_config(file: Path) -> Json:
    try:
        config = read_json(file)
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError) as error:
        raise ConfigError(f"{file} cannot be read as JSON: {error}. Mend the file or move it away.") from None
    if not isinstance(config, dict):
        raise ConfigError(f'{file} must hold one JSON object, such as {{"model": "gpt-5.5"}}.')
    check_version(file, config.get(VERSION_KEY, FORMAT_VERSION), FORMAT_VERSION, ConfigError)
    return config


class Origin(NamedTuple):
    """Where a setting's value came from.

    Attributes:
        kind: From the strongest: assigned to this session, a flag or keyword, the environment, the project's file,
            the mode chosen when the folder was trusted, the user's file, or the default.
        variable: The environment variable, if it was one.
    """

    kind: Literal["session", "argument", "env", "project", "folder", "user", "default"]
    variable: str = ""

    def __str__(self) -> str:
        return f"env {self.variable}" if self.variable else self.kind


_SESSION = Origin("session")


class Settings:
    """The settings of an agent or a session.

    `settings[SETTING]` reads a value with its type, and `settings["name"]` without. Either raises `ConfigError` for
    a setting that no loaded plugin declares. Assigning changes a value for this object and its children alone, and
    assigning None takes that back.

    Attributes:
        cwd: The working folder.
        project: The nearest folder at or above it that holds `.agent` or `.git`, or else the working folder.
        repository: The nearest that holds `.git`, or else the project.
        terminal: Whether the agent acts for the person at this machine. It is fixed when the agent is made.
        trust: What the user has decided about the project.
        files: The paths of the "user" and "project" settings files, which may not exist.
        declared: Every setting, by name.
        environ: The environment as it was when the agent was made.
        arguments: What flags or keywords gave, by name.
    """

    def __init__(self, cwd: Path, arguments: Mapping[str, Any], trusted_files: Iterable[str] = ()) -> None:
        self.cwd = cwd
        self.project = nearest_with(cwd, ".agent", ".git") or cwd
        self.repository = nearest_with(cwd, ".git") or self.project
        self.trust = Trust(self.project, trusted_files)
        self.files = {"user": config_dir() / "config.json", "project": self.project / ".agent/config.json"}
        self.declared: dict[str, Setting[Any]] = {setting.name: setting for setting in core_settings.ALL}
        self.environ = dict(os.environ)
        self.arguments = dict(arguments)
        self._parent: Settings | None = None
        self._own: Json = {}
        self._given_with: dict[str, str] = {}
        self._resolved: dict[str, tuple[Any, Origin]] = {}
        self._stored = {"project": {}, "user": read_config(self.files["user"])}
        self._untrusted: Json = {}  # the project's file, while only its restrictions count
        self._warnings: list[str] = []
        self.terminal: bool = self[core_settings.TERMINAL]
        self.trust.for_this_run = self[core_settings.TRUST]
        if os.path.isfile(self.files["project"]):
            self._read_project_file()
        self._stored_model = self._stored["project"].get("model") or self._stored["user"].get("model")

    def _read_project_file(self) -> None:
        if self.trust.trusted:
            self._stored["project"] = read_config(self.files["project"])
            return
        try:
            self._untrusted = read_config(self.files["project"])
        except ConfigError as error:
            if self.trust.state == "changed":  # the user counts on its deny rules
                raise
            self._warnings.append(f"{error} Until then its restrictions do not hold.")

    @overload
    def __getitem__(self, key: Setting[T]) -> T: ...
    @overload
    def __getitem__(self, key: str) -> Any: ...
    def __getitem__(self, key: Setting[Any] | str) -> Any:
        return self._lookup(key if isinstance(key, str) else key.name)[0]

    def __setitem__(self, key: Setting[Any] | str, value: Any) -> None:
        setting = self.setting(key)
        self._given_with.pop(setting.name, None)
        if value is None:
            self._own.pop(setting.name, None)
        else:
            self._own[setting.name] = setting.parse(value, "session")

    def get(self, setting: Setting[T]) -> T:
        """The value of a setting that another plugin exports, or its default if that plugin is not loaded."""
        if isinstance(setting, str) or setting.name in self.declared:
            return self[setting]
        return setting._unset_value()  # type: ignore[no-any-return]

    def setting(self, key: Setting[Any] | str) -> Setting[Any]:
        """The declaration of a setting. Raises `ConfigError` if there is none."""
        name = key if isinstance(key, str) else key.name
        if name not in self.declared:
            hint = suggestion(name, self.declared) or " Is the plugin that has it installed and enabled?"
            raise ConfigError(f"There is no setting called {name}.{hint}")
        return self.declared[name]

    def origin(self, key: Setting[Any] | str) -> Origin:
        """Where the value came from; for a list that all sources add to, the strongest. As text, it suits a message."""
        return self._lookup(key if isinstance(key, str) else key.name)[1]

    @property
    def state_dir(self) -> Path:
        """Where plugins keep what outlives a conversation."""
        chosen = self[core_settings.STATE_DIR]
        return self.cwd / os.path.expanduser(chosen) if chosen else data_dir()

    def child(self, values: Mapping[str, Any]) -> Settings:
        """A view of these settings with some values of its own. A value of None is left as it is here."""
        child = copy.copy(self)
        child._parent, child._own, child._given_with = self, {}, {}
        for name, value in values.items():
            if value is not None:
                child[name] = value
        return child

    def anchored(self, key: Setting[Any] | str, value: Any) -> Any:
        """A value of that setting, with the files that it names made absolute, so that it holds in another folder."""
        if not self.setting(key).path:
            return value
        if isinstance(value, list | tuple):
            return [self.anchored(key, each) for each in value]
        path = os.path.join(self.cwd, os.path.expanduser(value))
        if self.setting(key) not in _TEXT_OR_FILE:
            return path if os.path.exists(path) else value
        value = self.as_typed(key, value) if self.terminal else value
        return FileName(path) if isinstance(value, FileName | os.PathLike) else value

    def as_typed(self, key: Setting[Any] | str, value: Any) -> Any:
        """A value as a person at a terminal means it: text for a prompt that names a file stands for that file."""
        if self.setting(key) not in _TEXT_OR_FILE:
            return value
        if isinstance(value, list | tuple):
            return [self.as_typed(key, each) for each in value]
        is_file = isinstance(value, str) and os.path.isfile(os.path.join(self.cwd, os.path.expanduser(value)))
        return FileName(value) if is_file else value

    def model_given_with(self, key: Setting[Any] | str) -> str:
        """The model that a key or URL was meant for: the first to use a session's own, else the one at start-up."""
        name = self.setting(key).name
        if name in self._own:
            return self._given_with.setdefault(name, self[core_settings.MODEL])
        if self._parent:
            return self._parent.model_given_with(name)
        variables = (self.environ.get(each) for each in core_settings.MODEL.variables)
        return str(next(filter(None, (self.arguments.get("model"), *variables, self._stored_model)), ""))

    def stored(self, scope: Scope) -> Mapping[str, Any]:
        """What the "user" or "project" file holds, unknown keys included. An untrusted project's holds nothing."""
        return self._stored[scope]

    def apply(self, arguments: Mapping[str, Any]) -> None:
        """Add flags or keywords, and check every setting. Raises `ConfigError` for an unknown name or a bad value."""
        self.arguments.update(arguments)
        self._resolved.clear()
        for name in (*self.arguments, *self.declared):
            self._lookup(name)

    def overlay(self, flags: Mapping[str, Any]) -> None:
        """Apply a command's flags to the settings of a program's own agent, which keeps its plugins.

        Those that it does not declare are ignored. Lists such as its deny rules are added to, never replaced.

        Raises:
            ConfigError: A value does not fit.
        """
        changes = {}
        for name, value in flags.items():
            if value is not None and name not in ("plugins", "terminal") and (setting := self.declared.get(name)):
                if flags.get("terminal"):
                    value = self.as_typed(name, value)
                if setting.merge and setting.type is list:
                    value = [*setting.parse(self.arguments.get(name) or [], "agent"), *setting.parse(value, "command")]
                changes[name] = value
        self.apply(changes)

    def save(self, key: Setting[Any] | str, value: Any, scope: Scope = "user") -> None:
        """Write one value to the "user" or "project" file, or remove it if `value` is None. All else in it stays.

        Raises:
            ConfigError: The value does not fit, the setting is for one run, or the project is not trusted.
        """
        file = self.files[scope]
        is_stray = value is None and isinstance(key, str) and key not in self.declared and key in read_config(file)
        setting = Setting(str(key), str) if is_stray else self.setting(key)
        name = setting.name
        if setting.per_run:
            raise ConfigError(f"{name} is for one run and cannot be saved. Pass it as a flag.")
        if scope == "project" and not (self.trust.trusted or is_stray):
            raise ConfigError("This project is not trusted, so its settings would be ignored. Run `agent trust` first.")
        parsed = None if value is None else setting.parse(value, scope)
        with locked(private_dir(data_dir()) / "config"):
            still_trusted = scope == "project" and self.trust._current_state() == "trusted"
            config = read_config(file) | {name: parsed, VERSION_KEY: FORMAT_VERSION}
            if parsed is None:
                del config[name]
            written = decode_json(file.read_bytes()) if file.exists() else ""
            mark = "\ufeff" if written.startswith("\ufeff") else ""
            atomic_write(file, mark + with_data(written.removeprefix(mark), config), private=scope == "user")
        if still_trusted:  # the user's own change is no reason to ask again
            self.trust.decide(True)
        self._stored[scope] = self._stored[scope] | {name: parsed}
        self._resolved.pop(name, None)

    def _move_under(self, parent: Settings) -> None:
        """Become a view of reloaded settings, keeping the values that were assigned here."""
        vars(self).pop("_untrusted_allow_list", None)
        vars(self).update(vars(parent), _parent=parent, _own=self._own, _given_with=self._given_with)

    def _lookup(self, name: str) -> tuple[Any, Origin]:
        settings = self
        while name not in settings._own:
            if settings._parent is None:
                if name not in settings._resolved:
                    settings._resolved[name] = settings._resolve(settings.setting(name))
                return settings._resolved[name]
            settings = settings._parent
        return settings._own[name], _SESSION

    def _resolve(self, setting: Setting[Any]) -> tuple[Any, Origin]:
        found = [
            (setting.parse(value, str(self.files.get(origin.kind, origin))), origin)
            for origin, value in self._offers(setting)
            if value is not None
        ]
        if setting in _TEXT_OR_FILE and self.terminal:
            found = [(self.as_typed(setting, value), origin) for value, origin in found]
        if setting.name in self._untrusted:
            self._let_project_tighten(setting, found)
        if not found:
            return setting._unset_value(), Origin("default")
        if not setting.merge:
            return found[0]
        weakest_first = [value for value, _ in reversed(found)]
        if setting.type is dict:
            return {key: item for value in weakest_first for key, item in value.items()}, found[0][1]
        return [item for value in weakest_first for item in value], found[0][1]

    def _let_project_tighten(self, setting: Setting[Any], found: list[tuple[Any, Origin]]) -> None:
        """An untrusted project's value takes its usual place, but only if it is stricter than what it would hide."""
        given, restricts = self._untrusted[setting.name], setting.restricts
        if given is None or setting.per_run or not (restricts(self) if callable(restricts) else restricts):
            return
        value = setting.parse(given, str(self.files["project"]))
        place = sum(origin.kind in ("argument", "env") for _, origin in found)
        if setting._tightens(value, found[place][0] if found[place:] else setting._unset_value()):
            found.insert(place, (value, Origin("project")))

    def _enclosing_denials(self) -> Iterator[tuple[Path, list[str]]]:
        """The deny rules of each project that holds this one, as the root of a repository holds its packages."""
        for root in (folder for folder in self.project.parents if folder.is_relative_to(self.repository)):
            if os.path.isfile(file := root / ".agent/config.json"):
                setting = core_settings.DISALLOWED_TOOLS
                yield root, setting.parse(read_config(file).get(setting.name) or [], str(file))

    @cached_property
    def _untrusted_allow_list(self) -> list[str]:
        """It holds beside the user's own, which it could otherwise widen."""
        name = core_settings.ALLOWED_TOOLS.name
        return core_settings.ALLOWED_TOOLS.parse(self._untrusted.get(name) or [], str(self.files["project"]))

    def _offers(self, setting: Setting[Any]) -> list[tuple[Origin, Any]]:
        """What each source says, strongest first."""
        name = setting.name
        offers = [(Origin("argument"), self.arguments.get(name))]
        offers += [(Origin("env", each), self.environ[each]) for each in setting.variables if self.environ.get(each)]
        if not setting.per_run and (not setting.terminal_only or self.terminal):
            offers.append((Origin("project"), self._stored["project"].get(name)))
            if setting is core_settings.MODE:
                offers.append((Origin("folder"), self.trust.mode))
            if setting.trust_answer and self.trust.has_consent(name, "on"):
                offers.append((Origin("folder"), True))
            offers.append((Origin("user"), self._stored["user"].get(name)))
        return offers
