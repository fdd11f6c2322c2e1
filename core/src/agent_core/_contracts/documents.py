"""How whatever takes files meets the plugin that knows their formats."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from .._base.messages import Attachment


class DocumentPart(NamedTuple):
    """The text at one place in a document.

    Attributes:
        unit: What `number` counts, as a citation says it: "page", "slide", or 'sheet "Q1", row'.
        number: From 1.
        text: One line or many.
        heading: A line to show above the text, such as "[page 3]". A part without one continues the part before.
        is_scan: The text is in a picture, which `DocumentReader.picture` gives.
    """

    unit: str
    number: int
    text: str
    heading: str = ""
    is_scan: bool = False

    @property
    def shown(self) -> str:
        """The heading and the text, as a model gets them."""
        return "\n".join(filter(None, (self.heading, self.text)))


class Sheet(NamedTuple):
    """One sheet of a workbook.

    Attributes:
        name: As on its tab.
        csv: Its cells from A1, separated by commas. Numbers are unrounded, with their currency or percent sign.
        hidden: Whether the workbook hides it.
    """

    name: str
    csv: str
    hidden: bool = False


class DocumentReader(Protocol):
    """An optional service that reads files which are not plain text.

    Each method takes a file's name, which may be empty, and its content. All but `recognizes` and `edits` block, so
    call them in a thread. They raise `ToolError`, with cause and remedy, for a file that cannot be read.
    """

    @property
    def largest(self) -> int:
        """The most bytes that a document may have. Longer content is refused, so one byte more is enough to load."""

    def recognizes(self, name: str, content: bytes) -> bool:
        """Whether this is a document. The first 4,096 bytes are enough to tell."""

    def read(self, name: str, content: bytes) -> Sequence[DocumentPart]:
        """All of its text, in reading order."""

    def picture(self, name: str, content: bytes, part: DocumentPart) -> Attachment:
        """The image of a part that is a scan."""

    def sheets(self, name: str, content: bytes) -> Sequence[Sheet]:
        """The sheets of a workbook that hold something."""

    def edits(self, name: str) -> bool:
        """Whether `edit` can change a file of this name."""

    def edit(self, name: str, content: bytes, change: Callable[[str], str]) -> bytes:
        """The file's new content, once `change` has rewritten the text that `read` shows."""
