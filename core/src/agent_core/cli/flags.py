"""Flags as typer options. Their values go to the settings as text, which checks them as it does variables."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import typer

from .._base.errors import ConfigError
from .._config.setting import Setting
from .._contracts.contributions import Flag


class Parsed(NamedTuple):
    settings: dict[str, Any]
    words: list[str]
    redirect: list[str]  # the sub-command that a flag stands for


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
        switch = flag.value is not None or setting.type is bool
        metavar = flag.metavar or "|".join(setting.choices) or flag.setting.rpartition("_")[2].upper()
        option = typer.Option(
            False if switch else None,
            *names,
            help=flag.help or setting.help,
            metavar=None if switch else metavar,
            show_default=False,
        )
        annotation: Any = bool if switch else list[str] if setting.type is list else str
        return inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=annotation)

    def parse(self, argv: Sequence[str], command: Any = None, **context: Any) -> Parsed:
        """Only typer's parser runs: its conversions would load pydantic, which costs 70 ms."""
        command = command or self.command
        parser = command.make_parser(typer.Context(command, help_option_names=[], **context))
        try:
            given, words, _ = parser.parse_args(list(argv))
        except typer.TyperException as error:
            raise ConfigError(f"{error.format_message().rstrip('.')}. See `agent --help`.") from None
        values: dict[str, Any] = {}
        redirect: list[str] = []
        for key, value in given.items():
            if (flag := self._flags.get(key)) and flag.subcommand:
                redirect = redirect or flag.subcommand.split()
            elif flag and flag.setting == "allowed_tools" and not "".join(value).strip(", "):
                raise ConfigError("--allowed-tools is empty. Name the tools, or pass -n to offer none.")
            elif flag:
                values[flag.setting] = value if flag.value is None else flag.value
        return Parsed(values, words, redirect)
