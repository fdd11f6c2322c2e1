"""The `CommandParser` service: what a command line would do, as effects for the gate."""

from __future__ import annotations

import glob
import os
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from agent_core import Effect, Executor, Session
from agent_core.kit.process import shell_argv

from . import catalogue, needs
from .patterns import lasting_pattern
from .syntax import Assignment, Command, Redirect, Word, parse
from .wrappers import UNKNOWN, git_arguments, inner, program

DEEPEST_WRAPPING = 12
MOST_FOLDERS = 16
MOST_GLOB_MATCHES = 2000
_NOT_FILES = re.compile(r"/dev/(null|zero|u?random|tty|std(in|out|err)|fd/\d+)")
# Such a `cd` into an existing folder holds for the whole line, unless it is part of a background job.
_LEADING_CD = re.compile(r"""\s*cd +[\w./~'" -]+(&&|;|\n)""")
_BACKGROUND = re.compile(r"(?<![&>|<])&(?![&>])")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*"|\\.""")
_FED_BY_A_PIPE = re.compile(r"[^;&<()\n]*")
_PROJECT_RUNNER = re.compile(r"^((uv|poetry|pipenv|pdm) run|(npm|pnpm|bundle) exec|npx|uvx) (-\S* )*")
_GIT_EXCLUSION = re.compile(r":([!^]|\(exclude\))")
_HISTORY = re.compile(r"/\.git(?!/(hooks|config)\b)(/|$)")  # A sandbox leaves it writable, so that git can commit.
_GIT_FILES = re.compile(r"/\.git(/config|/(objects|modules)(/.*)?)?$|^/(proc|dev/fd)/")
_TAKE_NAMES = ("wc", "grep", "cat", "head", "tail", "ls")
_PRINTS_SETTINGS = re.compile(r" (remote -v|config --list)$|:remotename")
_COSMETIC_VARIABLE = re.compile(r"LC_\w+|LANG|TZ|NO_COLOR|COLUMNS")
_CODE_LOADING_VARIABLE = re.compile(r"PATH|ENV|BASH_ENV|LD_\w+|DYLD_\w+|GIT_(SSH\w*|CONFIG\w*|EXTERNAL_DIFF)")


class _Pending(NamedTuple):
    words: list[Word]
    folders: list[str]


class BashParser:
    def effects(self, session: Session, line: str, cwd: Path | None = None) -> list[Effect]:
        reader = LineReader(session, line, cwd or session.cwd)
        reader.ask_git(tamed=False)
        reader.check_searches()
        return reader.effects()


class LineReader:
    """Reads a line at once. A command counts as harmless until `ask_git` and `check_searches`, which take time."""

    def __init__(self, session: Session, line: str, cwd: Path) -> None:
        self._session, self.line, self.cwd = session, line, cwd
        self.confined = session.service(Executor).confined
        self.found: list[Effect] = []
        self.assigns = False
        """A variable can change what any program does, so a line that sets one is never harmless."""
        self.needs_more = bool(_BACKGROUND.search(_QUOTED.sub("", line))) and not re.search(r"\bwait\b|<<", line)
        self.runs_git = False
        self.reaches_git_files = False
        """A search or a redirection in it could read git's objects or settings."""
        self.confinable: bool | None = None
        self.elsewhere: list[str] = []
        """The paths outside the workspace that it means to look at."""
        self.temporary: list[Effect] = []
        """The effects that may concern only $TMPDIR."""
        self.queries: list[_Pending] = []
        self.searches: list[_Pending] = []
        # Whether a `cd` takes effect is seldom known, so a path is judged from every folder that the line may be in.
        self._folders = [str(cwd)]
        self._likely = str(cwd)
        self._lost = self._fed_names = False
        self._doubted: set[str] = set()
        if shell_argv("")[1] == "-c":
            self._read(line, depth=0)
        else:  # PowerShell and cmd have grammars of their own.
            self.found.append(Effect("command", line, opaque=True))

    def effects(self) -> list[Effect]:
        def settled(effect: Effect) -> Effect:
            harmless = effect.harmless and not self.assigns and effect.target not in self._doubted
            return effect._replace(harmless=harmless, confined=self.confined)

        return list(dict.fromkeys(map(settled, self.found or [Effect("command", self.line)])))

    def ask_git(self, *, tamed: bool = True) -> None:
        """Report the secret or denied files that git would print. Unless `tamed`, it will obey the repository."""
        while self.queries:
            words, folders = self.queries.pop()
            if not self._may_query(words, folders, tamed):
                self._doubted.add(_spelled(words))

    def check_searches(self) -> None:
        """A search is harmless only if it would come across no secret or denied file."""
        from .searches import finds_nothing_private

        for words, folders in self.searches:
            if not finds_nothing_private(self._session, words, folders):
                self._doubted.add(_spelled(words))

    def _read(self, line: str, depth: int) -> None:
        script = parse(line)
        if not script.understood:
            self.found.append(Effect("command", line, opaque=True))
        for step in script.steps:
            if isinstance(step, Assignment):
                self.assigns |= not _COSMETIC_VARIABLE.fullmatch(step.name)
                if _CODE_LOADING_VARIABLE.fullmatch(step.name):
                    self.found.append(Effect("command", step.text))
            elif isinstance(step, Redirect):
                self._redirect(step)
            elif step.words:
                self._command(step, depth)
                self._fed_names = catalogue.lists_names(step.words) and bool(_FED_BY_A_PIPE.fullmatch(line))
                if depth == 0 and step is script.steps[0] and _LEADING_CD.match(line) and not _BACKGROUND.search(line):
                    self._folders = self._folders[-1:] if os.path.isdir(self._folders[-1]) else self._folders

    def _command(self, command: Command, depth: int) -> None:
        words = command.words
        name, nested = program(words[0]), inner(command)
        naming = [words[0], *(git_arguments(words[1:])[:1] if name == "git" else ())]
        opaque = depth >= DEEPEST_WRAPPING or any(word.dynamic or word.glob for word in naming)
        opaque |= any(isinstance(part, Word) and part.dynamic for part in nested)
        position = len(self.found)
        self.needs_more |= needs.plainly_needs_more(words)
        self.runs_git |= name == "git"
        named = (
            os.path.join(self._likely, _expanded(word)) for word in needs.looked_at(words) if "\0" not in word.text
        )
        self.elsewhere += [path for path in named if not (self._inside(path) or _NOT_FILES.fullmatch(path))]
        if nested:
            fed = words[0].text == "xargs" and self._fed_names
            plain = all(word.text in ("-0", "-r") for word in words[1 : len(words) + 1 - len(nested[0][0])])
            harmless = words[0].text in catalogue.TRANSPARENT or (fed and plain)
        else:
            harmless = self._only_reads(words, depth)
        effect = Effect(
            "command",
            _spelled(words),
            sensitive=self._concern(words),
            harmless=harmless and not opaque,
            pattern="" if nested else lasting_pattern(words),
            opaque=opaque,
            aliases=_aliases(words),
        )
        self.found.insert(position, effect)
        if name in ("cd", "pushd"):
            self._enter(words[1:])
        for part in nested if depth < DEEPEST_WRAPPING else ():
            if isinstance(part, Command):
                self._command(part, depth + 1)
            elif part.text != "...":
                self._read(part.text, depth + 1)

    def _only_reads(self, words: list[Word], depth: int) -> bool:
        fed = words[-1] is UNKNOWN and self._fed_names and words[0].text in _TAKE_NAMES
        known = words[:-1] if fed else words
        if not (self._operands(known) and catalogue.only_reads(known)):
            return False
        if words[0].text == "git":
            if depth:  # Only a `git` that the shell itself runs is tamed.
                return False
            if "|" in self.line.replace("||", "") and _PRINTS_SETTINGS.search(" ".join(word.text for word in words)):
                return False  # A filter could change a token so that masking misses it.
            self.queries.append(_Pending(words, self._folders))
        if fed or catalogue.searches_folders(words):
            self.searches.append(_Pending(words, self._folders))
            self.reaches_git_files |= words[0].text != "git"
        return True

    def _concern(self, words: list[Word]) -> str:
        """Why a person must agree whatever the mode, if they must."""
        if catalogue.decides_for_a_person(words):
            return "it approves, grants or installs something, which is for a person to do"
        if self.confined and program(words[0]) != "git":  # No sandbox can take back a push.
            return ""
        if catalogue.irreversible(words):
            return "it cannot be undone"
        for tree in catalogue.deleted_trees(words):
            paths, whole = self._paths(tree), program(words[0]) == "rm"
            if not self._certain(tree) or not all(self._inside(path, strictly=whole) for path in paths):
                return "it deletes recursively, and not just inside the workspace"
        return ""

    def _operands(self, words: list[Word]) -> bool:
        """Report the named files that are secret or denied. Returns whether all may be read without a question."""
        name, arguments = program(words[0]), words[1:]
        for word in catalogue.written(words):
            for path in () if needs.is_temporary(word) else self._paths(word):
                self._check(Effect("write", path, indirect=True))
        if name in catalogue.TOUCH_NO_FILE:
            return True
        named = catalogue.operands(arguments)
        if name == "cd" and not named:
            return False
        # Paths also come as `--file=PATH`, `@PATH` and git's `REVISION:PATH`.
        tails = [
            word._replace(text=re.split("[=@:]", word.text)[-1])
            for word in arguments
            if re.search("[=@:]", word.text) and not _GIT_EXCLUSION.match(word.text)
        ]
        free = not self._lost
        blames = any(word.text == "blame" for word in arguments[:2])  # The file may be only in history.
        for word in (*named, *tails):
            paths = self._paths(word)
            free &= len(paths) < MOST_GLOB_MATCHES
            free &= not (word.glob and any(f"{os.sep}-" in path for path in paths))  # A name could become an option.
            # The shell knows forms that we do not, such as `~+` and a bracket that is partly quoted.
            if (word.glob and "[" in word.text) or (word in named and word.text.startswith("~")):
                free &= any(map(os.path.lexists, paths))
            for path in paths:
                free &= name in ("ls", "du", "find") or not _is_gits(path)
                if os.path.lexists(path) or (name == "git" and (word in tails or blames)):
                    free &= self._check(Effect("read", path, indirect=True))
        return free

    def _may_query(self, words: list[Word], folders: list[str], tamed: bool) -> bool:
        from .history import is_bare_repository, names_objects, names_programs, printed_files

        if any(map(is_bare_repository, folders)):
            return False
        line = Effect("command", _spelled(words), aliases=_aliases(words), harmless=True)
        refused = self._session.rights.judge(line).action == "refuse"
        if refused or (self.confined and not self._guards_history(folders)) or not all(map(self._inside, folders)):
            return True
        for folder in folders:
            if not tamed and names_programs(self._session, folder):
                return False
            if names_objects(self._session, words[1:], folder):
                return False
            if (paths := printed_files(self._session, words[1:], folder)) is None or len(paths) > MOST_GLOB_MATCHES:
                return False
            for path in paths:
                self._check(Effect("read", path, indirect=True))
        return True

    def _guards_history(self, folders: list[str]) -> bool:
        """In the sandbox. Asking git is running it, and commands may have written any other repository's settings."""
        rules = (rule for restriction in self._session.rights.restrictions for rule in restriction.deny)
        root = self._session.cwd
        is_own = set(folders) == {str(root)} and (root / ".git/config").is_file()
        return is_own and any(rule.kind == "read" and rule.pattern for rule in rules)

    def _redirect(self, redirect: Redirect) -> None:
        word = redirect.target
        if _NOT_FILES.fullmatch(word.text):
            return
        if address := re.match(r"/dev/(?:tcp|udp)/([^/]+)", word.text):
            self.found.append(Effect("host", address[1]))
            return
        position = len(self.found)
        if not self._certain(word):
            self.found.append(Effect("command", f"{'>' if redirect.writes else '<'} {word.text}"))
        for path in self._paths(word):
            self.reaches_git_files |= _is_gits(path)
            effect = Effect("write" if redirect.writes else "read", path, indirect=True)
            if (not self._check(effect) or redirect.writes) and not self._sandbox_stops(effect):
                self.found.append(self._shortened(effect))
        if needs.is_temporary(word) or (word.text.startswith("$") and not self._certain(word)):  # Often from mktemp.
            self.temporary += [effect._replace(confined=self.confined) for effect in self.found[position:]]

    def _check(self, effect: Effect) -> bool:
        """Add the effect if it is denied or sensitive; a grant of the command covers the rest. True if it may run."""
        verdict = self._session.rights.judge(effect)
        refused = verdict.action == "refuse" or self._is_denied_to_tools(effect)
        if refused or (verdict.sensitive and not self._sandbox_stops(effect)):
            self.found.append(self._shortened(effect))
        return verdict.action == "run" and not refused

    def _is_denied_to_tools(self, effect: Effect) -> bool:
        """By a rule with no pattern, such as `read`, which binds only what a tool does."""
        rights = self._session.rights
        rules = (rule for restriction in rights.restrictions for rule in restriction.deny)
        whole = (rule for rule in rules if rule.pattern is None and rule.kind == effect.kind)
        return any(rights.matches(str(rule), effect, tool="bash") for rule in whole)

    def _sandbox_stops(self, effect: Effect) -> bool:
        """A sensitive path that the sandbox protects needs no question."""
        if effect.kind == "write" and _HISTORY.search(effect.target):
            return False
        protected = self.confined and (effect.kind == "write" or self._inside(effect.target))
        return protected and self._session.rights.judge(effect).sensitive

    def _shortened(self, effect: Effect) -> Effect:
        short = effect.target.removeprefix(f"{self._session.cwd}{os.sep}")
        return effect if short.startswith("~") else effect._replace(target=short)

    def _enter(self, arguments: list[Word]) -> None:
        target = next(iter(catalogue.operands(arguments)), Word("~"))
        self._likely = os.path.normpath(os.path.join(self._likely, _expanded(target).replace("\0", "")))
        folders = list(dict.fromkeys([*self._folders, *map(os.path.normpath, self._paths(target))]))
        back = any(word.text == "-" for word in arguments)
        self._lost |= back or not self._certain(target) or len(folders) > MOST_FOLDERS
        self._folders = folders[-MOST_FOLDERS:]

    def _certain(self, word: Word) -> bool:
        text = _expanded(word)
        unknown = word.dynamic and (text == word.text or re.search(r"[$`{]", text))
        return not unknown and (os.path.isabs(text) or not self._lost)

    def _paths(self, word: Word) -> list[str]:
        text, paths = _expanded(word), []
        for folder in self._folders if "\0" not in text else ():
            pattern = re.sub(r"\[[^\]]*\[:\w+:\][^\]]*\]", "?", text).replace("[^", "[!") if word.glob else ""
            matches = list(islice(glob.iglob(pattern, root_dir=folder), MOST_GLOB_MATCHES)) if pattern else []
            paths += [os.path.join(folder, each) for each in matches or [text]]
        return list(dict.fromkeys(paths))

    def _inside(self, path: str, *, strictly: bool = False) -> bool:
        real, roots = Path(os.path.realpath(path)), self._session.rights.workspace
        return any(real.is_relative_to(root) and not (strictly and real == Path(root)) for root in roots)


def _is_gits(path: str) -> bool:
    """Whether it is, or may lead to, git's objects or settings."""
    return any(_GIT_FILES.search(form) for form in (os.path.normpath(path), os.path.realpath(path)))


def _spelled(words: list[Word]) -> str:
    return " ".join(word.source or word.text for word in words)


def _expanded(word: Word) -> str:
    text = re.sub(r"^\$(HOME\b|\{HOME\})", "~", word.text) if word.dynamic else word.text
    return os.path.expanduser(text) if "\0" not in text else text


def _aliases(words: list[Word]) -> tuple[str, ...]:
    """Plainer spellings, for deny rules: no quotes, no folder before the program, no options before git's verb."""
    name, arguments = program(words[0]), words[1:]
    forms = [arguments, git_arguments(arguments)] if name == "git" else [arguments]
    spellings = [" ".join([name, *(word.text for word in form)]) for form in forms]
    return tuple(dict.fromkeys([*spellings, _PROJECT_RUNNER.sub("", spellings[0])]))
