"""The declaration of one setting, and how text becomes its value."""

from __future__ import annotations

import builtins
import json
import math
import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Generic, TypedDict, TypeVar, Unpack, overload

from .._base.errors import ConfigError
from .._base.text import split_commas

if TYPE_CHECKING:
    from .settings import Settings

T = TypeVar("T", covariant=True)
Value = TypeVar("Value")
Number = TypeVar("Number", int, float)
_WORDS = dict.fromkeys(("1", "true", "yes", "on"), True) | dict.fromkeys(("0", "false", "no", "off"), False)
_EXPECTED = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "text",
    list: "a list",
    dict: "a JSON object",
}


class FileName(str):
    """Text that stands for a file, where plain text would stand for itself."""


class SettingOptions(TypedDict, total=False):
    env: tuple[str, ...]
    choices: tuple[str, ...]
    minimum: float
    secret: bool
    merge: bool
    per_run: bool
    commas: bool
    path: bool
    terminal_only: bool
    restricts: bool | Callable[[Settings], bool]
    trust_answer: Callable[[], str]


def _as_text(value: Any) -> Any:
    return FileName(os.fspath(value)) if isinstance(value, os.PathLike) else value


class Setting(Generic[T]):
    """A typed setting. Return it from `register_settings`, and read it with `settings[SETTING]`.

    Attributes:
        name: Its key in files and its keyword of `Agent`. It also has the variable `AGENT_<NAME>`.
        type: str, int, float, bool, list or dict.
        default: With none, a number is None and any other value is empty or false.
        help: One sentence, for `--help` and the reference.
        env: More variables that give it.
        choices: The only words that it takes, in lower case.
        minimum: The least that a number may be.
        secret: Masked in output, and kept from child processes.
        merge: A list or dict that all sources add to.
        per_run: Never read from a file or saved to one.
        commas: Whether text given for a list is split at commas.
        path: Its text may name a file or folder, as seen from the working folder.
        restricts: It limits what may happen, so misspelling it is an error, and an untrusted project may tighten it:
            turn it on, lower it, add to the list, or take an earlier choice. A function says when the project may.
        trust_answer: Gives the words of one more yes to the trust question, which turns this switch on for that
            folder; empty to offer none. Its key is the first letter of `name` that is free.
        terminal_only: It grants something, or is personal, so only a terminal takes it from a settings file.

    Raises:
        ConfigError: The type or an option is not one of these.
    """

    @overload
    def __init__(
        self: Setting[bool],
        name: str,
        type: type[bool],
        default: bool | None = None,
        help: str = "",
        **options: Unpack[SettingOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: Setting[Number | None],
        name: str,
        type: type[Number],
        default: None = None,
        help: str = "",
        **options: Unpack[SettingOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: Setting[list[Any]],
        name: str,
        type: type[list[Any]],
        default: list[Any] | None = None,
        help: str = "",
        **options: Unpack[SettingOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: Setting[dict[str, Any]],
        name: str,
        type: type[dict[str, Any]],
        default: dict[str, Any] | None = None,
        help: str = "",
        **options: Unpack[SettingOptions],
    ) -> None: ...
    @overload
    def __init__(
        self: Setting[Value],
        name: str,
        type: type[Value],
        default: Value | None = None,
        help: str = "",
        **options: Unpack[SettingOptions],
    ) -> None: ...
    def __init__(
        self, name: str, type: type, default: Any = None, help: str = "", **options: Unpack[SettingOptions]
    ) -> None:
        if type not in _EXPECTED:
            raise ConfigError(f"The type of the setting {name} must be str, int, float, bool, list or dict.")
        if unknown := options.keys() - SettingOptions.__optional_keys__:
            raise ConfigError(f"A setting has no option {unknown.pop()}; see help(Setting).")
        self.name, self.default, self.help = name, default, help
        self.type: builtins.type = type
        self.env = options.get("env", ())
        self.choices = options.get("choices", ())
        self.minimum = options.get("minimum", 0)
        self.secret = options.get("secret", False)
        self.merge = options.get("merge", False)
        self.per_run = options.get("per_run", False)
        self.commas = options.get("commas", True)
        self.path = options.get("path", False)
        self.terminal_only = options.get("terminal_only", False)
        self.restricts = options.get("restricts", False)
        self.trust_answer = options.get("trust_answer")

    def __repr__(self) -> str:
        return f"<Setting {self.name}>"

    def _unset_value(self) -> Any:
        if self.default is None and self.type not in (int, float):
            return self.type()
        return self.default

    def _tightens(self, value: Any, current: Any) -> bool:
        if self.type in (int, float):
            return bool(current is None or value < current)
        if self.choices:
            return self.choices.index(value) < self.choices.index(current)
        return bool(value) and (self.type is bool or self.merge)

    @property
    def variables(self) -> tuple[str, ...]:
        """The environment variables that give it, strongest first."""
        return (f"AGENT_{self.name.upper()}", *self.env)

    def parse(self, value: Any, source: str) -> T:
        """The typed value of what a flag, variable or file gave.

        Raises:
            ConfigError: It does not fit. The message names `source` as where it came from.
        """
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
        return parsed  # type: ignore[no-any-return]

    def _convert(self, value: Any) -> Any:
        value = _as_text(value)
        if self.type is bool:
            return _WORDS[str(value).strip().lower()]
        if self.type in (int, float):
            if isinstance(value, bool) or (self.type is int and float(value) % 1):
                raise ValueError
            return self.type(float(value))
        if isinstance(value, str) and (not self.commas or (isinstance(value, FileName) and self.type is list)):
            value = [value]
        if isinstance(value, str) and self.type is not str:
            is_json = self.type is dict or value.lstrip().startswith("[")
            value = json.loads(value) if is_json else [part.strip() for part in split_commas(value) if part.strip()]
        if self.type is list and isinstance(value, list | tuple | set):
            return [_as_text(item) for item in value]
        if not isinstance(value, self.type):
            raise TypeError
        return value
