"""Whether an unconfined search could print from a secret or denied file."""

from __future__ import annotations

import os
import re
from pathlib import Path

from agent_core import Effect, Session

from .catalogue import has_option, operands
from .syntax import Word
from .wrappers import UNKNOWN

MOST_ENTRIES = 200_000
_TAKE_A_VALUE = "-e -A -B -C -m -g -t -T -M -E -r -j --regexp"


def finds_nothing_private(session: Session, words: list[Word], folders: list[str]) -> bool:
    name, arguments, rights = words[0].text, words[1:], session.rights
    denials = (rule for restriction in rights.restrictions for rule in restriction.deny)
    has_rules = any(rule.kind == "read" and rule.pattern for rule in denials)
    skips_dotted = name == "rg" and not has_option(arguments, "-u -g -t --hidden --unrestricted --glob --iglob --type")
    skips_dotted &= not any("." in word.text for word in arguments if word.text.startswith("-"))
    follows_links = name == "diff" or words[-1] is UNKNOWN
    pending, seen = _roots(words, folders), 0
    while pending:
        try:
            entries = list(os.scandir(pending.pop()))
        except OSError:
            continue
        if (seen := seen + len(entries)) > MOST_ENTRIES:
            return False
        for entry in entries:
            if words[-1] is UNKNOWN and re.search(r"^-|[\s'\"\\]", entry.name):  # xargs would misread it.
                return False
            if entry.name == ".git" and name != "git" and not skips_dotted and _holds_a_token(session, entry.path):
                return False
            if entry.name == ".git" or (skips_dotted and entry.name.startswith(".")):
                continue
            doubtful = has_rules or rights.is_secret(entry.path) or (follows_links and entry.is_symlink())
            if doubtful and name not in ("wc", "ls") and rights.judge(Effect("read", entry.path)).action != "run":
                return False
            if entry.is_dir(follow_symlinks=False):
                pending.append(entry.path)
    return True


def _holds_a_token(session: Session, git: str) -> bool:
    try:
        settings = Path(git, "config").read_text(encoding="utf-8", errors="replace")
    except OSError:
        return False
    return session.mask(settings) != settings


def _roots(words: list[Word], folders: list[str]) -> list[str]:
    """The folders that it searches. Where the operands leave any doubt, that is its whole working folder."""
    name, arguments = words[0].text, words[1:]
    named = operands(arguments) if name == "diff" else operands(arguments)[1:]
    paths = [os.path.join(folder, word.text) for folder in folders for word in named]
    options = [word.text for word in arguments if word.text.startswith("-")]
    valued = has_option(arguments, _TAKE_A_VALUE if name == "rg" else "-e -A -B -C -m -D")
    valued |= any(option.startswith("--") and "=" not in option for option in options)
    certain = paths and not valued and name != "git" and words[-1] is not UNKNOWN and all(map(os.path.exists, paths))
    everything = [os.path.join(folder, word.text) for folder in folders for word in operands(arguments)]
    return paths if certain else [*folders, *filter(os.path.isdir, everything)]
