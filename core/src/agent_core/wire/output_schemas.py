"""An answer's schema in the strict form that every vendor's constrained decoding accepts."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import orjson

from .._base.messages import Json
from .tool_schemas import Untranslatable, note, with_notes

if TYPE_CHECKING:
    from .._contracts.models import Request

_KEPT = ("type", "description", "enum", "const", "$ref")
_DROPPED = ("$schema", "$id", "$comment", "title", "discriminator", "required", "additionalProperties")
_FORMATS = ("date-time", "time", "date", "duration", "email", "hostname", "ipv4", "ipv6", "uuid")


def with_strict_schema(request: Request, *, native: bool) -> Request:
    """The request with its schema made strict or, where that cannot be, moved into the system prompt."""
    schema = request.output_schema or {}
    try:
        if native and (strict := _strict(_at_root(schema))).get("type") == "object":
            return replace(request, output_schema=strict)
    except Untranslatable:
        pass
    asked = f"Give your final answer as JSON alone, to this schema: {orjson.dumps(schema).decode()}"
    return replace(request, system=f"{request.system}\n\n{asked}".lstrip(), output_schema=None)


def _at_root(schema: Json) -> Json:
    """pydantic gives a recursive model as a bare reference, and vendors want an object there."""
    target = schema.get("$defs", {}).get(schema.get("$ref", "").removeprefix("#/$defs/"))
    return {**target, "$defs": schema["$defs"]} if target else schema


def _strict(schema: Any) -> Json:
    if not (isinstance(schema, dict) and schema.keys() & {"type", "$ref", "anyOf", "oneOf", "enum", "const"}):
        raise Untranslatable("a value may be anything")
    if "$ref" in schema:  # which may have nothing beside it
        return {"$ref": schema["$ref"]}
    strict: Json = {}
    notes = []
    for keyword, value in schema.items():
        if keyword in ("properties", "$defs", "definitions"):
            strict[keyword] = {name: _strict(each) for name, each in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            strict["anyOf"] = [_strict(each) for each in value]
        elif keyword == "items":
            strict[keyword] = _strict(value)
        elif keyword in _KEPT or (keyword == "format" and value in _FORMATS):
            strict[keyword] = value
        elif keyword not in _DROPPED:
            notes.append(note(keyword, value))
    types = schema.get("type", ())
    if "object" in types:
        if "properties" not in schema or schema.get("additionalProperties"):
            raise Untranslatable("an object may have any keys")
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    if "array" in types and "items" not in schema:
        raise Untranslatable("a list may hold anything")
    return with_notes(strict, notes)
