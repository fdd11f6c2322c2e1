"""A file as a call would leave it. Nothing here writes."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

from agent_core import MASK, DocumentReader, ToolError

from .diffing import unified_diff
from .lookalikes import typable
from .seen import OUTDATED, Knowledge, Seen, stamp_of
from .syntax import introduced_error
from .textfile import LARGEST_EDITABLE, NAME_THE_ENCODING, Format, has_undecoded_bytes, printable


class Draft:
    """One file's content before and after. None stands for no file."""

    def __init__(self, path: Path, name: str, knowledge: Knowledge, documents: DocumentReader | None) -> None:
        if name.endswith(("/", os.sep)):
            raise ToolError(f"{name} names a folder. Give a file's path; its folders are created.")
        self.path, self.name = path, typable(name)
        self._seen, self._approvable = knowledge
        self.old = self.new = content_of(path, self.name)
        self._stamp = stamp_of(self.old)
        self.outdated = bool(self._seen and self.old is not None and self._seen.stamp != self._stamp)
        self.mode: int | None = None  # that of the file which is moved here
        self.discards_unread = False
        self._form = Format.of(self.old or b"", self._seen.encoding if self._seen and self.old else None)
        self._whole = bool(self._seen and self._seen.whole and not self.outdated)
        self._parsed_before: str | None = None
        self._documents = documents

    def change_text(self, change: Callable[[str], str], removals: Iterable[str], insertions: Iterable[str]) -> None:
        """Change the text that `read` shows, which for a notebook is its cells and not its JSON."""
        text, documents, name = self._text_to_edit(insertions), self._documents, self.name
        content = self.new or b""
        if documents and documents.edits(name) and _can_edit(documents, name, content):
            try:
                self.new = documents.edit(name, content, change)
            except ToolError as error:
                # Text with quotes may have been copied from the file itself, as grep shows it.
                if not any('"' in each for each in removals):
                    raise
                try:
                    self.set_text(change(text))
                except ToolError:
                    raise error from None
                if not _can_edit(documents, name, self.new or b""):
                    raise
        elif content.startswith(b"%PDF-"):
            raise ToolError(f"{name} is a PDF, so it was left alone.")
        else:
            self.set_text(change(text))

    def _text_to_edit(self, insertions: Iterable[str]) -> str:
        if self.new is None:
            raise ToolError(f"There is no file {self.name}. Use find to locate it, or write to create it.")
        text = self._text_that_takes(insertions)
        if self._form.encode(text) != self.new:
            raise ToolError(
                f"{self.name} does not survive a round trip through {self._form.codec}, so it was left alone."
            )
        return text

    def set_text(self, text: str) -> None:
        self.new = self._form.encode(text)

    def overwrite(self, content: str) -> None:
        before = self._text_that_takes([content])
        self._discard()
        self.set_text(_with_endings_of(before, content.removeprefix("\ufeff") if self._form.mark else content))

    def delete(self) -> None:
        if self.new is None:
            raise ToolError(f"There is no file {self.name} to delete.")
        self._discard()
        self.new = None

    def move_to(self, target: Draft) -> None:
        if self.new is None:
            raise ToolError(f"There is no file {self.name} to move.")
        if (
            target.new is not None
            and self.old is not None
            and target.old is not None
            and self.path.samefile(target.path)
        ):
            raise ToolError(f"{self.name} and {target.name} are one file. Rename it with a command.")
        target._discard()
        target.new, target._form, target._whole = self.new, self._form, self._whole
        target._parsed_before = self._shown(self.old) if self.path.suffix == target.path.suffix else None
        target.mode = self.mode if self.old is None else stat.S_IMODE(self.path.stat().st_mode)
        self.new, self.outdated = None, False

    def require_as_approved(self) -> None:
        if self._approvable and self._stamp not in self._approvable:
            raise stale(self.name)

    def diff(self) -> str:
        diff = printable(unified_diff(self._shown(self.old), self._shown(self.new), self.name))
        if self.new is None and self.old is not None:
            return f"--- a/{self.name}\n+++ /dev/null\n" + "".join(diff.split("\n", 2)[2:])
        return diff

    def syntax_error(self) -> str:
        if self.new is None or self.new == self.old:
            return ""
        before = self._parsed_before or self._shown(self.old)
        error = introduced_error(self.path, printable(before), printable(self._shown(self.new)))
        return error and f"{self.name}: {error}"

    def as_seen(self) -> Seen:
        stamp = OUTDATED if self.outdated else stamp_of(self.new)
        encoding = "" if self._form == Format() or self._form.mark else self._form.codec
        return Seen(typable(str(self.path)), stamp, encoding, self._whole)

    def _shown(self, content: bytes | None) -> str:
        if self._form.is_binary(content or b""):
            return "[binary content]\n"
        return (content or b"").removeprefix(self._form.mark).decode(self._form.codec, "replace")

    def _discard(self) -> None:
        """All that the file holds is about to go, which must not include a change that the model has not seen."""
        if self.outdated:
            raise stale(self.name)
        self.discards_unread = self.discards_unread or bool(self.old and self.new and not self._whole)
        self._whole = True

    def _text_that_takes(self, insertions: Iterable[str]) -> str:
        if self._form.is_binary(self.new or b""):
            raise ToolError(f"{self.name} is binary, so it was left alone. If it is text, {NAME_THE_ENCODING}.")
        text = self._form.decode(self.new or b"")
        given = "\n".join(insertions)
        if MASK in given:
            raise ToolError(f"The text holds {MASK}, which stands for a hidden secret. Use edit on the text around it.")
        if not given.isascii() and has_undecoded_bytes(text):
            codec = self._form.codec
            raise ToolError(f"{self.name} is not {codec}, so only ASCII can be put in it. First {NAME_THE_ENCODING}.")
        return text


class Drafts:
    """The files of one call, by the names that it gives. Two names of one file share a draft."""

    def __init__(
        self, paths: Mapping[str, Path], knowledge: Mapping[Path, Knowledge], documents: DocumentReader | None
    ) -> None:
        self._paths, self._knowledge, self._documents = paths, knowledge, documents
        self._drafts: dict[Path, Draft] = {}

    def __getitem__(self, name: str) -> Draft:
        if (path := self._paths[name]) not in self._drafts:
            self._drafts[path] = Draft(path, name, self._knowledge[path], self._documents)
        return self._drafts[path]

    @property
    def opened(self) -> list[Draft]:
        return list(self._drafts.values())


def _can_edit(documents: DocumentReader, name: str, content: bytes) -> bool:
    """A damaged document is mended as plain text."""
    try:
        documents.edit(name, content, str)
    except ToolError:
        return False
    return True


def content_of(path: Path, name: str) -> bytes | None:
    try:
        info = path.stat()
        if not stat.S_ISREG(info.st_mode):
            raise ToolError(f"{name} is a folder or a special file. Give the path of an ordinary file.")
        if info.st_size > LARGEST_EDITABLE:
            raise ToolError(f"{name} is over {LARGEST_EDITABLE // 10**6} MB. Change it with a command instead.")
        return path.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        raise ToolError(f"Cannot open {name}: {error.strerror}.") from None


def stale(name: str) -> ToolError:
    return ToolError(f"{name} has changed since it was read, so it was left alone. Read it again and keep that change.")


def _with_endings_of(before: str, text: str) -> str:
    """A model sees and writes bare newlines, so a file that mostly has CRLF keeps it."""
    mostly_crlf = 2 * before.count("\r\n") > before.count("\n")
    return text.replace("\n", "\r\n") if mostly_crlf and "\r" not in text else text
