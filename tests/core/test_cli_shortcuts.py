"""The command skips typer's conversions where they change nothing, since they load pydantic."""

from pathlib import Path
from typing import Annotated

import pytest
import typer
from agent_core import core_settings
from agent_core.cli.flags import Options
from agent_core.cli.main_flags import FLAGS
from agent_core.cli.subcommands import _skip_needless_conversions


def sample(
    name: str,
    note: str | None = None,
    count: Annotated[int, typer.Option(min=1)] = 1,
    file: Path | None = None,
    tag: list[str] | None = None,
    loud: bool = False,
    upper: Annotated[str, typer.Option(callback=lambda value: value.upper())] = "x",
):
    return dict(locals())


def outcome(arguments, *, shortcut):
    app = typer.Typer(add_completion=False)
    app.command()(sample)
    command = typer.main.get_command(app)
    if shortcut:
        _skip_needless_conversions(command)
    try:
        return command.main(arguments, prog_name="sample", standalone_mode=False)
    except typer.TyperException as error:
        return error.format_message()


@pytest.mark.parametrize(
    "arguments",
    [
        [],
        [""],
        [" a ", "--note", " 1 ", "--upper", "b"],
        ["é", "--count", "3", "--file", "a/b", "--tag", "x", "--tag", "y", "--loud"],
        ["a", "--count", "0"],
        ["a", "--count", "many"],
        ["--help"],
    ],
)
def test_a_sub_command_gets_what_typer_would_give_it(arguments):
    assert outcome(arguments, shortcut=True) == outcome(arguments, shortcut=False)


@pytest.mark.parametrize(
    "arguments", [["-p", " a ", "-m", "x", "--model=y"], ["--add-dir", "a", "--trust", "--add-dir", "b,c"], ["-mé"]]
)
def test_main_flags_get_what_typer_would_give_them(arguments):
    flags = [flag for flag in FLAGS if flag.value is None]
    options = Options(flags, {setting.name: setting for setting in core_settings.ALL})
    converted = options.command.make_context("agent", list(arguments)).params
    expected = {
        flags[int(key.rpartition("_")[2])].setting: list(value) if isinstance(value, tuple) else value
        for key, value in converted.items()
        if value
    }
    assert options.parse(arguments).settings == expected
