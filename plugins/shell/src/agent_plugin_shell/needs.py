"""Telling that a command needs more than to look: plainly, before it runs, or from how it failed."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from .catalogue import deleted_trees, has_option, operands, written
from .syntax import Word
from .wrappers import git_arguments, program

_REACH_OUT = (
    "curl wget ssh scp sftp ping nc dig nslookup gh aws az gcloud docker podman kubectl psql mysql redis-cli "
    "systemctl journalctl kill pkill killall ps pgrep top lsof ss netstat nohup disown setsid"
)
"""Confined, these would fail, or worse, report that nothing else is running."""
_GIT_CHANGES = (
    "add am checkout cherry-pick clean clone commit fetch gc init ls-remote merge mv pull push rebase reset restore "
    "revert rm stash switch"
)
_INSTALLERS = re.compile(r"pip[\d.]*|pipx|uv|poetry|npm|pnpm|yarn|bun|cargo|gem|bundle|apt(-get)?|brew|conda")
_INSTALLING = {"install", "uninstall", "add", "remove", "sync", "ci", "update", "upgrade", "publish"}
_LIST_OR_PRINT = {"ls", "tree", "du", "cd", "pushd", "stat", "cat", "head", "tail", "wc"}
_TEMPORARY = re.compile(r"\$(TMPDIR\b|\{TMPDIR\b)|/dev/(null|std(out|err))$")
_DENIED = re.compile(
    r"Read-only file system|Permission denied|Operation not permitted|\bE(ROFS|ACCES|PERM|AI_AGAIN)\b|PermissionError"
    r"|readonly database|unable to open database file|Could not resolve|in name resolution|Name or service not known"
    r"|nodename nor servname|Network is unreachable|Couldn't connect|Failed to connect|No such process"
    r"|Device or resource busy|Invalid cross-device link|could not lock config file",
    re.IGNORECASE,
)
_ABSENT = re.compile(r"No such file|ENOENT|Directory nonexistent|not found|does not exist|cannot open", re.IGNORECASE)
_GIT_FAILED = re.compile(r"^fatal: |\['git'", re.MULTILINE)
_GITS_OWN = re.compile(r"\.git/(.*/)?(objects|config)$|/\.gitconfig$|/git/config$")
_PATH = re.compile(r"(?<![\w.])(?:\.\./|/)[^\s'\"`:,()‘’]+")
_MOST_LINES = 400


def is_temporary(word: Word) -> bool:
    return _TEMPORARY.match(word.text) is not None


def plainly_needs_more(words: list[Word]) -> bool:
    """This only saves a futile attempt. What it misses fails confined, and asks then."""
    name, arguments = program(words[0]), words[1:]
    if len(arguments) == 1 and arguments[0].text in ("--version", "--help"):
        return False
    if name == "git":
        verb, *rest = git_arguments(arguments) or [Word("")]
        looks = (verb.text == "stash" and rest and rest[0].text in ("list", "show")) or has_option(rest, "--dry-run")
        if verb.text in ("branch", "tag"):
            return has_option(rest, "-d -D -m -M --delete --move")
        return verb.text in _GIT_CHANGES.split() and not (looks or (verb.text == "clean" and has_option(rest, "-n")))
    if _INSTALLERS.fullmatch(name):
        return not _INSTALLING.isdisjoint(word.text for word in operands(arguments)[:2])
    return name in _REACH_OUT.split() or not all(map(is_temporary, [*written(words), *deleted_trees(words)]))


def looked_at(words: list[Word]) -> list[Word]:
    """The paths that a well-known command would list or print. Confined, a folder elsewhere would look empty."""
    name, named = program(words[0]), operands(words[1:])
    if name in ("grep", "rg"):
        return named[1:][-1:]
    if name == "find":
        return named[:1]
    return named if name in _LIST_OR_PRINT else []


def was_denied(output: str, folder: str, shows: Callable[[str], bool], withheld: Sequence[str]) -> bool:
    """Whether the output tells of a right that the command lacked. A secrets file on its way is no such lack."""
    names = {os.path.basename(path) for path in withheld}
    for line in output.splitlines()[-_MOST_LINES:]:
        line = line[:2000]
        if _DENIED.search(line):
            if not mentions(line, names):
                return True
        elif _ABSENT.search(line):
            paths = (os.path.normpath(os.path.join(folder, path)) for path in _PATH.findall(line))
            if any(not shows(path) and (os.path.exists(path) or _is_in_a_folder(path)) for path in paths):
                return True
    return False


def lacked_git_files(output: str, withheld: Sequence[str]) -> bool:
    """Whether git seems to have failed because its objects or settings were hidden. It has many ways to say so."""
    return any(map(_GITS_OWN.search, withheld)) and _GIT_FAILED.search(output) is not None


def met_withheld(output: str, withheld: Sequence[str]) -> list[str]:
    """The lines that say that a secret or denied file could not be read."""
    names = {os.path.basename(path) for path in withheld}
    return [line for line in output.splitlines() if _DENIED.search(line) and mentions(line, names)]


def mentions(line: str, names: set[str]) -> bool:
    return any(re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", line) for name in names if name in line)


def _is_in_a_folder(path: str) -> bool:
    """So it may have been meant as a new file. A path of one part is more likely a URL's."""
    folder = os.path.dirname(path)
    return folder != os.sep and os.path.isdir(folder)
