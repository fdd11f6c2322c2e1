"""A skill's instructions and documents, as the model gets them."""

from __future__ import annotations

import os
import re
from itertools import islice

from agent_core import Session, ToolError, data_dir, suggestion

from . import DOCS_ENTRY
from .catalog import Skill, read_text

DOC_SUFFIXES = (".md", ".mdx", ".txt", ".rst")
MAX_LISTED = 40
MAX_RESULT_CHARS = 95_000  # the loop shortens a result of more than 100,000
_NO_ARGUMENTS = "[no arguments were given; go by the request]"
_COMMAND = re.compile(r"(?<!\S)!`[^`\n]+`|^```!", re.MULTILINE)
_WORD = re.compile(r""""([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")


def instructions(session: Session, skill: Skill, arguments: str = "") -> str:
    """The body is prose and scripts, not a template: only its arguments and the names of folders are replaced."""
    body = _with_folders(session, skill)
    if unmet := [key for key in ("hooks", "disallowed-tools") if skill.document.get(key)]:
        session.warn(f"The {' and '.join(unmet)} of the skill {skill.name} do not hold. Put them in a settings file.")
    if skill.may_read(skill.folder):
        session.rights.allow_reading(skill.folder)  # it may be a link that leads out of its root
    has_commands = _COMMAND.search(body)
    body, used = _with_arguments(skill, body, arguments)
    others = [name for name in islice(skill.files(), MAX_LISTED + 2) if name != os.path.basename(skill.file)]
    parts = [f'<skill name="{skill.name}" folder="{skill.folder}">\n{body}\n</skill>']
    if has_commands:
        parts.append("Each !`command` or ```! block in it stands for that command's output. Run those first.")
    if others:
        names = ", ".join(others[:MAX_LISTED]) + " and more" * (len(others) > MAX_LISTED)
        parts.append(f"Its files: {names}. Get documents with skill_load's docs. {_how_to_run(session)}")
    if arguments and not used:
        parts.append(arguments)
    return "\n\n".join(parts)


def _with_arguments(skill: Skill, body: str, line: str) -> tuple[str, int]:
    """`$0` is an argument only where the skill shows that it takes them singly: its scripts use that spelling too."""
    names = skill.document.items("arguments")
    singles = [r"ARGUMENTS\[(?P<index>\d{1,3})\]"]
    if names or "$ARGUMENTS[" in body or (skill.document.get("argument-hint") and re.search(r"\s\$0\s", body)):
        singles.append(r"(?P<digit>\d)(?![.,]?\d)")
    if names:
        singles.append(rf"(?P<name>{'|'.join(map(re.escape, names))})\b")
    words = [double or single or bare for double, single, bare in _WORD.findall(line)]

    def value(match: re.Match[str]) -> str:
        if not (kind := match.lastgroup):
            return line or _NO_ARGUMENTS
        place = names.index(match[kind]) if kind == "name" else int(match[kind])
        return words[place] if place < len(words) else "[not given]"

    return re.subn(rf"\$(?:{'|'.join(singles)}|ARGUMENTS\b|\{{ARGUMENTS\}})", value, body)


def _with_folders(session: Session, skill: Skill) -> str:
    body = skill.document.body
    if "${CLAUDE_" not in body:
        return body
    values = {"SKILL_DIR": skill.folder, "PROJECT_DIR": session.project, "SESSION_ID": session.id}
    plugins = (folder for folder in (skill.folder, *skill.folder.parents) if (folder / ".claude-plugin").is_dir())
    values["PLUGIN_ROOT"] = next(plugins, skill.folder.parent.parent)
    values["PLUGIN_DATA"] = data_dir() / "plugin-data" / skill.source
    return re.sub(r"\$\{CLAUDE_(\w+)\}", lambda match: str(values.get(match[1], match[0])), body)


def _how_to_run(session: Session) -> str:
    apart = "skill_run(skill, command) runs a script in a copy of that folder, which has none of the project's files."
    if "bash" in session.toolbox.offered:
        return f"To use a script on the project, run it with bash by its full path. {apart}"
    return f"{apart} Name those that it needs in inputs."


def documents(skill: Skill) -> list[str]:
    main = os.path.basename(skill.file)
    names = (name for name in skill.files() if name.lower().endswith(DOC_SUFFIXES) and name != main)
    return [name for name in names if skill.may_read(skill.folder / name)]


def selected(session: Session, skill: Skill) -> list[str]:
    choices = [
        entry.data["docs"] for entry in session.entries(DOCS_ENTRY) if entry.data["skill"] == skill.qualified_name
    ]
    return choices[-1] if choices else []


async def select(session: Session, skill: Skill, names: list[str]) -> None:
    if names != selected(session, skill):
        await session.append(DOCS_ENTRY, {"skill": skill.qualified_name, "docs": names})


def checked(skill: Skill, names: list[str]) -> list[str]:
    """The names in their usual spelling. Each must be a file of the skill that the policy lets be read."""
    files = set(skill.files()) if names else set()
    names = list(dict.fromkeys(name.replace("\\", "/").removeprefix("./") for name in names))
    for name in names:
        if name not in files:
            raise ToolError(f"{skill.name} has no file {name}.{suggestion(name, files)} See skill_list_docs.")
        if not skill.may_read(skill.folder / name):
            raise ToolError(f"{name} may not be read: a rule denies it, or it is a secret or outside the skill.")
    return names


def with_documents(text: str, skill: Skill, names: list[str]) -> str:
    parts, room = [text], MAX_RESULT_CHARS - len(text)
    for name in names:
        try:
            content = read_text(skill.folder / name).strip()
        except ToolError as error:
            content = f"[{error}]"
        if len(content) > room:
            content = f"[Left out for its length. Read {skill.folder / name} instead.]"
        room -= len(content) + len(name) + 30
        parts.append(f'<doc name="{name}">\n{content}\n</doc>')
    return "\n\n".join(parts)
