"""Programs that run other programs, and how to see through them."""

from __future__ import annotations

import re
from typing import NamedTuple

from .syntax import Command, Word


class _Wrapper(NamedTuple):
    valued: str = ""
    """The options that take the next word as their value."""
    operands: int = 0
    """How many words stand between the options and the command."""


_WRAPPERS = {
    "builtin": _Wrapper(),
    "busybox": _Wrapper(),
    "chroot": _Wrapper("--userspec --groups", 1),
    "command": _Wrapper(),
    "coproc": _Wrapper(),
    "doas": _Wrapper("-u -C"),
    "env": _Wrapper("-u -C --unset --chdir"),
    "exec": _Wrapper("-a"),
    "flock": _Wrapper("-w -E --timeout", 1),
    "ionice": _Wrapper("-c -n --class --classdata"),
    "nice": _Wrapper("-n --adjustment"),
    "nohup": _Wrapper(),
    "setsid": _Wrapper(),
    "stdbuf": _Wrapper("-i -o -e"),
    "strace": _Wrapper("-e -o -p -s"),
    "sudo": _Wrapper("-u -g -h -p -C -D -R -T -U --user --group --chdir"),
    "taskset": _Wrapper("", 1),
    "time": _Wrapper("-f -o --format --output"),
    "timeout": _Wrapper("-k -s --kill-after --signal", 1),
    "watch": _Wrapper("-n --interval"),
    "xargs": _Wrapper("-a -d -E -I -L -n -P -s --arg-file --delimiter --max-args --max-procs"),
}
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh", "ash", "su"}
_GIT_VALUED = "-C -c --git-dir --work-tree --namespace --config-env"
UNKNOWN = Word("...", dynamic=True)
"""Stands for text that comes from somewhere we cannot see."""


def program(word: Word) -> str:
    """`git` for `/usr/bin/git` and `git.exe`."""
    return word.text.rpartition("/")[2].removesuffix(".exe")


def skip_options(words: list[Word], valued: str) -> list[Word]:
    """What follows the leading options."""
    takes_value, index = valued.split(), 0
    while index < len(words) and (text := words[index].text).startswith("-"):
        if text == "--":
            return words[index + 1 :]
        # In a cluster such as -Eu, the first letter that takes a value uses up the rest, or else the next word.
        letters = [] if text.startswith("--") else [f"-{letter}" in takes_value for letter in text[1:]]
        index += 2 if text in takes_value or (any(letters) and letters.index(True) == len(letters) - 1) else 1
    return words[index:]


def git_arguments(arguments: list[Word]) -> list[Word]:
    """Git's sub-command and what follows it."""
    return skip_options(arguments, _GIT_VALUED)


def inner(command: Command) -> list[Command | Word]:
    """What a command runs in its turn: other commands, or words that are read as a command line."""
    name, arguments = program(command.words[0]), command.words[1:]
    texts = [word.text for word in arguments]
    if name in _SHELLS:
        return _shell_input(name, arguments, command.stdin)
    if name == "eval":
        return [_joined(arguments)]
    if name == "trap":
        return [*skip_options(arguments, "")[:-1][:1]]
    if name == "find":
        return [*_find_actions(arguments)]
    if name not in _WRAPPERS or (name == "command" and texts[:1] in (["-v"], ["-V"])):
        return []
    wrapper = _WRAPPERS[name]
    rest = skip_options(arguments, wrapper.valued)
    options = texts[: len(texts) - len(rest)]
    if name == "env" and any(re.match(r"-[a-z]*S|--split", option) for option in options):
        return [UNKNOWN]
    rest = rest[wrapper.operands :]
    while rest and re.match(r"\w+=", rest[0].text):
        rest = rest[1:]
    if name == "watch":
        return [_joined(rest)]
    if name == "flock" and rest and rest[0].text in ("-c", "--command"):
        return [*rest[1:2]]
    if rest and rest[0].text == "{":  # The grammar does not know that `time` and `coproc` take a group.
        return [UNKNOWN]
    return [Command([*rest, UNKNOWN] if name == "xargs" else rest, command.stdin)] if rest else []


def _joined(words: list[Word]) -> Word:
    return Word(" ".join(word.text for word in words), any(word.dynamic for word in words))


def _shell_input(name: str, arguments: list[Word], stdin: Word | None) -> list[Command | Word]:
    rest = skip_options(arguments, "-o -O --rcfile")
    options = arguments if name == "su" else arguments[: len(arguments) - len(rest)]
    for index, option in enumerate(options):
        if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*|--command", option.text):
            return [*(arguments[index + 1 :] if name == "su" else rest)[:1]]
    if any(option.text in ("--version", "--help") for option in options):
        return []
    runs_a_file = rest and not rest[0].text.startswith("<(") and all(option.text != "-s" for option in options)
    return [] if runs_a_file else [stdin or UNKNOWN]


def _find_actions(arguments: list[Word]) -> list[Command]:
    actions: list[Command] = []
    current: list[Word] | None = None
    for word in arguments:
        if current is None:
            if word.text in ("-exec", "-execdir", "-ok", "-okdir"):
                actions.append(Command(current := []))
        elif word.text in (";", "+"):
            current = None
        else:
            current.append(word)
    return [action for action in actions if action.words]
