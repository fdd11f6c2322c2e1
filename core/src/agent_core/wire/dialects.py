"""How one server differs from its protocol: what the user configured, and what its refusals have taught."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from .._base.errors import ConfigError, ProviderError
from .._base.events import Notice
from .._base.messages import Json, Message
from .._config import core_settings
from .tool_schemas import Untranslatable, translated

if TYPE_CHECKING:
    from .._contracts.models import Request
    from .._contracts.tools import Tool
    from .._runtime.session import Session
    from .model import WireModel

STATE_REFUSED = "state refused"  # a key of `Message.wire`
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
_OPTIONAL = (
    "temperature",
    "stream_options",
    "reasoning_effort",
    "output_config",
    "prompt_cache_key",
    "cache_control",
    "parallel_tool_calls",
    "include",
    "thinking",
    "reasoning",
)
_UNSEEN_BY_USERS = ("stream_options", "prompt_cache_key", "include", "parallel_tool_calls")
_UNKNOWN = r"support|unknown|unrecogni|unexpected|permitted|forbid|not allowed|deprecated|instead"
_REFUSAL = rf"{_UNKNOWN}|invalid|only|must|cannot"
_SCHEMA = r"schema|\$ref|\$defs|anyof|oneof|function_declarations|function\.parameters|tools\W{1,4}\d"
# The wording of a refusal, the quirk that answers it, and what the user should know.
_QUIRKS = (
    (r"response_format|json_schema|(output_config|text)\.format|structured output", "no_output_schema", ""),
    (r"missing.{0,30}thought_signature", "filler_signature", ""),
    (
        r"(missing|without).{0,20}reasoning_content|reasoning_content.{0,60}(missing|passed back)",
        "filler_reasoning",
        "",
    ),
    (r"reasoning_content|reasoning_details|extra_content", "no_state", ""),
    (r"tool call id was|(call_id|tool_calls\[\d+\]\.id).{0,30}(too long|pattern)", "short_ids", ""),
    (
        r"support (tools|tool use|function calling)|tool choice requires --|tools param requires --jinja",
        "text_calls",
        "{name} has no tool calling of its own, so tools are described in its prompt.",
    ),
    (
        r"\bsupport.{0,20}(image|vision)|image.{0,30}(not|only) supported|not a multimodal|unknown variant .image_url",
        "text_only",
        "{name} reads only text, so images and files are left out.",
    ),
)


class Dialects:
    """`session.shared(Dialects)` remembers each model's dialect for as long as the agent lives."""

    def __init__(self, agent: object = None) -> None:
        self._known: dict[tuple[str, str, str], Dialect] = {}

    def of(self, model: WireModel) -> Dialect:
        if (key := (model.endpoint.url, model.path, model.name)) not in self._known:
            self._known[key] = Dialect(model.name, model.quirks)
        return self._known[key]


class Dialect:
    """The quirks are those in `_QUIRKS`, and "plain_schemas" for a server that takes little of JSON Schema."""

    def __init__(self, name: str, quirks: frozenset[str]) -> None:
        self.name, self.quirks = name, quirks
        self.lessons = 0
        self._dropped: set[str] = set()
        self._renamed: dict[str, str] = {}
        self._most_tokens = 0
        self._refused_tools: dict[str, str] = {}
        self._told: set[str] = set()

    def first_time(self, topic: str) -> bool:
        first = topic not in self._told
        self._told.add(topic)
        return first

    def prepare(self, request: Request, session: Session) -> Request:
        quirks = self.quirks | {"text_calls"} if session.settings[core_settings.TEXT_TOOL_CALLS] else self.quirks
        if "text_calls" in quirks:
            from .text_calls import as_text

            request = as_text(request)
        if request.output_schema:
            from .output_schemas import with_strict_schema

            native = request.info.structured_output is not False and not quirks & {"text_calls", "no_output_schema"}
            request = with_strict_schema(request, native=native)
        messages = [self._visible(each) if each.attachments else each for each in request.messages]
        tools = [usable for tool in request.tools if (usable := self._usable(tool, session))]
        options = request.options | {"quirks": quirks}
        if "cache_control" in self._dropped:
            options["cache_key"] = ""
        return replace(request, messages=messages, tools=tools, options=options)

    def _visible(self, message: Message) -> Message:
        if "text_only" in self.quirks:
            return _without_attachments(message, "you read only text")
        if f"refused by {self.name}" in message.wire:
            return _without_attachments(message, "the server refused it")
        return message

    def _usable(self, tool: Tool, session: Session) -> Tool | None:
        try:
            if not (why := self._refused_tools.get(tool.name)):
                return translated(tool, plain="plain_schemas" in self.quirks)
        except Untranslatable as error:
            why = str(error)
        if self.first_time(f"tool {tool.name}"):
            session.emit(Notice(f"The tool {tool.name} is not offered to {self.name}: {why}"))
        return None

    def adjust(self, body: Json, session: Session) -> Json:
        """Apply what was learnt, then the user's `model_options`, which always win."""
        for name in self._dropped:
            body.pop(name, None)
        for old, new in self._renamed.items():
            if old in body:
                body[new] = body.pop(old)
        if self._most_tokens:
            body |= {name: min(body[name], self._most_tokens) for name in _LIMITS if name in body}
        if options := self._options(session):
            return {name: value for name, value in (body | options).items() if value is not None}
        return body

    def _options(self, session: Session) -> Json:
        chosen: Json = {}
        for pattern, options in session.settings[core_settings.MODEL_OPTIONS].items():
            if not isinstance(options, dict):
                raise ConfigError(
                    f'model_options must give each model an object, as in {{"{pattern}": {{"seed": 1}}}}.'
                )
            if fnmatchcase(self.name, pattern):
                chosen |= options
        return chosen

    def learn(self, error: ProviderError, request: Request, body: Json, session: Session) -> bool:
        """Whether the refusal taught something that is worth another attempt."""
        if error.kind != "invalid" and error.status != 500:  # llama.cpp refuses some features with a 500
            return False
        said = str(error).partition(": ")[2]
        text, fixed = said.lower(), self._options(session)
        parameters = {name: value for name, value in body.items() if name not in fixed}
        notice = self._learn_quirk(text)
        if notice is None and error.kind == "invalid":
            lessons: tuple[Callable[[], str | None], ...] = (
                lambda: self._learn_state(text, request),
                lambda: self._learn_schema(said, request),
                lambda: self._learn_attachment(said, request),
                lambda: self._learn_limit(text, parameters),
                lambda: self._learn_parameter(said, parameters),
            )
            notice = next((result for lesson in lessons if (result := lesson()) is not None), None)
        if notice is None:
            return False
        if notice:
            session.emit(Notice(session.mask(notice)))
        self.lessons += 1
        return True

    # Each of these returns None if it learnt nothing, or else what to tell the user, which may be empty.

    def _learn_quirk(self, text: str) -> str | None:
        for wording, quirk, notice in _QUIRKS:
            if re.search(wording, text):
                if quirk in self.quirks:
                    return None
                self.quirks |= {quirk}
                return notice.format(name=self.name)
        return None

    def _learn_state(self, text: str, request: Request) -> str | None:
        """Signatures go stale when the account or the history before them changes; later ones are good again."""
        stale = [each for each in request.messages if each.state and STATE_REFUSED not in each.wire]
        if not (stale and re.search(r"signature|encrypted.content|thinking. blocks?", text)):
            return None
        for message in stale:
            message.wire.clear()
            message.wire[STATE_REFUSED] = True
        return ""

    def _learn_schema(self, said: str, request: Request) -> str | None:
        if not (request.tools and re.search(_SCHEMA, said.lower())):
            return None
        if "plain_schemas" not in self.quirks:
            self.quirks |= {"plain_schemas"}
            return ""
        named = [tool for tool in request.tools if re.search(rf"['\"`]{tool.name}['\"`]", said)]
        if not named and (places := re.findall(r"(?:tools|function_declarations)\W{1,4}(\d{1,4})", said)):
            named = list(request.tools[int(places[-1]) :][:1])
        if not named:
            return None
        self._refused_tools[named[0].name] = f"the server refused its schema. {said}"
        return ""

    def _learn_attachment(self, said: str, request: Request) -> str | None:
        """One damaged or oversized image would otherwise fail every later request of the conversation."""
        carriers = [message for message in request.messages if message.attachments]
        if not (carriers and re.search(r"(?i)\b(image|image_url|pdf|file_data)\b", said)):
            return None
        carriers[-1].wire[f"refused by {self.name}"] = True
        return f"An attachment is left out, because {self.name} refused it: {said}"

    def _learn_limit(self, text: str, body: Json) -> str | None:
        name = next((name for name in _LIMITS if name in body and name in text), "")
        if not name:
            return None
        numbers = re.findall(r"(?<![\w.-])\d{4,7}(?![\w-])", text)  # not a status, nor a date in a model's name
        if lower := [number for number in map(int, numbers) if number < body[name]]:
            self._most_tokens = max(lower)
            return ""
        if self._renamed or name == "max_output_tokens" or not re.search(_UNKNOWN, text):
            return None
        self._renamed[name] = "max_completion_tokens" if name == "max_tokens" else "max_tokens"
        return ""

    def _learn_parameter(self, said: str, body: Json) -> str | None:
        text = said.lower().replace("support thinking", "support reasoning_effort, thinking")  # Ollama's wording
        if not re.search(_REFUSAL, text) or re.search(r"\b(messages|input)\W{1,2}\d", text):
            return None
        for name in _OPTIONAL:
            if name in body and re.search(rf"\b{name}\b", text):
                self._dropped.add(name)
                return "" if name in _UNSEEN_BY_USERS else f"{self.name} is now asked without {name}. It said: {said}"
        return None


def _without_attachments(message: Message, why: str) -> Message:
    if (key := f"without attachments: {why}") not in message.wire:
        names = ", ".join(attachment.name or attachment.media_type for attachment in message.attachments)
        message.wire[key] = replace(message, text=f"{message.text}\n[Not shown, since {why}: {names}]", attachments=())
    plain: Message = message.wire[key]
    return plain
