"""The draft: what the user is typing, with its history and large pastes."""

from __future__ import annotations

import contextlib
import os
import re
import zlib
from collections.abc import Iterable
from typing import TYPE_CHECKING

from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.history import FileHistory, InMemoryHistory

from agent_core import data_dir

from . import INPUT_HISTORY

if TYPE_CHECKING:
    from agent_core import Agent

LONGEST_SHOWN_PASTE = (10, 1000)  # lines, characters
MOST_REMEMBERED = 2000
LONGEST_REMEMBERED = 100_000
_PLACEHOLDER = r"\[paste #\d+: [\d,]+ \w+\]"


class ProjectHistory(FileHistory):
    """One private file for each project. History is a convenience, so a full or read-only disk is no error."""

    def __init__(self, agent: Agent) -> None:
        project = agent.settings.project
        self._agent = agent
        self._file = data_dir() / "history-v1" / f"{project.name[:40]}-{zlib.crc32(os.fsencode(project)):08x}"
        super().__init__(self._file)

    def load_history_strings(self) -> Iterable[str]:
        newest_first: list[str] = []
        with contextlib.suppress(OSError):
            newest_first = list(super().load_history_strings())
            if len(newest_first) > 2 * MOST_REMEMBERED:
                self._file.unlink()
                for text in reversed(newest_first[:MOST_REMEMBERED]):
                    self.store_string(text)
        return newest_first[:MOST_REMEMBERED]

    def store_string(self, string: str) -> None:
        from agent_core.kit.files import private_dir

        if len(string) <= LONGEST_REMEMBERED and not string.startswith("!!"):
            with contextlib.suppress(OSError, UnicodeError):
                private_dir(self._file.parent)
                self._file.touch(0o600)
                super().store_string(self._agent.secrets.mask(string))


class Editor:
    def __init__(self, agent: Agent) -> None:
        history = ProjectHistory(agent) if agent.settings[INPUT_HISTORY] else InMemoryHistory()
        self.buffer = Buffer(history=history, multiline=True, tempfile_suffix=".md")
        self._pastes: dict[str, str] = {}

    @property
    def text(self) -> str:
        """The draft, with each placeholder replaced by what was pasted."""
        return re.sub(_PLACEHOLDER, lambda match: self._pastes.get(match[0], match[0]), self.buffer.text)

    def paste(self, text: str) -> None:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
        lines = len(text.splitlines())
        if lines > LONGEST_SHOWN_PASTE[0] or len(text) > LONGEST_SHOWN_PASTE[1]:
            size = f"{lines:,} lines" if lines > 1 else f"{len(text):,} characters"
            placeholder = f"[paste #{len(self._pastes) + 1}: {size}]"
            self._pastes[placeholder], text = text, placeholder
        self.buffer.insert_text(text)

    def placeholder_before_cursor(self) -> str:
        return next((each for each in self._pastes if self.buffer.document.text_before_cursor.endswith(each)), "")

    def take(self) -> str:
        """Clear the draft. History keeps it, so that even a discarded one can be recalled."""
        text = self.text
        self.remember(text)
        self.buffer.reset()
        return text

    def remember(self, text: str) -> None:
        may_hold_a_new_key = text.lower().split(None, 2)[:2] == ["/config", "set"]
        if text.strip() and not may_hold_a_new_key and self.buffer.history.get_strings()[-1:] != [text]:
            self.buffer.history.append_string(text)

    def give_back(self, texts: Iterable[str]) -> None:
        """Put text that was not sent in front of the draft."""
        self.buffer.document = Document("\n".join(filter(None, (*texts, self.buffer.text))))

    def edit_outside(self) -> None:
        self.buffer.document = Document(self.text)
        self.buffer.open_in_editor()
