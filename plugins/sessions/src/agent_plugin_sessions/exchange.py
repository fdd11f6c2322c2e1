"""Conversations as files: Markdown and HTML to read, and JSONL to move them."""

from __future__ import annotations

import difflib
import json
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from importlib.resources import files
from pathlib import Path
from typing import Any, NamedTuple

from agent_core import AgentError, ConfigError, Entry, Message, Usage, branch_of, check_version, new_id
from agent_core.kit.files import atomic_write
from agent_core.kit.sql_store import storable

from .catalog import Catalog, Conversation

FORMAT, VERSION = "agent-conversation", 1
LARGEST_IMPORT = 500_000_000
_FIELDS_OF_KIND = {
    "summary": ("text",),
    "intent": ("call_id",),
    "bookmark": ("name",),
    "model": ("name", "endpoint", "environment"),
}
_KINDS = ("message", "usage", "pause", "spent", "move", *_FIELDS_OF_KIND)
_MESSAGE_FIELDS = {field.name for field in fields(Message) if field.init}


class Export(NamedTuple):
    id: str
    title: str
    entries: Sequence[Entry]
    mask: Callable[[Any], Any]
    head: str | None = None

    def write(self, path: Path) -> None:
        text = self.render(path.suffix)
        try:
            atomic_write(path, text, private=True)
        except OSError as error:
            raise AgentError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None

    def render(self, suffix: str) -> str:
        renderers = {"md": self._markdown, "html": self._html, "jsonl": self._jsonl}
        if not (renderer := renderers.get(suffix.lstrip(".").lower())):
            raise ConfigError(f"There is no export format {suffix!r}. Use .md, .html or .jsonl.")
        return storable(renderer())

    def _messages(self) -> list[Message]:
        """The current branch in full, with each summary where it was made."""
        messages = [
            entry.data if entry.kind == "message" else Message("user", entry.data["text"], origin="summary")
            for entry in branch_of(self.entries, self.head)
            if entry.kind in ("message", "summary")
        ]
        return [Message.from_json(self.mask(replace(each, state=None).to_json())) for each in messages]

    def _jsonl(self) -> str:
        header = {"format": FORMAT, "version": VERSION, "id": self.id, "title": self.title}
        records = [header, *(entry._asdict() | {"data": entry.data_json()} for entry in self.entries)]
        return "".join(json.dumps(self.mask(record), ensure_ascii=False) + "\n" for record in records)

    def _markdown(self) -> str:
        parts = [f"# {self.mask(self.title) or self.id}"]
        for message in self._messages():
            parts.append(f"## {_speaker(message)}")
            parts.append(_fenced(message.text) if message.role == "tool" else message.text)
            parts += [f"Attached: {each.name or each.media_type}" for each in message.attachments]
            if diff := (message.details or {}).get("diff"):
                parts.append(_fenced(str(diff).rstrip("\n"), "diff"))
            parts += [f"Calls `{call.name}`:\n\n{_fenced(_pretty(call.arguments), 'json')}" for call in message.calls]
        return "\n\n".join(filter(None, parts)) + "\n"

    def _html(self) -> str:
        from .transcript import Transcript

        messages = self._messages()
        page = Transcript.template((files(__package__) / "templates/export.html.j2").read_text(encoding="utf-8"))
        models = dict.fromkeys(message.model for message in messages if message.model)
        return str(page.render(title=self.mask(self.title) or self.id, models=models, transcript=Transcript(messages)))


def export_text(conversation: Conversation, entries: Sequence[Entry], format: str, mask: Callable[[Any], Any]) -> str:
    """Return a conversation as the text of a file.

    Args:
        conversation: From a `Catalog`.
        entries: Its log, as the store loads it.
        format: "html", "md" or "jsonl".
        mask: Hides secrets in text and JSON, as `agent.secrets.mask` does.

    Raises:
        ConfigError: There is no such format.
    """
    return Export(conversation.id, conversation.title, entries, mask).render(format)


def _speaker(message: Message) -> str:
    if message.role == "tool":
        return f"{'Error from' if message.is_error else 'Result of'} {message.tool or 'a tool'}"
    if message.role == "assistant":
        return f"Assistant ({message.model})" if message.model else "Assistant"
    return f"Context ({message.origin})" if message.origin else "User"


def _pretty(value: Any) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False)


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def import_file(catalog: Catalog, path: Path, project: Path) -> tuple[str, str]:
    """Add an export to a project, never over a stored conversation. Returns its id, and a warning if any."""
    header, entries, warning = _read(path)
    session_id = str(header.get("id"))
    if not re.fullmatch(r"\w[\w.-]{0,63}", session_id, re.ASCII) or catalog.get(session_id):
        session_id = new_id()
    catalog.add(session_id, str(project), entries, str(header.get("title") or ""))
    return session_id, warning


def _read(path: Path) -> tuple[dict[str, Any], list[Entry], str]:
    try:
        if path.stat().st_size > LARGEST_IMPORT:
            raise ConfigError(f"{path} is over {LARGEST_IMPORT // 10**6} MB, the most that can be imported.")
        lines = [(number, line) for number, line in enumerate(path.read_bytes().splitlines(), 1) if line.strip()]
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    header = _header(path, lines[0][1] if lines else b"")
    check, warning = _Checker(), ""
    entries: dict[str, Entry] = {}
    for number, line in lines[1:]:
        try:
            entry = check(json.loads(line))
            if entry.id in entries or (entry.parent is not None and entry.parent not in entries):
                raise ValueError("its id is used twice, or its parent is missing")
            entries[entry.id] = entry
        except (ValueError, RecursionError) as error:
            if number == lines[-1][0] and isinstance(error, json.JSONDecodeError | UnicodeDecodeError):
                warning = f"Line {number}, the last, is cut off or is not JSON, and was left out."
            else:
                why = " ".join(str(error).split())[:200]
                raise ConfigError(
                    f"Line {number} of {path} is not a valid entry: {why}. Nothing was imported."
                ) from None
    if not any(entry.kind == "message" for entry in entries.values()):
        raise ConfigError(f"{path} holds no messages, so there is nothing to import.")
    return header, list(entries.values()), warning


def _header(path: Path, line: bytes) -> dict[str, Any]:
    try:
        header = json.loads(line.decode("utf-8-sig"))
    except (ValueError, RecursionError):
        header = None
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise ConfigError(f"{path} is not a conversation in UTF-8 JSONL. Make one with /export FILE.jsonl.")
    check_version(path, header.get("version"), VERSION, ConfigError)
    return header


class _Checker:
    """What a file holds must be fit to load, for a bad entry would make the conversation unreadable."""

    def __init__(self) -> None:
        from pydantic import TypeAdapter

        self._entry = TypeAdapter(Entry)
        self._data: dict[str, TypeAdapter[Any]] = {"message": TypeAdapter(Message), "usage": TypeAdapter(Usage)}

    def __call__(self, record: Any) -> Entry:
        entry = self._entry.validate_python(record)
        if not math.isfinite(entry.time):
            raise ValueError("its time is not a number")
        names = entry.data.keys() if isinstance(entry.data, dict) else set()
        if entry.kind == "message":
            if unknown := names - _MESSAGE_FIELDS:
                raise ValueError(f"a message has no field {min(unknown)!r}")
            return entry._replace(data=self._data["message"].validate_python(entry.data))
        if entry.kind not in _KINDS:  # plugins have kinds of their own, so only a likely slip is refused
            is_message = {"role", "text"} <= names <= _MESSAGE_FIELDS
            if meant := ["message"] if is_message else difflib.get_close_matches(entry.kind.lower(), _KINDS, 1, 0.8):
                raise ValueError(f"its kind {entry.kind!r} should be {meant[0]!r}")
        if entry.kind == "usage":
            return entry._replace(data=vars(self._data["usage"].validate_python(entry.data)))
        if entry.kind in ("pause", "spent"):  # a file must not bring approvals with it
            return entry._replace(kind="dropped", data=None)
        for name in _FIELDS_OF_KIND.get(entry.kind, ()):
            if not (isinstance(entry.data, dict) and isinstance(entry.data.get(name), str)):
                raise ValueError(f"its data lacks {name}")
        return entry
