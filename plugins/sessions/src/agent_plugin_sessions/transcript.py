"""A conversation as blocks of HTML."""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any

from agent_core import Json, Message, ToolCall, printable, unwrap_call
from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from .markup import diff, markdown, spelt

_QUOTED_FILE = re.compile(r'^<file path="([^\n]*?)"[^\n>]*>\n(.*?)(?:\n</file>$|\Z)', re.DOTALL | re.MULTILINE)
_TELLING_ARGUMENTS = ("command", "pattern", "query", "url", "path", "question", "description")
_LIVE_OUTPUT, _LIVE_LINES = 4_000, 30


@dataclass
class _Call:
    call: ToolCall
    result: Message | None = None
    state: str = "no result"
    output: str = ""
    activity: list[str] = field(default_factory=list)

    @property
    def plain_output(self) -> str:
        """Without its colour codes, and with only the latest state of a progress bar."""
        lines = (line.rstrip("\r").rpartition("\r")[2] for line in self.output.split("\n"))
        return printable("\n".join(lines))

    @property
    def subject(self) -> str:
        arguments = self.call.arguments
        values = (*map(arguments.get, _TELLING_ARGUMENTS), *arguments.values())
        return next((value[:200] for value in values if isinstance(value, str)), "")


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _with_files(text: str) -> tuple[str, list[tuple[str, str]]]:
    return _QUOTED_FILE.sub("", text).strip(), _QUOTED_FILE.findall(text)


@functools.cache
def _environment() -> Environment:
    made = Environment(loader=PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True)
    made.filters |= {"markdown": markdown, "diff": diff, "spelt": spelt, "as_text": _as_text, "with_files": _with_files}
    return made


class Transcript:
    """A conversation as blocks of HTML, in which text from a model, tool or person stays text.

    A call and its result are one block. In a template, `{{ transcript }}` gives them all.

    Args:
        messages: Those to begin with.
    """

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self._blocks: dict[str, tuple[str, tuple[Any, ...]]] = {}
        self._calls: dict[str, tuple[str, _Call]] = {}
        for message in messages:
            self.add(message)

    @staticmethod
    def style() -> Markup:
        """Return the CSS that the blocks need, for light and dark."""
        return Markup((files(__package__) / "templates/transcript.css").read_text(encoding="utf-8"))

    @staticmethod
    def template(source: str) -> Any:
        """Return a jinja2 template that escapes its values, and has the filters `markdown`, `diff` and `spelt`."""
        return _environment().from_string(source)

    def add(self, message: Message) -> list[str]:
        """Add a message, and return the ids of the blocks that are new or changed."""
        if message.role == "tool":
            if message.call_id not in self._calls:
                self._add_call(ToolCall(message.call_id, message.tool or "tool"))
            block, call = self._calls[message.call_id]
            call.result = message
            return [block]
        if message.role == "user":
            return [self._new("context" if message.origin else "user", message)]
        said = [self._new("reply", message)] if message.text.strip() or message.reasoning else []
        return said + [self._add_call(unwrap_call(call)) for call in message.calls]

    def note(self, text: str, level: str = "info") -> str:
        """Add a remark of the `level` "info", "warning" or "error", and return its block's id."""
        return self._new("note", text, level)

    def cite(self, sources: Iterable[Json]) -> str:
        """Add passages, each with a `citation` and a `text`, and return their block's id."""
        return self._new("sources", list(sources))

    def progress(self, call_id: str, *, state: str = "", output: str = "", activity: str = "") -> list[str]:
        """Say how a call is getting on, and return the id of its block, if it has one.

        Args:
            call_id: The call.
            state: A word or two that stand in for its result.
            output: More of its live output, of which the end is shown.
            activity: One more thing that its sub-agent did.
        """
        if call_id not in self._calls:
            return []
        block, call = self._calls[call_id]
        call.state, call.output = state or call.state, (call.output + output)[-_LIVE_OUTPUT:]
        if activity:
            call.activity = [*call.activity, activity][-_LIVE_LINES:]
        return [block]

    def ids(self) -> list[str]:
        """Return the ids of all blocks, in order."""
        return list(self._blocks)

    def html(self, block: str) -> Markup:
        """Return the block with this id, as one element."""
        macro, arguments = self._blocks[block]
        return Markup(getattr(_environment().get_template("blocks.html.j2").module, macro)(*arguments).strip())

    def __html__(self) -> Markup:
        return Markup('<div class="transcript">{}</div>').format(Markup("\n").join(map(self.html, self._blocks)))

    def _new(self, macro: str, *arguments: Any) -> str:
        block = f"block-{len(self._blocks)}"
        self._blocks[block] = (macro, arguments)
        return block

    def _add_call(self, call: ToolCall) -> str:
        shown = _Call(call)
        block = self._new("tool", shown)
        self._calls[call.id] = (block, shown)
        return block
