"""What "always" offers for a command. A wildcard is offered only where no argument makes it another kind of act."""

from __future__ import annotations

import re

from .catalogue import READ_THEIR_OPERANDS, TOUCH_NO_FILE
from .syntax import Word
from .wrappers import program

_CHECKERS = (
    "pytest unittest tox nox mypy pyright ruff black isort flake8 pylint tsc eslint prettier jest vitest mocha rspec "
    "rubocop phpunit ctest shellcheck golangci-lint gofmt rustfmt mkdir touch"
)
_WIDE_VERBS = {
    "git": "add commit status diff log show blame fetch",
    "cargo": "build check test bench clippy fmt doc",
    "go": "build test vet fmt",
    "dotnet": "build test",
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), "test build lint"),
}
_RUN_A_PROGRAM = re.compile(r"((uv|poetry|pipenv|pdm) run|(npm|pnpm|bundle) exec|npx|uvx|python[\d.]* -m) ")
_RUN_A_SCRIPT = re.compile(r"((npm|pnpm|yarn|bun) run) ")
_WITH_VERBS = "agent aws az brew docker gcloud gh git helm kubectl npm pip podman systemctl terraform uv"
_LOOKING_VERB = re.compile(r"ls|list|ps|status|show|view|logs|(describe|list)(-[a-z-]+)?")
_CHANGING_VERB = re.compile(r"rm|rb|mv|cp|run|exec|delete|remove|clean|branch|tag|push|checkout|reset|restore|config")
_PLAIN = re.compile(r"[\w./][\w./:@+-]*")


def lasting_pattern(words: list[Word]) -> str:
    """The command's first words and a wildcard, or nothing: then only that very command is granted."""
    texts = [word.source or word.text for word in words]
    length = _prefix_length([program(words[0]), *texts[1:]])
    return f"{' '.join(texts[:length])} *" if length and _PLAIN.fullmatch(texts[length - 1]) else ""


def _prefix_length(texts: list[str]) -> int:
    name, line = texts[0], " ".join(texts)
    if runner := _RUN_A_PROGRAM.match(line):
        skipped = len(runner[0].split())
        inner = _prefix_length(texts[skipped:]) if texts[skipped:] else 0
        return inner and skipped + inner
    if _RUN_A_SCRIPT.match(line):
        return 3
    if name in _CHECKERS.split() or name in TOUCH_NO_FILE or READ_THEIR_OPERANDS.get(name) == "":
        return 1
    if texts[1:] and texts[1] in _WIDE_VERBS.get(name, "").split():
        return 2
    for length, text in enumerate(texts[1:4] if name in _WITH_VERBS.split() else (), 2):
        if _LOOKING_VERB.fullmatch(text):
            return length
        if not text.isalnum() or _CHANGING_VERB.fullmatch(text):  # What follows could be a name, and no verb.
            break
    return 0
