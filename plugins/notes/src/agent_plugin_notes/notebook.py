"""The notes of one project: Markdown files, with or without front matter."""

from __future__ import annotations

import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from agent_core import MASK, ConfigError, Effect, PromptSection, Session, ToolError, first_word, suggestion
from agent_core.kit import frontmatter
from agent_core.kit.files import atomic_write, read_text

FORMAT_VERSION = 1
LONGEST_NOTE = 100_000  # characters
PROMPT_BUDGET = 24_000  # characters, for all notes together
_NAME = re.compile(r"\w[\w .-]{0,79}")


class Note(NamedTuple):
    name: str
    text: str
    meta: dict[str, Any]
    modified: float


class Notebook:
    def __init__(self, session: Session, folder: Path) -> None:
        self._session, self._folder = session, folder

    def effect(self, name: str) -> Effect:
        """Bookkeeping, unless a link leads elsewhere or a rule forbids the write."""
        path = self._path(name)
        write = Effect("write", str(path))
        ordinary = self._session.resolve(path) == path and self._session.rights.judge(write).action != "refuse"
        return Effect("state", name, file=str(path)) if ordinary else write

    def notes(self) -> list[Note]:
        found = []
        for path in self._files():
            try:
                found.append(self._read(path))
            except ToolError as error:
                self._session.warn(str(error))
        return found

    def create(self, name: str, content: str) -> str:
        if (path := self._path(name)).exists():
            raise ToolError(f"The note {path.stem} exists. Use update_note, or another name.")
        self._write(path, content, {"note_version": FORMAT_VERSION, "created": _stamp(time.time())})
        return f"Created the note {path.stem}."

    def update(self, name: str, content: str) -> str:
        path = self._existing(name)
        self._write(path, content, self._read(path).meta)
        return f"Updated the note {path.stem}."

    def delete(self, name: str) -> str:
        (path := self._existing(name)).unlink()
        return f"Deleted the note {path.stem}."

    def sections(self) -> list[PromptSection]:
        """One section each, so that a change costs only that note. The newest have first claim on the budget."""
        sections, left_out, room = [], [], PROMPT_BUDGET
        for note in sorted(self.notes(), key=lambda note: -note.modified):
            if len(note.text) > room:
                left_out.append(note.name)
            elif note.text:
                room -= len(note.text)
                text = f"Project note {note.name}:\n{self._session.mask(note.text)}"
                sections.append(PromptSection(f"note {note.name}", text, 70))
        more = f"More notes, to read from {self._folder}: {', '.join(sorted(left_out)):.2000}"
        return [*sorted(sections), *([PromptSection("more notes", more, 71)] if left_out else [])]

    def show(self, args: str) -> None:
        ui, (action, name) = self._session.ui, first_word(args)
        if action == "view" and name:
            note = self._read(self._existing(name))
            created = f"created {note.meta['created']}, " if "created" in note.meta else ""
            ui.print(f"{note.name} ({created}updated {_stamp(note.modified)})", "dim")
            ui.print(note.text, "markdown")
        elif action not in ("", "list"):
            raise ConfigError("Usage: /notes list | view NAME")
        elif notes := self.notes():
            rows = [(note.name, _stamp(note.modified), note.text.partition("\n")[0][:60]) for note in notes]
            ui.table(("NOTE", "UPDATED", "BEGINS"), rows)
        else:
            ui.print("No notes. Ask the agent to remember something, or put Markdown files in .agent/notes.")

    def _files(self) -> list[Path]:
        return sorted(path for path in self._folder.glob("[!.]*") if path.suffix.lower() == ".md" and path.is_file())

    def _path(self, name: str) -> Path:
        stem = re.sub(r"\.md$", "", name.strip(), flags=re.IGNORECASE)
        if found := next((path for path in self._files() if path.stem.casefold() == stem.casefold()), None):
            return found
        if not _NAME.fullmatch(stem):
            raise ToolError(f"{name!r} cannot name a note. Use up to 80 letters, digits, spaces, dots and dashes.")
        return self._folder / f"{stem}.md"

    def _existing(self, name: str) -> Path:
        if not (path := self._path(name)).exists():
            raise ToolError(f"There is no note {name!r}.{suggestion(name, (each.stem for each in self._files()))}")
        return path

    def _read(self, path: Path) -> Note:
        session = self._session
        # The project may be untrusted, and a link in it could lead to a secret.
        if session.rights.judge(Effect("read", str(path)), readable=[str(session.project)]).action != "run":
            raise ToolError(f"The note {path} is skipped: the permission rules do not let it be read.")
        try:
            if (info := path.stat()).st_size > 4 * LONGEST_NOTE:
                raise ToolError(f"The note {path} is skipped: it is longer than {LONGEST_NOTE:,} characters.")
            document = frontmatter.parse(read_text(path))
        except (OSError, UnicodeError) as error:
            raise ToolError(f"The note {path} is skipped: it cannot be read as UTF-8 text ({error}).") from None
        return Note(path.stem, document.body, document.meta, info.st_mtime)

    @staticmethod
    def _write(path: Path, content: str, meta: dict[str, Any]) -> None:
        if not content.strip() or len(content) > LONGEST_NOTE:
            raise ToolError(f"A note needs between 1 and {LONGEST_NOTE:,} characters.")
        if MASK in content:
            raise ToolError(f"The text holds {MASK}, which stands for a secret. Leave it out.")
        atomic_write(path, frontmatter.dump(meta, content))


def _stamp(moment: float) -> str:
    return time.strftime("%Y-%m-%d at %H:%M", time.localtime(moment))
