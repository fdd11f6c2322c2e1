"""Tool schemas in the forms that servers accept. Arguments are still validated against the original."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import orjson

from .._base.messages import Json

if TYPE_CHECKING:
    from .._contracts.tools import Tool

_MOST_NODES = 5000
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_NOT_AT_ROOT = ("$ref", *_COMBINATORS, "not", "enum", "if", "then", "else")
_PLAIN = ("type", "description", "enum", "required", "minimum", "maximum", "minItems", "maxItems")
_MEANINGLESS = ("$schema", "$id", "$comment", "$defs", "definitions", "title", "discriminator")


class Untranslatable(Exception):
    """Its text completes the sentence "The tool is not offered: "."""


def translated(tool: Tool, *, plain: bool) -> Tool:
    """The tool with one object at the root of its schema. `plain` also leaves only the keywords that all accept."""
    key = "plain schema" if plain else "object schema"
    if key not in tool.wire:
        try:
            schema = _object_root(tool.schema, tool.schema)
            schema = _Inliner(tool.schema).plain(schema, ()) if plain else schema
        except RecursionError:
            raise Untranslatable("its schema refers to itself without end.") from None
        tool.wire[key] = None if schema == tool.schema else tool.replace(schema=schema)
    other: Tool | None = tool.wire[key]
    return other or tool


def _object_root(schema: Json, root: Json) -> Json:
    """No vendor takes a union at the root, so its branches are merged, and what they require is put in words."""
    if "$ref" in schema:
        return _object_root(_target(schema["$ref"], root) | _without(schema, "$ref"), root)
    if schema.get("type", "object") != "object" and "object" not in schema["type"]:
        raise Untranslatable("its arguments are not an object.")
    merged = _without(schema, *_NOT_AT_ROOT) | {"type": "object"}
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    notes = [note(keyword, schema[keyword]) for keyword in ("not", "enum", "if", "then", "else") if keyword in schema]
    for keyword in _COMBINATORS:
        branches = [_object_root(each, root) for each in schema.get(keyword, ()) if isinstance(each, dict)]
        for name in dict.fromkeys(name for branch in branches for name in branch["properties"]):
            forms = [branch["properties"][name] for branch in branches if name in branch["properties"]]
            forms = [form for index, form in enumerate(forms) if form not in forms[:index]]
            properties.setdefault(name, forms[0] if len(forms) == 1 else {keyword.replace("one", "any"): forms})
        needs = [branch.get("required", []) for branch in branches]
        required += [name for need in needs for name in need if keyword == "allOf" or all(name in n for n in needs)]
        if keyword != "allOf" and any(needs):
            notes.append("Give " + ", or ".join(" and ".join(need) or "none of them" for need in needs) + ".")
    merged |= {"properties": properties} | ({"required": list(dict.fromkeys(required))} if required else {})
    return with_notes(merged, notes)


class _Inliner:
    def __init__(self, root: Json) -> None:
        self._root, self._nodes = root, 0

    def plain(self, schema: Any, path: tuple[str, ...]) -> Json:
        self._nodes += 1
        if self._nodes > _MOST_NODES:
            raise Untranslatable(f"its schema has more than {_MOST_NODES:,} parts once references are resolved.")
        if not isinstance(schema, dict):
            return {}
        if reference := schema.get("$ref"):
            if reference in path:
                raise Untranslatable("its schema refers to itself, which this server cannot take.")
            return self.plain(_target(reference, self._root) | _without(schema, "$ref"), (*path, reference))
        if len(schema.get("allOf", ())) == 1:
            return self.plain(schema["allOf"][0] | _without(schema, "allOf"), path)
        if isinstance(types := schema.get("type"), list):
            rest = _without(schema, "type", "description")
            branches = [rest | {"type": name} for name in types]
            return self.plain(_without(schema, "type", *rest) | {"anyOf": branches}, path)
        plain: Json = {}
        notes = []
        for keyword, value in schema.items():
            if keyword == "properties":
                plain[keyword] = {name: self.plain(item, path) for name, item in value.items()}
            elif keyword == "items" and isinstance(value, dict):
                plain[keyword] = self.plain(value, path)
            elif keyword in ("anyOf", "oneOf"):
                forms = [form for each in value if (form := self.plain(each, path)).get("type") != "null"]
                notes += ["May be null."] if len(forms) < len(value) else []
                plain = (forms[0] if len(forms) == 1 else {"anyOf": forms} if forms else {}) | plain
            elif keyword == "const" and isinstance(value, str):
                plain |= {"type": "string", "enum": [value]}
            elif keyword in _PLAIN and (keyword != "enum" or all(isinstance(each, str) for each in value)):
                plain[keyword] = value
            elif keyword not in _MEANINGLESS and not (keyword == "additionalProperties" and isinstance(value, bool)):
                notes.append(note(keyword, self.plain(value, path) if keyword == "additionalProperties" else value))
        if plain.get("type") == "array":
            plain.setdefault("items", {})
        return with_notes(plain, notes)


def _target(reference: str, root: Json) -> Json:
    target: Any = root
    try:
        for part in reference.split("/")[1:]:
            target = target[int(part) if isinstance(target, list) else part.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        target = None
    if not (reference.startswith("#") and isinstance(target, dict)):
        raise Untranslatable(f"its schema refers to {reference}, which is not part of it.")
    return target


def _without(schema: Json, *keywords: str) -> Json:
    return {keyword: value for keyword, value in schema.items() if keyword not in keywords}


def note(keyword: str, value: Any) -> str:
    return f"({keyword}: {orjson.dumps(value).decode()})"


def with_notes(schema: Json, notes: list[str]) -> Json:
    return schema | {"description": " ".join([schema.get("description", ""), *notes]).strip()} if notes else schema
