"""Finding and reading template files."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent_core import Effect, Session, config_dir
from agent_core.kit import frontmatter
from agent_core.kit.files import read_text

from . import PROMPTS
from .expansion import expand

LARGEST_TEMPLATE = 1_000_000
_SUFFIX = re.compile(r"(\.md|(\.md)?\.j2)$", re.IGNORECASE)


class Template(NamedTuple):
    name: str
    description: str
    hint: str
    body: str
    path: Path

    async def fill(self, line: str) -> str:
        if self.path.suffix.lower() != ".j2":
            return expand(self.body, line)
        from .jinja import render

        return await render(self.path.name, self.body, line)


def find_templates(session: Session) -> dict[str, Template]:
    """By name. The first of a name wins, and the others are reported."""
    found: dict[str, Template] = {}
    for path in _files(session):
        try:
            template = _read(path)
        except (OSError, ValueError) as error:
            why = "it is not UTF-8 text; save it as UTF-8" if isinstance(error, UnicodeError) else error
            session.warn(f"The template {path} is skipped: {why}.")
            continue
        if not os.path.samefile((winner := found.setdefault(template.name.lower(), template)).path, path):
            session.warn(f"The template {path} is hidden by {winner.path}.")
    return found


def _files(session: Session) -> Iterator[Path]:
    for given in reversed(session.settings[PROMPTS]):
        if (path := session.resolve(given)).exists():
            yield from _inside(path) if path.is_dir() else [path]
        else:  # an error here would take every slash command with it
            session.warn(f"The prompt template {path} does not exist. Check the setting `prompts`.")
    for path in _inside(session.project / ".agent/prompts"):
        # The project may be untrusted, and a link in it could lead to a secret.
        if session.rights.judge(Effect("read", str(path)), readable=[str(session.project)]).action == "run":
            yield path
        else:
            session.warn(f"The template {path} is skipped: the permission rules do not let it be read.")
    for folder in ("prompts", "commands"):
        yield from _inside(config_dir() / folder)


def _inside(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if _SUFFIX.search(path.name) and path.is_file())


def _read(path: Path) -> Template:
    if path.stat().st_size > LARGEST_TEMPLATE:
        raise ValueError(f"it is over {LARGEST_TEMPLATE // 10**6} MB")
    document = frontmatter.parse(read_text(path))
    if not document.body:
        raise ValueError("it has no text")
    name = re.sub(r"[^\w:.-]+", "-", document.text("name") or _SUFFIX.sub("", path.name)).strip("-.:")
    if not name:
        raise ValueError("its name has no letter or digit")
    return Template(name, document.summary(), document.text("argument-hint"), document.body.strip(), path)
