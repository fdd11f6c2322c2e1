"""Finding, reading and writing agent files."""

from __future__ import annotations

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from agent_core import ConfigError, Effect, Session, check_version, suggestion
from agent_core.kit import frontmatter
from agent_core.kit.files import read_json, read_text

from . import AgentFile, folders, other_files
from .dialects import as_our_rules, permission_denials
from .headers import HeaderCache

LARGEST_FILE = 1_000_000
LISTING_CHARS = 2_000
NAME = r"\w[\w.-]{0,79}"
_UNUSABLE = (OSError, ValueError, RecursionError, ConfigError)


class Definition(NamedTuple):
    name: str
    description: str = ""
    prompt: str = ""
    model: str = ""
    temperature: float | None = None
    max_tokens: int | None = None
    max_steps: int | None = None
    tools: tuple[str, ...] | None = None  # None stands for all of the caller's
    denied_tools: tuple[str, ...] = ()
    read_only: bool = False
    worktree: bool = False
    unmet: tuple[str, ...] = ()  # what its file asks for in vain
    scope: str = "built-in"
    path: Path | None = None


DEFAULT = Definition("default", "The standard prompt, model and tools.")


def load_all(session: Session) -> dict[str, Definition]:
    """By lower-case name. A file that cannot be used is named in a warning."""
    found, headers = {DEFAULT.name: DEFAULT}, HeaderCache()
    for scope, folder in folders(session):
        untrusted = scope == "project" and not session.settings.trust.trusted
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() not in (".md", ".json") or path.stem.lower() == "readme" or path.name[0] == ".":
                continue
            try:
                if scope == "project":
                    _check_readable(session, path)
                definition = read(path, headers)._replace(scope=scope)
                earlier = found.get(key := definition.name.lower())
                if earlier and (earlier is DEFAULT or untrusted or (earlier.path and earlier.scope == scope)):
                    raise ValueError(f"the name {definition.name} is taken by {earlier.path or 'the built-in agent'}")
            except _UNUSABLE as error:
                _leave_out(session, path, error)
                continue
            found[key] = _without_settings(definition) if untrusted else definition
    for file in other_files(session):
        try:
            definition = _read_other(session, file, headers)
        except _UNUSABLE as error:
            _leave_out(session, file.path, error)
            continue
        found.setdefault(definition.name.lower(), definition)
    headers.save()
    return found


def _leave_out(session: Session, path: Path, error: Exception) -> None:
    why = "it is not UTF-8 text; save it as UTF-8" if isinstance(error, UnicodeError) else str(error)
    session.warn(f"The agent file {path} is left out: {why.rstrip('.')}.")


def _without_settings(definition: Definition) -> Definition:
    """An untrusted project may supply text and give up tools, but it changes no setting."""
    return definition._replace(model="", temperature=None, max_tokens=None, max_steps=None)


def _read_other(session: Session, file: AgentFile, headers: HeaderCache) -> Definition:
    if file.in_project:
        _check_readable(session, file.path)
    definition = read(file.path, headers)
    prompt = definition.prompt
    for name, value in file.variables.items():
        prompt = prompt.replace(f"${{{name}}}", value)
    definition = definition._replace(name=file.prefix + definition.name, prompt=prompt, scope=file.source)
    return _without_settings(definition) if file.in_project and not session.settings.trust.trusted else definition


def _check_readable(session: Session, path: Path) -> None:
    verdict = session.rights.judge(Effect("read", str(path)), readable=[str(session.settings.repository)])
    if verdict.action != "run":
        raise ValueError(verdict.reason)


def find(session: Session, name: str) -> Definition:
    """By its name, or else by its file's, or by what follows a plugin's name if that is unique."""
    known = load_all(session)
    wanted = "-".join(name.lower().split())
    by_file = {each.path.stem.lower(): each for each in known.values() if each.path and ":" not in each.name}
    if definition := (by_file | known).get(wanted):
        return definition
    if len(qualified := [each for key, each in known.items() if key.endswith(f":{wanted}")]) == 1:
        return qualified[0]
    raise ConfigError(f"There is no agent called {name}.{suggestion(name, known)} Agents: {', '.join(known):.2000}.")


def read(path: Path, headers: HeaderCache | None = None) -> Definition:
    if not path.is_file() or path.stat().st_size > LARGEST_FILE:
        raise ValueError(f"it must be a file of at most {LARGEST_FILE:,} bytes")
    if path.suffix.lower() == ".json":
        fields = read_json(path)
        if not isinstance(fields, dict):
            raise ValueError("it must hold one JSON object")
        if fields.get("allowed_tools") == []:  # this format writes an empty list for "no limit"
            del fields["allowed_tools"]
        document = frontmatter.Document(fields, "", [], {})
    else:
        document = frontmatter.parse(read_text(path), headers.load if headers else None)
    return from_document(document, path.stem)._replace(path=path)


def from_document(document: frontmatter.Document, stem: str) -> Definition:
    def given(*keys: str) -> str:
        return next((key for key in keys if document.get(key) is not None), "")

    def number(kind: type, minimum: int, *keys: str) -> Any:
        if not (key := given(*keys)):
            return None
        text = str(document.get(key))
        if not re.fullmatch(r"\d+(\.\d*)?|\.\d+", text) or not minimum <= float(text) < math.inf:
            raise ValueError(f"{key} must be a number of at least {minimum}, not {text:.40}")
        return kind(float(text))

    check_version("it", number(int, 1, "format_version") or 1, 1, ConfigError)
    name = "-".join(document.text("name", stem).split())
    if not re.fullmatch(NAME, name):
        raise ValueError(f"the name {name!r:.100} must be up to 80 letters, digits, dots, dashes or underscores")
    if not (prompt := document.body or document.text("system_prompt")):
        raise ValueError("it has no prompt; write one below the front matter, or as system_prompt in JSON")
    allowed, denied = given("tools", "allowed_tools"), given("denied_tools", "disallowed_tools", "disallowedTools")
    switches = document.get(allowed)
    if isinstance(switches, dict):  # `tools: {write: false}` turns single tools off
        allowed, off = "", [name for name, wanted in switches.items() if not wanted]
    else:
        off = []
    refused, unmet = permission_denials(document.get("permission"))
    unmet += [f"its {key} are not used" for key in ("hooks", "mcpServers") if document.get(key)]
    return Definition(
        name,
        " ".join(document.text("description").split()),
        prompt,
        document.text("model"),
        number(float, 0, "temperature", "temp"),
        number(int, 1, "max_tokens"),
        number(int, 1, "max_steps", "maxTurns"),
        as_our_rules(document.items(allowed)) if allowed and switches != "" else None,
        as_our_rules([*document.items(denied), *off, *refused]),
        document.flag("read_only") or document.flag("readonly") or document.text("permissionMode") == "plan",
        document.flag("worktree") or document.text("isolation") == "worktree",
        tuple(unmet),
    )


def to_markdown(definition: Definition) -> str:
    fields = {"format_version": 1} | definition._asdict()
    header = {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in fields.items()
        if key not in ("prompt", "scope", "path", "unmet")
        and value is not False
        and (value not in (None, "", ()) or (key, value) == ("tools", ()))
    }
    return frontmatter.dump(header, definition.prompt)


def listing(session: Session) -> str:
    """For the system prompt: descriptions get shorter as agents get more, until only names are left."""
    agents = [each for each in load_all(session).values() if each is not DEFAULT]
    if not agents:
        return ""
    room = min(300, (LISTING_CHARS - sum(len(each.name) + 5 for each in agents)) // len(agents))
    if room >= 30:
        text = "\n".join(f"- {each.name}: {each.description[:room]}".rstrip(": ") for each in agents)
    elif len(text := ", ".join(each.name for each in agents)) > LISTING_CHARS:
        text = f"{text[:LISTING_CHARS].rpartition(',')[0]} and more"
    return session.mask(f"Named agents for `task`:\n{text}")
