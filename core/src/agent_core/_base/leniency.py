"""Reading arguments as they were meant, where there is only one way to read them."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from typing import Any

from .calls import parse_call
from .messages import Json

_JSON_TYPES = {list: "array", dict: "object", bool: "boolean", int: "integer", float: "number"}
_LONGEST_USAGE = 300


def folded(name: str) -> str:
    """One form for `TodoWrite` and `todo_write`. Flags such as `-C` and `-c` stay apart."""
    return name if name.startswith("-") else re.sub("[_-]", "", name.lower())


def respelled(arguments: Json, names: Collection[str], aliases: Mapping[str, str]) -> Json:
    """The arguments under `names`. Two spellings that disagree both stay, so that validation refuses them."""
    ours = {folded(name): name for name in names} | {folded(alias): name for alias, name in aliases.items()}
    result = {key: value for key, value in arguments.items() if key in names}
    for key, value in arguments.items():
        name = key if key in names else ours.get(folded(key), key)
        if result.get(name) is None:
            result[name] = value
        elif value is not None and result[name] != value:
            result[key] = value
    return result


def unquoted(arguments: Json, schema: Json) -> Json:
    """JSON that was sent inside a string, such as "[4, 5]", is parsed where the schema takes no string."""
    properties, parsed = schema.get("properties"), {}
    for name, value in arguments.items() if isinstance(properties, dict) else ():
        types = _types_of(properties.get(name), schema) if isinstance(value, str) and properties else ()
        if types and "string" not in types:
            inside = parse_call("", "", f'{{"value":{value}}}').arguments
            kind = _JSON_TYPES.get(type(inside["value"])) if len(inside) == 1 else None
            if kind in types or (kind == "integer" and "number" in types):
                parsed[name] = inside["value"]
    return arguments | parsed if parsed else arguments


def usage(schema: Json) -> str:
    """The arguments on one line, such as `path: string, limit?: integer`."""
    parts = []
    for name, each in schema.get("properties", {}).items():
        mark = "" if name in schema.get("required", ()) else "?"
        types = "|".join(kind for kind in _types_of(each, schema) if kind != "null")
        parts.append(f"{name}{mark}: {types or 'any'}")
    line = ", ".join(parts) or "no arguments"
    return line if len(line) <= _LONGEST_USAGE else f"{line[:_LONGEST_USAGE].rpartition(',')[0]} and more"


def _types_of(schema: Any, root: Json, depth: int = 0) -> list[str]:
    """The JSON types that a schema takes; none if it does not say."""
    if not isinstance(schema, dict) or depth > 4:
        return []
    if declared := schema.get("type"):
        return list(map(str, declared)) if isinstance(declared, list) else [str(declared)]
    if isinstance(reference := schema.get("$ref"), str):
        return _types_of(root.get("$defs", {}).get(reference.removeprefix("#/$defs/")), root, depth + 1)
    choices = [_types_of(choice, root, depth + 1) for choice in schema.get("anyOf") or schema.get("oneOf") or ()]
    return [kind for types in choices for kind in types] if all(choices) else []
