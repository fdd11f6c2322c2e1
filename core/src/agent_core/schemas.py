"""JSON Schemas and validation for tool arguments and outputs.

pydantic has the last word, but costs 40 ms to load, so signatures and values made of plain types go without it.
"""

from __future__ import annotations

import inspect
import re
import types
import typing
from collections.abc import Callable
from functools import cached_property
from typing import Annotated, Any, Literal

from .errors import ToolError
from .messages import Json, to_json

_PLAIN = {str: "string", int: "integer", float: "number", bool: "boolean"}
_INJECTED = ("Session", "ToolContext")
_SECTION = re.compile(r"^(Args|Arguments|Parameters|Returns|Raises):\s*$", re.MULTILINE)
_ARGUMENT = re.compile(r"^( +)(\w+)(?: \(.*?\))?: *(.*(?:\n\1 +.*)*)", re.MULTILINE)
_MOST_PROBLEMS = 8


def split_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description, and what an `Args:` section says of each argument."""
    description, *sections = _SECTION.split(inspect.getdoc(function) or "")
    bodies = [body for title, body in zip(sections[::2], sections[1::2], strict=True) if title[0] in "AP"]
    return description.strip(), {name: " ".join(text.split()) for _, name, text in _ARGUMENT.findall("".join(bodies))}


class Signature:
    """A function's parameters: those that the model fills in, and those that we inject."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._signature = inspect.signature(function)
        self.injected: dict[str, str] = {}
        self._parameters: list[inspect.Parameter] = []
        self._takes_extra = False
        for parameter in self._signature.parameters.values():
            hint = parameter.annotation
            name = hint.strip("'\"").rpartition(".")[2] if isinstance(hint, str) else getattr(hint, "__name__", "")
            if name in _INJECTED and (isinstance(hint, str) or hint.__module__.startswith("agent_core")):
                self.injected[parameter.name] = name
            elif hint is parameter.empty and parameter.name == "session":
                self.injected["session"] = "Session"
            elif parameter.kind is parameter.VAR_KEYWORD:
                self._takes_extra = True
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                self._parameters.append(parameter)

    def _resolve(self, hint: Any) -> Any:
        if hint is inspect.Parameter.empty:
            return Any
        if not isinstance(hint, str):
            return hint
        function = inspect.unwrap(getattr(self._function, "func", self._function))
        holder = types.SimpleNamespace(__annotations__={"hint": hint})
        return typing.get_type_hints(holder, getattr(function, "__globals__", {}), include_extras=True)["hint"]

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return {parameter.name: self._resolve(parameter.annotation) for parameter in self._parameters}

    @cached_property
    def _defaults(self) -> Json:
        return {each.name: each.default for each in self._parameters if each.default is not each.empty}

    @cached_property
    def _plain(self) -> dict[str, Json] | None:
        schemas = {name: schema for name, hint in self._hints.items() if (schema := _plain_schema(hint))}
        plain_defaults = all(value is None or type(value) in _PLAIN for value in self._defaults.values())
        return schemas if plain_defaults and len(schemas) == len(self._hints) else None

    @cached_property
    def _adapter(self) -> Any:
        from pydantic import TypeAdapter

        def collect(**arguments: Any) -> Json:
            return arguments

        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in self._parameters]
        if self._takes_extra:
            parameters.append(inspect.Parameter("_extra", inspect.Parameter.VAR_KEYWORD))
        collect.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        collect.__annotations__ = self._hints
        return TypeAdapter(typing.cast("Any", collect))

    @cached_property
    def schema(self) -> Json:
        if self._plain is None:
            schema: Json = _without_titles(self._adapter.json_schema())
            schema.pop("additionalProperties", None)
        else:
            schema = {"type": "object", "properties": {name: dict(each) for name, each in self._plain.items()}}
            for name, default in self._defaults.items():
                if default:
                    schema["properties"][name]["default"] = default
            if required := [name for name in self._plain if name not in self._defaults]:
                schema["required"] = required
        documented = split_docstring(self._function)[1]
        for name, hint in self._hints.items():
            notes = [note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)]
            if (text := notes[0] if notes else documented.get(name)) and name in schema["properties"]:
                schema["properties"][name]["description"] = text
        return schema

    def validate(self, arguments: Json) -> Json:
        """The arguments as the function takes them, defaults included."""
        # Models send null for an option that they mean to leave out.
        given = {
            name: value
            for name, value in arguments.items()
            if value is not None or name not in self._defaults or type(None) in typing.get_args(self._hints[name])
        }
        if (plain := self._plain) is not None:
            complete = self._defaults | given
            if complete.keys() == plain.keys() and all(_is_exactly(given[name], plain[name]) for name in given):
                return complete
        validated: Json = validate_type(self._adapter, given)
        return validated

    @cached_property
    def returns(self) -> Any:
        """The return type, if it declares data rather than text or a ready result."""
        hint = self._signature.return_annotation
        if hint in (self._signature.empty, None, str, Any, "None", "str", "Any") or "ToolResult" in str(hint):
            return None
        return None if "Attachment" in str(hint) else self._resolve(hint)


def _plain_schema(hint: Any) -> Json | None:
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if origin is None:
        return {"type": _PLAIN[hint]} if isinstance(hint, type) and hint in _PLAIN else None
    if origin is Annotated and all(isinstance(note, str) for note in inner[1:]):
        return _plain_schema(inner[0])
    if origin is Literal and all(type(choice) is str for choice in inner):
        return {"type": "string", "enum": list(inner)}
    if origin in (types.UnionType, typing.Union) and len(inner) == 2 and inner[1] is type(None):
        return _plain_schema(inner[0])
    if origin is list and inner and (items := _plain_schema(inner[0])):
        return {"type": "array", "items": items}
    return None


def _is_exactly(value: Any, schema: Json) -> bool:
    if schema["type"] == "array":
        return type(value) is list and all(_is_exactly(item, schema["items"]) for item in value)
    return _PLAIN.get(type(value)) == schema["type"] and value in schema.get("enum", (value,))


def _without_titles(schema: Any) -> Any:
    """pydantic's titles repeat the names and cost tokens. A property called "title" is a dict, and stays."""
    if isinstance(schema, list):
        return [_without_titles(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value if key in ("default", "const", "enum", "examples") and "type" in schema else _without_titles(value)
        for key, value in schema.items()
        if not (key == "title" and isinstance(value, str))
    }


def validate_type(adapter: Any, value: Any) -> Any:
    from pydantic import ValidationError

    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        raise _invalid([(problem["loc"], problem["msg"]) for problem in error.errors()]) from None


def _invalid(problems: list[tuple[Any, str]]) -> ToolError:
    lines = [f"{'.'.join(map(str, where)) or 'value'}: {what[:300]}" for where, what in problems[:_MOST_PROBLEMS]]
    return ToolError("; ".join(lines))


class Shape:
    """A declared shape of data: a JSON Schema, or a type that pydantic understands."""

    def __init__(self, declared: Any) -> None:
        self._declared = declared

    @cached_property
    def _validator(self) -> Any:
        if isinstance(self._declared, dict):
            import jsonschema_rs

            return jsonschema_rs.validator_for(self._declared, retriever=_refuse_remote_schema)
        from pydantic import ConfigDict, PydanticSchemaGenerationError, TypeAdapter

        try:
            return TypeAdapter(self._declared)
        except PydanticSchemaGenerationError:
            return TypeAdapter(self._declared, config=ConfigDict(arbitrary_types_allowed=True))

    @cached_property
    def schema(self) -> Json:
        return self._declared if isinstance(self._declared, dict) else _without_titles(self._validator.json_schema())

    def validate(self, value: Any) -> Any:
        if not isinstance(self._declared, dict):
            return validate_type(self._validator, value)
        if problems := [(each.instance_path, each.message) for each in self._validator.iter_errors(to_json(value))]:
            raise _invalid(problems)
        return value


def _refuse_remote_schema(uri: str) -> Any:
    raise ValueError(f"a schema may not refer to {uri}")
