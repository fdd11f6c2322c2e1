"""Text that turns back into exactly the bytes it came from."""

from __future__ import annotations

import codecs
import re
from typing import NamedTuple

from agent_core import ToolError

LARGEST_EDITABLE = 32_000_000
_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF32_LE: "utf-32-le",  # Begins with the UTF-16 mark, so it is tried first.
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_ESCAPED_BYTE = "[\udc80-\udcff]"
NAME_THE_ENCODING = "read it again with its encoding, such as cp1252, gbk or shift_jis"


class Format(NamedTuple):
    """How a file stores its text."""

    codec: str = "utf-8"
    mark: bytes = b""

    @classmethod
    def of(cls, data: bytes, encoding: str | None) -> Format:
        """What the byte order mark says, else the encoding that the caller named, else UTF-8."""
        for mark, codec in _MARKS.items():
            if data.startswith(mark):
                return cls(codec, mark)
        return cls(encoding or "utf-8")

    def is_binary(self, data: bytes) -> bool:
        return self.codec == "utf-8" and data.find(b"\0", 0, 8192) >= 0

    def decode(self, data: bytes) -> str:
        """Bytes that do not decode are carried along as lone surrogates."""
        try:
            return data[len(self.mark) :].decode(self.codec, "surrogateescape")
        except UnicodeError:
            raise ToolError(f"The file is not valid {self.codec}.") from None

    def encode(self, text: str) -> bytes:
        try:
            return self.mark + text.encode(self.codec, "surrogateescape")
        except UnicodeEncodeError as error:
            raise ToolError(
                f"The file is {self.codec}, which has no {text[error.start]!r}. Use another character."
            ) from None


def has_undecoded_bytes(text: str) -> bool:
    return not text.isascii() and re.search(_ESCAPED_BYTE, text) is not None


def printable(text: str) -> str:
    return text if text.isascii() else re.sub(_ESCAPED_BYTE, "\ufffd", text)
