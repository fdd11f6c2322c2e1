"""Typed settings, looked up through flags, the environment, the project's file, the user's file and defaults."""

from __future__ import annotations

import copy
import json
import math
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from .._base.errors import ConfigError, suggestion
from .._base.messages import Json
from .._base.paths import config_dir, data_dir, nearest_with
from .._permissions.rules import split_commas
from .trust import Trust

FORMAT_VERSION = 1
_VERSION_KEY = "config_version"
_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a JSON object",
}


class Setting(NamedTuple):
    """`type` is str, int, float, bool, list or dict. Every setting also has the variable `AGENT_<NAME>`."""

    name: str
    type: type
    default: Any = None
    help: str = ""
    env: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    minimum: float = 0
    secret: bool = False  # masked in output, and kept from child processes
    merge: bool = False  # a list or dict that all sources add to
    per_run: bool = False  # never read from a file
    commas: bool = True  # whether text given for a list is split at commas

    @property
    def variables(self) -> tuple[str, ...]:
        return (f"AGENT_{self.name.upper()}", *self.env)

    def parse(self, value: Any, source: str) -> Any:
        try:
            parsed = self._convert(value)
            if self.type in (int, float) and not self.minimum <= parsed < math.inf:
                raise ValueError
            if self.choices and (parsed := parsed.lower()) not in self.choices:
                raise ValueError
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            expected = f"one of {', '.join(self.choices)}" if self.choices else _EXPECTED[self.type]
            expected += f", at least {self.minimum}" if self.type in (int, float) else ""
            shown = "" if self.secret else f", not {value!r:.100}"
            raise ConfigError(f"The setting {self.name} ({source}) must be {expected}{shown}.") from None
        return parsed

    def _convert(self, value: Any) -> Any:
        value = os.fspath(value) if isinstance(value, os.PathLike) else value
        if self.type is bool:
            return _WORDS[str(value).strip().lower()]
        if self.type in (int, float):
            if isinstance(value, bool) or (self.type is int and float(value) % 1):
                raise ValueError
            return self.type(float(value))
        if isinstance(value, str) and not self.commas:
            value = [value]
        if isinstance(value, str) and self.type is not str:
            is_json = self.type is dict or value.lstrip().startswith("[")
            value = json.loads(value) if is_json else [part.strip() for part in split_commas(value) if part.strip()]
        if self.type is list and isinstance(value, list | tuple | set):
            return [os.fspath(item) if isinstance(item, os.PathLike) else item for item in value]
        if not isinstance(value, self.type):
            raise TypeError
        return value


def read_config(file: Path) -> Json:
    try:
        content = file.read_bytes()
        config = json.loads(content) if content.decode(errors="ignore").strip("\ufeff \t\r\n") else {}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, ValueError, RecursionError) as error:
        raise ConfigError(f"{file} cannot be read as JSON: {error}. Mend the file or move it away.") from None
    if not isinstance(config, dict):
        raise ConfigError(f'{file} must hold one JSON object, such as {{"model": "gpt-5.5"}}.')
    if config.get(_VERSION_KEY, FORMAT_VERSION) != FORMAT_VERSION:
        raise ConfigError(f"{file} was written by a newer version. Upgrade this one.")
    return config


class Origin(NamedTuple):
    kind: Literal["session", "argument", "env", "project", "folder", "user", "default"]
    variable: str = ""


class Settings:
    """`settings[name]` reads a value, and assigning one changes it for this object and its children alone."""

    def __init__(self, cwd: Path, declared: Iterable[Setting], arguments: Mapping[str, Any]) -> None:
        self.cwd = cwd
        self.project = nearest_with(cwd, ".agent", ".git") or cwd
        self.repository = nearest_with(cwd, ".git") or self.project
        self.trust = Trust(self.project)
        self.files = {"user": config_dir() / "config.json", "project": self.project / ".agent/config.json"}
        self.real_user_file = os.path.realpath(self.files["user"])
        self.declared = {setting.name: setting for setting in declared}
        self.environ = dict(os.environ)
        self.arguments = dict(arguments)
        self._parent: Settings | None = None
        self._own: Json = {}
        self._given_with: dict[str, str] = {}
        self._resolved: dict[str, tuple[Any, str]] = {}
        self._stored = {"project": {}, "user": read_config(self.files["user"])}
        self.trust.for_this_run = self["trust"]
        if self.files["project"].exists() and self.trust.trusted:
            self._stored["project"] = read_config(self.files["project"])
        self._stored_model = self._stored["project"].get("model") or self._stored["user"].get("model")

    def child(self, values: Mapping[str, Any], inherit: Settings | None = None) -> Settings:
        """A view of these settings with values of its own, starting from those that `inherit` has."""
        child = copy.copy(self)
        child._parent, child._own = self, dict(inherit._own) if inherit else {}
        child._given_with = dict(inherit._given_with) if inherit else {}
        for name, value in values.items():
            if value is not None:
                child[name] = value
        return child

    def __getitem__(self, name: str) -> Any:
        return self._lookup(name)[0]

    def __setitem__(self, name: str, value: Any) -> None:
        self._given_with.pop(name, None)
        if value is None:
            self._own.pop(name, None)
        else:
            self._own[name] = self.setting(name).parse(value, "session")

    @property
    def state_dir(self) -> Path:
        """Where plugins keep what outlives a conversation."""
        return self.cwd / os.path.expanduser(self["state_dir"]) if self["state_dir"] else data_dir()

    def get(self, name: str, default: Any = None) -> Any:
        """For a setting of another plugin, which may not be installed."""
        return self[name] if name in self.declared else default

    def source(self, name: str) -> str:
        """One of session, argument, env NAME, project, folder, user and default."""
        return self._lookup(name)[1]

    def origin(self, name: str) -> Origin:
        kind: Any
        kind, _, variable = self.source(name).partition(" ")
        return Origin(kind, variable)

    def model_given_with(self, name: str) -> str:
        """The model that a key or URL was meant for: the first to use a session's own, else the one at start-up."""
        if name in self._own:
            return self._given_with.setdefault(name, self["model"])
        if self._parent:
            return self._parent.model_given_with(name)
        variables = (self.environ.get(each) for each in self.setting("model").variables)
        return str(next(filter(None, (self.arguments.get("model"), *variables, self._stored_model)), ""))

    def stored(self, scope: Literal["user", "project"]) -> Mapping[str, Any]:
        """What one file holds. An untrusted project's holds nothing."""
        return self._stored[scope]

    def setting(self, name: str) -> Setting:
        if name not in self.declared:
            hint = suggestion(name, self.declared) or " Is the plugin that has it installed and enabled?"
            raise ConfigError(f"There is no setting called {name}.{hint}")
        return self.declared[name]

    def apply(self, arguments: Mapping[str, Any]) -> None:
        """Add flags or keywords, and check every setting."""
        self.arguments.update(arguments)
        self._resolved.clear()
        for name in (*self.arguments, *self.declared):
            self._lookup(name)

    def save(self, name: str, value: Any, scope: Literal["user", "project"] = "user") -> None:
        """Write one key to a file, or remove it if `value` is None. All other keys stay."""
        from ..kit.files import atomic_write, locked, private_dir

        setting, file = self.setting(name), self.files[scope]
        if setting.per_run:
            raise ConfigError(f"{name} is for one run and cannot be saved. Pass it as a flag.")
        if scope == "project" and not self.trust.trusted:
            raise ConfigError("This project is not trusted, so its settings would be ignored. Run `agent trust` first.")
        parsed = None if value is None else setting.parse(value, scope)
        with locked(private_dir(data_dir()) / "config"):
            still_trusted = scope == "project" and Trust(self.project).state == "trusted"
            config = read_config(file) | {name: parsed, _VERSION_KEY: FORMAT_VERSION}
            if parsed is None:
                del config[name]
            atomic_write(file, json.dumps(config, indent=2, ensure_ascii=False) + "\n", private=scope == "user")
        if still_trusted:  # the user's own change is no reason to ask again
            self.trust.decide(True)
        self._stored[scope] = self._stored[scope] | {name: parsed}
        self._resolved.pop(name, None)

    def _lookup(self, name: str) -> tuple[Any, str]:
        if name in self._own:
            return self._own[name], "session"
        if self._parent:
            return self._parent._lookup(name)
        if name not in self._resolved:
            self._resolved[name] = self._resolve(self.setting(name))
        return self._resolved[name]

    def _resolve(self, setting: Setting) -> tuple[Any, str]:
        name = setting.name
        offers = [("argument", self.arguments.get(name))]
        offers += [(f"env {variable}", self.environ.get(variable) or None) for variable in setting.variables]
        if not setting.per_run:
            folder = self.trust.mode if name == "mode" else None
            offers += [("project", self._stored["project"].get(name)), ("folder", folder)]
            offers.append(("user", self._stored["user"].get(name)))
        found = [
            (setting.parse(value, str(self.files.get(source, source))), source)
            for source, value in offers
            if value is not None
        ]
        if not found:
            empty: Any = setting.type() if setting.type in (list, dict, bool, str) else None
            return (empty if setting.default is None else setting.default), "default"
        if not setting.merge:
            return found[0]
        weakest_first = [value for value, _ in reversed(found)]
        if setting.type is dict:
            return {key: item for value in weakest_first for key, item in value.items()}, found[0][1]
        return [item for value in weakest_first for item in value], found[0][1]
