"""Complaints about a skill. Loading is lenient; these are what would confuse a model or another agent."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from agent_core import ToolError
from agent_core.kit.frontmatter import parse

from .catalog import FILE_NAME, read_text

MAX_NAME_CHARS = 64
MAX_DESCRIPTION_CHARS = 1024
MAX_BODY_LINES = 500

_NAME = re.compile(r"[^\W_]+(-[^\W_]+)*")
_CODE = re.compile(r"(`+).*?\1", re.DOTALL)
_LOCAL_LINK = re.compile(r"\]\((?![a-z]+:|[#/])([^)\s#]+)")


class Problem(NamedTuple):
    """Something that is wrong with a skill.

    Attributes:
        level: "error" or "warning".
        message: What is wrong, for the skill's author.
    """

    level: Literal["error", "warning"]
    message: str

    def __str__(self) -> str:
        return f"{self.level}: {self.message}"


def check_text(text: str, folder_name: str = "") -> list[Problem]:
    document = parse(text)
    name, description = document.text("name"), document.text("description")
    well_formed = _NAME.fullmatch(name) and name == name.lower() and len(name) <= MAX_NAME_CHARS
    errors = {
        "The front matter has no name.": not name,
        "The front matter has no description. Say what the skill does and when to use it.": not description,
        f"The name must be up to {MAX_NAME_CHARS} lower-case letters, digits and hyphens.": name and not well_formed,
        f"The description is over {MAX_DESCRIPTION_CHARS} characters.": len(description) > MAX_DESCRIPTION_CHARS,
        "There are no instructions after the front matter.": not document.body,
    }
    warnings = {
        f"The name {name} differs from the folder's, {folder_name}.": name and folder_name not in ("", name),
        f"The body is over {MAX_BODY_LINES} lines. Move detail to other files.": (
            document.body.count("\n") >= MAX_BODY_LINES
        ),
    }
    return [
        *(Problem("error", message) for message in document.problems),
        *(Problem("error", message) for message, found in errors.items() if found),
        *(Problem("warning", message) for message, found in warnings.items() if found),
    ]


def check_folder(folder: Path) -> list[Problem]:
    if not (file := next(folder.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]"), None)):
        return [Problem("error", f"There is no {FILE_NAME}.")]
    try:
        text = read_text(file)
    except ToolError as error:
        return [Problem("error", str(error))]
    problems = check_text(text, folder.name)
    if file.name != FILE_NAME:
        problems.append(Problem("warning", f"Rename {file.name} to {FILE_NAME}, which other agents need."))
    for link in dict.fromkeys(_LOCAL_LINK.findall(_CODE.sub("", text))):
        if len(link) < 200 and not (folder / unquote(link)).exists():
            problems.append(Problem("warning", f"It links to {link}, which does not exist."))
    return problems
