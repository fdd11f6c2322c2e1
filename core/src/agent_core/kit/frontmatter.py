"""Markdown with optional YAML front matter, read the way people write it.

`parse` never raises. A header that is not quite YAML is read field by field, and `problems` says so.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

__all__ = ["Document", "dump", "load_header", "parse"]

_MAX_HEADER_CHARS = 65_536
_MAX_DEPTH = 32
_MAX_VALUES = 20_000

_OPENING = re.compile(r"\s*---[ \t]*\n")
_CLOSING = re.compile(r"^(?:---|\.\.\.)[ \t]*$", re.MULTILINE)
_FIELD = re.compile(r"(\w[\w.-]*)[ \t]*:(.*)")
# Commas and spaces separate items, except inside a rule's parentheses: "read, bash(git diff *)".
_ITEM = re.compile(r"(?:[^\s,(]|\([^()]*\)|\()+")


class Document:
    """A parsed file. The getters ignore the case of a key and take `_` for `-`.

    Args:
        meta: The fields.
        body: The text after them.
        problems: What was wrong with the header.
        written: Each field as it was typed. Empty for a document that was not parsed from text.

    Attributes:
        meta: Every field as YAML reads it.
        body: The text after the front matter.
        problems: One sentence for each fault of the header, to show to its author.
    """

    __slots__ = ("_written", "body", "meta", "problems")

    def __init__(self, meta: dict[str, Any], body: str, problems: list[str], written: dict[str, str]) -> None:
        self.meta, self.body, self.problems, self._written = meta, body, problems, written

    def _key(self, key: str) -> str:
        if key in self.meta:
            return key
        wanted = key.lower().replace("_", "-")
        return next((name for name in self.meta if name.lower().replace("_", "-") == wanted), key)

    def get(self, key: str, default: Any = None) -> Any:
        """A field as YAML reads it.

        Args:
            key: The field's name.
            default: What to return if it is missing or null.
        """
        value = self.meta.get(self._key(key))
        return default if value is None else value

    def text(self, key: str, default: str = "") -> str:
        """A field as its author typed it, even where YAML sees a list, a number or a comment: `[file]`, `1.10`.

        Args:
            key: The field's name.
            default: What to return if it is missing or empty.
        """
        value, written = self.get(key), self._written.get(self._key(key), "").strip()
        if isinstance(value, str):
            if written.startswith(value) and re.match(r" +#\S", written[len(value) :]):
                return _one_line(written)
            return value.strip() or default
        if value is None:
            return default
        if isinstance(value, list) and written.startswith("-"):
            return " ".join(map(str, value))
        return _one_line(written) or str(value)

    def items(self, key: str) -> list[str]:
        """A field as a list, from a YAML list or from text separated by commas or spaces.

        Args:
            key: The field's name.

        Returns:
            The items, or none if the field is missing. Of a mapping, the keys whose values are true.
        """
        value = self.get(key)
        if isinstance(value, dict):
            return [str(name) for name, wanted in value.items() if wanted]
        if isinstance(value, list):
            return [str(item).strip() for item in value if item is not None]
        return [item for found in _ITEM.findall(self.text(key)) if (item := found.strip("[]\"'"))]

    def flag(self, key: str, default: bool = False) -> bool:
        """A field as a switch: true, yes, on or 1, or else false, no, off or 0.

        Args:
            key: The field's name.
            default: What to return if it is missing or says something else.
        """
        word = str(self.get(key, "")).strip().lower()
        return word in ("true", "yes", "on", "1") or (default and word not in ("false", "no", "off", "0"))

    def summary(self) -> str:
        """The description on one line, or else the first line of the body."""
        return _one_line(self.text("description")) or self.body.lstrip().partition("\n")[0].lstrip("# ").strip()


def parse(text: str, load: Callable[[str], Any] | None = None) -> Document:
    """Split text into fields and a body. The body has LF line ends and no blank lines around it.

    Args:
        text: The whole file, with or without front matter.
        load: Stands in for `load_header`, for a caller that keeps what that gave.

    Returns:
        The document. Faults are listed in its `problems` and never raised.
    """
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    whole = Document({}, _trim(text), [], {})
    opening = _OPENING.match(text)
    if not opening:
        return whole
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        if _FIELD.match(text, opening.end()):
            whole.problems.append("The front matter has no closing --- line, so it is read as text.")
        return whole
    header, body = text[opening.end() : closing.start()], _trim(text[closing.end() :])
    problems = []
    if len(header) > _MAX_HEADER_CHARS:
        problems.append(f"Only the first {_MAX_HEADER_CHARS:,} characters of the front matter are read.")
        header = header[:_MAX_HEADER_CHARS]
    written = _fields(header)
    try:
        meta = (load or load_header)(header)
    except ValueError as error:
        meta, reason = "", str(error)
    else:
        reason = "it is not a list of fields"
    if meta is None or isinstance(meta, dict):
        return Document({str(key): value for key, value in (meta or {}).items()}, body, problems, written)
    if not written:
        return whole  # prose between two horizontal rules
    problems.append(f"The front matter is not valid YAML ({reason}), so it is read line by line.")
    return Document({key: _lenient(value) for key, value in written.items()}, body, problems, written)


def dump(meta: Mapping[str, Any], body: str) -> str:
    """The text that `parse` reads back as these fields and this body.

    Args:
        meta: The fields, as plain data.
        body: The text after them.
    """
    body = _trim(body) + "\n"
    if not meta:
        return f"---\n---\n{body}" if _OPENING.match(body) else body
    import yaml

    header = yaml.safe_dump(dict(meta), sort_keys=False, allow_unicode=True, width=_MAX_HEADER_CHARS)
    return f"---\n{header}---\n\n{body}"


def _trim(body: str) -> str:
    """Drop blank lines at both ends, but not the indentation of the first line."""
    first = len(body) - len(body.lstrip())
    return body[body.rfind("\n", 0, first) + 1 :].rstrip()


def _one_line(text: str) -> str:
    return " ".join(text.split())


def _fields(header: str) -> dict[str, str]:
    """What follows each top-level key, up to the next one."""
    fields: dict[str, list[str]] = {}
    lines: list[str] = []
    for line in header.removesuffix("\n").split("\n"):
        if found := _FIELD.match(line):
            lines = fields[found[1]] = [found[2]]
        elif not line.startswith("#"):
            lines.append(line)
    return {key: "\n".join(lines) for key, lines in fields.items()}


def _lenient(written: str) -> Any:
    try:
        return load_header("key: " + written.lstrip(" \t").expandtabs(2))["key"]
    except ValueError:
        value = _one_line(written)
        return value[1:-1] if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'" else value


def load_header(source: str) -> Any:
    """The YAML between the two `---` lines, as data. Raises `ValueError` if it is not valid or is too large."""
    import yaml

    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    try:
        _check_size(yaml.parse(source, loader))
        return yaml.load(source, loader)
    except Exception as error:  # explicit tags such as !!bool make the constructors raise nearly anything
        raise ValueError(getattr(error, "problem", None) or _one_line(str(error))) from None


def _check_size(events: Any) -> None:
    """Refuse deep nesting, and aliases that would expand to more than `_MAX_VALUES`."""
    import yaml

    total = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in events:
        if isinstance(event, yaml.AliasEvent):
            total += sizes.get(event.anchor, _MAX_VALUES)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = 1 + len(event.value) // 64
            total += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            sizes[anchor] = total - start
        if total > _MAX_VALUES or len(opened) > _MAX_DEPTH:
            raise ValueError("too many values, too deep, or an alias without an anchor")
