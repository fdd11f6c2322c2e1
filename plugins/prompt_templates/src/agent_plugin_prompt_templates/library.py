"""Finding and reading template files."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from agent_core import Effect, Session, config_dir
from agent_core.kit import frontmatter
from agent_core.kit.files import read_text

from . import PROMPTS, TERMS, TemplateFile
from .expansion import Arguments

LARGEST_TEMPLATE = 1_000_000
DEEPEST_FOLDER = 3
_SUFFIX = re.compile(r"(\.md|(\.md)?\.j2)$", re.IGNORECASE)


class Template(NamedTuple):
    name: str
    description: str
    hint: str
    body: str
    file: TemplateFile
    document: frontmatter.Document

    async def fill(self, session: Session, line: str) -> str:
        from .context import Terms, compose, under

        file, document = self.file, self.document
        if file.path.suffix.lower() == ".j2":
            from .jinja import render

            return await render(file.path.name, self.body, line)
        arguments = Arguments(line)
        if file.dialect == "claude":
            arguments.read_as_claude(self.body, document.items("arguments"))
        elif file.dialect == "codex":
            arguments.read_as_codex()
        if document.get("hooks"):
            session.warn(f"The hooks in {file.path} never run. Put them in a settings file.")
        body = _filled(self.body, file)
        granted = [_filled(rule, file) for rule in _grants(document)] if file.may_grant else []
        with under(session, terms := Terms(granted, document.items("disallowed-tools"))):
            prompt = await compose(session, body, arguments, line)
        session.state[TERMS] = terms if any(terms) else None
        return prompt


def _grants(document: frontmatter.Document) -> Iterator[str]:
    """A rule names a plugin's script bare, where the command quotes it."""
    for rule in document.items("allowed-tools"):
        yield rule
        if (quoted := re.sub(r"(?<=[( ])\$\{\w+\}/[\w./-]+(?=[ :)])", r'"\g<0>"', rule)) != rule:
            yield quoted


def _filled(text: str, file: TemplateFile) -> str:
    return re.sub(r"\$\{(\w+)\}", lambda match: file.variables.get(match[1], match[0]), text)


def find_templates(session: Session) -> dict[str, Template]:
    """By name. The first of a name wins, and the others are reported."""
    found: dict[str, Template] = {}
    for file in (*_files(session), *session.agent.plugins.collect_now("register_templates", session=session)):
        try:
            template = _read(session, file)
        except (OSError, ValueError) as error:
            why = "it is not UTF-8 text; save it as UTF-8" if isinstance(error, UnicodeError) else error
            session.warn(f"The template {file.path} is skipped: {why}.")
            continue
        winner = found.setdefault(template.name.lower(), template)
        if winner is not template and not os.path.samefile(winner.file.path, file.path):
            session.warn(f"The template {file.path} is hidden by {winner.file.path}.")
    claims = Counter([*found, *(alias.lower() for each in found.values() for alias in each.file.aliases)])
    for name, each in found.items():
        aliases = tuple(alias for alias in map(str.lower, each.file.aliases) if claims[alias] == 1)
        found[name] = each._replace(file=each.file._replace(aliases=aliases))
    return found


def _files(session: Session) -> Iterator[TemplateFile]:
    for given in reversed(session.settings[PROMPTS]):
        if (path := session.resolve(given)).exists():
            yield from _inside(path) if path.is_dir() else [TemplateFile(path, "")]
        else:  # an error here would take every slash command with it
            session.warn(f"The prompt template {path} does not exist. Check the setting `prompts`.")
    yield from (file._replace(in_project=True) for file in _inside(session.project / ".agent/prompts"))
    for folder in ("prompts", "commands"):
        yield from _inside(config_dir() / folder)


def _inside(folder: Path, prefix: str = "") -> Iterator[TemplateFile]:
    """A name that is empty or ends in a colon is completed from the file."""
    for path in sorted(folder.glob("[!.]*")):
        if _SUFFIX.search(path.name) and path.is_file():
            yield TemplateFile(path, prefix)
        elif prefix.count(":") < DEEPEST_FOLDER and path.name != "node_modules" and path.is_dir():
            yield from _inside(path, f"{prefix}{path.name}:")


def _read(session: Session, file: TemplateFile) -> Template:
    path = file.path
    if file.in_project:  # it may be untrusted, and a link in it could lead to a secret
        readable = [str(session.settings.repository), str(session.project)]
        if session.rights.judge(Effect("read", str(path)), readable=readable).action != "run":
            raise ValueError("the permission rules do not let it be read")
    if path.stat().st_size > LARGEST_TEMPLATE:
        raise ValueError(f"it is over {LARGEST_TEMPLATE // 10**6} MB")
    document = frontmatter.parse(text := read_text(path))
    if "allowed-tools" not in text.lower():  # trust and consent look for this spelling, and YAML has others
        file = file._replace(may_grant=False)
    if not document.body:
        raise ValueError("it has no text")
    name = file.name
    if not name or name.endswith(":"):
        name += document.text("name") or _SUFFIX.sub("", path.name)
    if not (name := re.sub(r"[^\w:.-]+", "-", name).strip("-.:")):
        raise ValueError("its name has no letter or digit")
    return Template(name, document.summary(), document.text("argument-hint"), document.body.strip(), file, document)
