"""The short lists: commands that only read, cannot be taken back, or are for a person. docs/tools.md repeats them."""

from __future__ import annotations

import re

from .syntax import Word
from .wrappers import git_arguments, program

TOUCH_NO_FILE = frozenset(
    {"basename", "dirname", "echo", "false", "printf", "pwd", "tr", "true", "uname", "which", "whoami"}
)
# Each with the options that would make it write, run something, or read files that the line does not name.
READ_THEIR_OPERANDS = {
    "cat": "",
    "cd": "",
    "cut": "",
    "du": "--files0-from",
    "find": "-delete -exec -ok -fls -fprint -files0-from -follow -L",
    "grep": "-r -R -d -f --recursive --dereference-recursive --directories --file",
    "head": "",
    "ls": "",
    "nl": "",
    "sort": "-o -T --output --compress-program --files0-from --temporary-directory",
    "stat": "",
    "tail": "",
    "uniq": "",
    "wc": "--files0-from",
}
GIT_READERS = frozenset({"blame", "diff", "log", "ls-files", "rev-parse", "show", "status"})
TRANSPARENT = frozenset({"command", "nice", "timeout"})
"""Wrappers that are as harmless as what they run."""

_GIT_WRITING_OPTIONS = "--output --ext-diff --no-index --contents --submodule"
_GIT_BRANCH_LISTING = {"-a", "-r", "-v", "-vv", "--all", "--list", "--show-current"}
_CHANGE_THEIR_OPERANDS = {"chmod", "mkdir", "mv", "rm", "rmdir", "tee", "touch", "truncate"}
_HAVE_SUBCOMMANDS = {
    "agent",
    "apt",
    "brew",
    "bun",
    "cargo",
    "docker",
    "dotnet",
    "gh",
    "git",
    "go",
    "kubectl",
    "npm",
    "npx",
    "pip",
    "pnpm",
    "poetry",
    "terraform",
    "uv",
    "uvx",
    "yarn",
}
_RUN_OR_DESTROY_ANYTHING = re.compile(
    r"python[\d.]*|node|ruby|perl|php|awk|sed|[a-z]{0,2}sh|source|\.|find|curl|wget|rm|mv|dd"
)
_ALWAYS_IRREVERSIBLE = re.compile(r"sudo|doas|su|mkfs(\..+)?|shred|shutdown|reboot|poweroff|halt")
# Sub-commands of `agent`, each with the verbs by which a person approves, grants or installs. No verb stands for all.
_OWN_DECISIONS = {
    "config": "set unset",
    "evolve": "approve reject rollback",
    "jobs": "approve",
    "mcp": "add enable login",
    "plugins": "install restore uninstall enable disable",
    "skills": "install",
    "trust": "",
    "update": "",
    "workflow": "resume edit",
}
_LAUNCHERS = re.compile(r"python[\d.]*|py|uvx?|pipx|poetry|pipenv|pdm|hatch")


def operands(arguments: list[Word]) -> list[Word]:
    """The arguments that are not options. The value of an option may be among them."""
    end = next((n for n, word in enumerate(arguments) if word.text == "--"), len(arguments))
    return [word for word in arguments[:end] if not word.text.startswith("-")] + arguments[end + 1 :]


def has_option(arguments: list[Word], options: str) -> bool:
    """Whether any of the options is given, be it in a cluster (`-rf`) or abbreviated (`--rec`)."""
    for word in arguments:
        given = word.text.partition("=")[0]
        for option in options.split():
            if option.startswith("--"):
                found = len(given) > 2 and option.startswith(given)
            elif len(option) == 2:
                found = re.match(rf"-\w*{option[1]}", given) is not None
            else:
                found = given.startswith(option)
            if found:
                return True
    return False


def only_reads(words: list[Word]) -> bool:
    """Whether the command changes nothing, and reads no file but its operands or the repository's history."""
    name, arguments = words[0].text, words[1:]
    texts = [word.text for word in arguments]
    if any(word.dynamic for word in words):
        return False
    if name in TOUCH_NO_FILE:
        return not (name == "printf" and has_option(arguments[:1], "-v"))
    if name == "git":
        subcommand, *rest = [text for text in texts if text != "--no-pager"] or [""]
        if subcommand == "branch":
            return _GIT_BRANCH_LISTING.issuperset(rest)
        if subcommand == "status" and has_option(arguments, "-v --verbose"):  # It would print the changes too.
            return False
        return subcommand in GIT_READERS and not has_option(arguments, _GIT_WRITING_OPTIONS)
    if name == "sed":
        prints_lines = len(texts) > 1 and texts[0] == "-n" and re.fullmatch(r"\d+(,(\d+|\$))?p", texts[1])
        return bool(prints_lines) and operands(arguments) == arguments[1:]
    if name == "uniq":  # Its second operand is written to.
        return not operands(arguments)
    return name in READ_THEIR_OPERANDS and not has_option(arguments, READ_THEIR_OPERANDS[name])


def irreversible(words: list[Word]) -> bool:
    """Whether the command is on the list wherever it runs."""
    name, arguments = program(words[0]), words[1:]
    if name == "git":
        subcommand, *rest = git_arguments(arguments) or [Word("")]
        forced = has_option(rest, "-f -d --force-with-lease --mirror --delete")
        return subcommand.text == "push" and (forced or any(word.text.startswith(("+", ":")) for word in rest))
    if name == "dd":
        return any(re.match(r"of=/dev/(?!null|stdout|stderr)", word.text) for word in arguments)
    return _ALWAYS_IRREVERSIBLE.fullmatch(name) is not None


def decides_for_a_person(words: list[Word]) -> bool:
    """Whether it has this very program approve, grant or install something. Flags may stand anywhere in the line."""
    named = (n for n, word in enumerate(words) if program(word) in ("agent", "agent_core"))
    start = next(named, None)
    if start is None or (start and not _LAUNCHERS.fullmatch(program(words[0]))):
        return False
    arguments = words[start + 1 :]
    texts = [word.text.partition("=")[0] for word in arguments]
    if {"--trust", "--allow-permission"}.intersection(texts):
        return True
    for index, text in enumerate(texts):
        if (verbs := _OWN_DECISIONS.get(text)) is not None:
            rest = arguments[index + 1 :]
            if not verbs or any(word.text in verbs.split() for word in rest) or (rest and rest[0].dynamic):
                return True
    return False


def written(words: list[Word]) -> list[Word]:
    """The paths that a well-known file command changes."""
    name, arguments = program(words[0]), words[1:]
    if name in ("cp", "install", "ln", "rsync"):
        return operands(arguments)[-1:]
    in_place = name in ("sed", "perl") and has_option(arguments, "-i --in-place")
    return operands(arguments) if in_place or name in _CHANGE_THEIR_OPERANDS else []


def lasting_pattern(words: list[Word]) -> str:
    """What "always" offers: the program and its sub-command, or nothing where that would grant too much."""
    texts = [word.source or word.text for word in words]
    name = program(words[0])
    if re.fullmatch(r"python[\d.]*", name) and texts[1:2] == ["-m"]:
        length = 3
    elif name in _HAVE_SUBCOMMANDS:
        length = 3 if texts[1:2] in (["run"], ["exec"], ["compose"]) else 2
    else:
        length = 0 if _RUN_OR_DESTROY_ANYTHING.fullmatch(name) else 1
    prefix = texts[:length]
    plain = length and len(prefix) == length and re.fullmatch(r"[\w./][\w./:@+-]*", prefix[-1])
    return f"{' '.join(prefix)} *" if plain else ""


def deleted_trees(words: list[Word]) -> list[Word]:
    """The paths that the command deletes recursively."""
    name, arguments = program(words[0]), words[1:]
    if name == "rm" and has_option(arguments, "-r -R --recursive"):
        return operands(arguments)
    if name == "find" and any(word.text in ("-delete", "rm") for word in arguments):
        end = next((n for n, word in enumerate(arguments) if re.match(r"-[a-z]|[(!]", word.text)), len(arguments))
        return operands(arguments[:end]) or [Word(".")]
    return []
