"""Flags as typer options. Their values go to the settings as text, which checks them as it does variables."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import typer

from .._base.errors import ConfigError
from .._config.setting import Setting
from .._contracts.contributions import Flag


class Parsed(NamedTuple):
    settings: dict[str, Any]
    words: list[str]
    redirect: list[str]  # the sub-command that a flag stands for


class UnknownFlag(ConfigError):
    def __init__(self, message: str, name: str) -> None:
        super().__init__(message)
        self.name = name


class Options:
    def __init__(self, flags: Sequence[Flag], declared: Mapping[str, Setting[Any]], taken: Sequence[str] = ()) -> None:
        """A name in `taken`, or of an earlier flag, is left out."""
        self._declared, self._flags = declared, {}
        self.clashes: list[str] = []
        parameters, used = [], set(taken)
        for index, flag in enumerate(flags):
            names = [name for name in flag.names.split() if name not in used]
            self.clashes += [name for name in flag.names.split() if name in used]
            if names and (flag.subcommand or flag.setting in declared):
                used.update(names)
                self._flags[key := f"main_flag_{index}"] = flag
                parameters.append(self._parameter(key, names, flag))

        def main() -> None: ...

        main.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        main.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        app = typer.Typer(add_completion=False)
        app.command()(main)
        self.command = typer.main.get_command(app)

    def _parameter(self, key: str, names: list[str], flag: Flag) -> inspect.Parameter:
        setting = self._declared.get(flag.setting) or Setting("", bool)
        switch = self._is_switch(flag)
        metavar = flag.metavar or "|".join(setting.choices) or flag.setting.rpartition("_")[2].upper()
        option = typer.Option(
            False if switch else None,
            *names,
            help=flag.help or setting.help,
            metavar=None if switch else metavar if flag.bare is None else f"[{metavar}]",
            show_default=False,
        )
        annotation: Any = bool if switch else list[str] if setting.type is list else str
        return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)

    def _is_switch(self, flag: Flag) -> bool:
        setting = self._declared.get(flag.setting)
        return flag.value is not None or setting is None or setting.type is bool

    def spelled_out(self, argv: Sequence[str], *, stop_at_word: bool = False) -> list[str]:
        """The arguments, with a value after each bare flag that may have one, which typer cannot express."""
        flags = {name: flag for flag in self._flags.values() for name in flag.names.split()}
        done, rest = [], list(argv)
        while rest and rest[0] != "--" and not (stop_at_word and not rest[0].startswith("-")):
            done.append(word := rest.pop(0))
            if word not in flags and re.match(r"-\w", word):
                _refuse_missing_dash(word, flags)
                # In a cluster such as -ar, only the last letter can take the next word.
                if all((each := flags.get(f"-{letter}")) and self._is_switch(each) for letter in word[1:-1]):
                    word = f"-{word[-1]}"
            if (flag := flags.get(word)) and not self._is_switch(flag):
                if flag.bare is not None and (not rest or re.match(r"--?[\w-]+(=|$)", rest[0])):
                    done.append(flag.bare)
                elif rest:
                    done.append(rest.pop(0))
        return done + rest

    def parse(self, argv: Sequence[str], command: Any = None, **context: Any) -> Parsed:
        """Only typer's parser runs: its conversions would load pydantic, which costs 70 ms."""
        command = command or self.command
        parser = command.make_parser(typer.Context(command, help_option_names=[], **context))
        try:
            given, words, _ = parser.parse_args(list(argv))
        except typer.TyperException as error:
            message = f"{error.format_message().rstrip('.')}. See `agent --help`."
            is_unknown = hasattr(error, "possibilities")
            raise UnknownFlag(message, getattr(error, "option_name", "") if is_unknown else "") from None
        values: dict[str, Any] = {}
        redirect: list[str] = []
        for key, value in given.items():
            if (flag := self._flags.get(key)) and flag.subcommand:
                redirect = redirect or flag.subcommand.split()
            elif flag and flag.setting == "allowed_tools" and not "".join(value).strip(", "):
                raise ConfigError("--allowed-tools is empty. Name the tools, or pass -n to offer none.")
            elif flag and flag.not_empty and not value.strip():
                name = flag.names.split()[-1]
                raise ConfigError(f"{name} is empty. Give it a value, or leave it out. Is a shell variable unset?")
            elif flag:
                values[flag.setting] = value if flag.value is None else flag.value
        return Parsed(values, words, redirect)


def _refuse_missing_dash(word: str, names: Iterable[str]) -> None:
    """`-prompt hello` would otherwise be -p with the value "rompt"."""
    if re.fullmatch(r"-[a-z][a-z-]{3,}", written := word.partition("=")[0]):
        import difflib

        if close := difflib.get_close_matches(f"-{written}", list(names), 1, 0.85):
            raise ConfigError(f"There is no flag {written}. Did you mean {close[0]}?")
