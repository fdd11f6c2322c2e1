"""State as JSON. What JSON lacks is tagged, so that it comes back as it was; reading never imports a module."""

from __future__ import annotations

import base64
import dataclasses
import datetime
import enum
import json
import sys
import typing
from collections.abc import Callable, Iterable
from decimal import Decimal
from pathlib import Path
from typing import Any
from uuid import UUID
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from agent_core import StoreError

_PLAIN = frozenset((str, int, float, bool, type(None)))


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError:
        raise StoreError(f"The saved state uses the time zone {name}, which is unknown here. Install tzdata.") from None


def _zone_name(zone: datetime.tzinfo | None) -> str:
    """Of a `ZoneInfo`, or of dateutil's zone, which knows only its file."""
    return getattr(zone, "key", None) or str(getattr(zone, "_filename", "")).partition("zoneinfo/")[2]


_AS_TEXT: dict[str, tuple[type, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "bytes": (bytes, lambda data: base64.b64encode(data).decode(), base64.b64decode),
    "datetime": (datetime.datetime, datetime.datetime.isoformat, datetime.datetime.fromisoformat),
    "date": (datetime.date, str, datetime.date.fromisoformat),
    "time": (datetime.time, str, datetime.time.fromisoformat),
    "timedelta": (datetime.timedelta, datetime.timedelta.total_seconds, lambda s: datetime.timedelta(seconds=s)),
    "zone": (ZoneInfo, _zone_name, _zone),
    "decimal": (Decimal, str, Decimal),
    "uuid": (UUID, str, UUID),
    "path": (Path, str, Path),
}
_COLLECTIONS = {"tuple": tuple, "set": set, "frozenset": frozenset, "dict": dict}
dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode  # orjson would turn NaN into null


class Codec:
    """`hints` are the state's types and `modules` those of the nodes: where to look for the class of a value."""

    def __init__(self, hints: Iterable[Any], modules: Iterable[str]) -> None:
        self._modules = list(modules)
        self._classes: dict[tuple[str, str], Any] = {}
        self._declared: dict[str, Any] = {}
        for hint in hints:
            self._learn(hint)

    def _learn(self, hint: Any) -> None:
        if _is_storable(hint):
            self._declared[hint.__qualname__] = hint
            self._modules.append(hint.__module__)
        for inner in typing.get_args(hint):
            self._learn(inner)

    def encode(self, value: Any) -> Any:
        kind = type(value)
        if kind in _PLAIN:
            return value
        if kind is list:
            return [self.encode(item) for item in value]
        if isinstance(value, dict):
            if "$" not in value and all(type(key) is str for key in value):
                return {key: self.encode(item) for key, item in value.items()}
            return {"$": "dict", "value": [self.encode(list(pair)) for pair in value.items()]}
        if kind in (tuple, set, frozenset):
            return {"$": kind.__name__, "value": self.encode(list(value))}
        if _is_storable(kind):
            self._classes[kind.__module__, kind.__qualname__] = kind
            return {"$": f"{kind.__module__}:{kind.__qualname__}", "value": self.encode(_contents(value))}
        for tag, (base, write, _) in _AS_TEXT.items():
            if isinstance(value, base):
                return {"$": tag, "value": write(value), **_clock_of(value)}
        raise StoreError(
            f"A value of type {kind.__name__} cannot be saved. Keep JSON data, dataclasses or pydantic models "
            "in a workflow's state."
        )

    def decode(self, data: Any) -> Any:
        if type(data) is list:
            return [self.decode(item) for item in data]
        if type(data) is not dict:
            return data
        if "$" not in data:
            return {key: self.decode(item) for key, item in data.items()}
        tag, value = data["$"], self.decode(data["value"])
        if tag in _COLLECTIONS:
            return _COLLECTIONS[tag](value)
        if tag in _AS_TEXT:
            value = _AS_TEXT[tag][2](value)
            if "zone" in data:
                value = value.replace(tzinfo=_zone(data["zone"]))
            return value.replace(fold=1) if "fold" in data else value
        kind = self._find(*tag.split(":"))
        try:
            return _rebuilt(kind, value)
        except (TypeError, ValueError) as error:
            raise StoreError(f"A saved {kind.__name__} no longer fits its class: {error}") from error

    def _find(self, module: str, name: str) -> Any:
        """A script is `__main__` in one process and has another name in the next, so the module is only a hint."""
        found = [self._classes.get((module, name)), _member(module, name), self._declared.get(name)]
        for kind in (*found, *(_member(each, name) for each in self._modules)):
            if _is_storable(kind):
                self._classes[module, name] = kind
                return kind
        raise StoreError(f"The saved state holds a {name}, which is not defined here. Import {module} first.")


def _clock_of(value: Any) -> dict[str, Any]:
    """What ISO 8601 leaves out. With only an offset, a time would not follow its zone across a clock change."""
    if not isinstance(value, datetime.datetime | datetime.time):
        return {}
    clock = {"zone": _zone_name(value.tzinfo), "fold": value.fold}
    return {name: part for name, part in clock.items() if part}


def _member(module: str, name: str) -> Any:
    found: Any = sys.modules.get(module)
    for part in name.split("."):
        found = getattr(found, part, None)
    return found


def _is_storable(kind: Any) -> bool:
    marks = ("__dataclass_fields__", "model_construct", "_asdict", "__members__")
    return isinstance(kind, type) and any(hasattr(kind, mark) for mark in marks)


def _contents(value: Any) -> Any:
    if isinstance(value, enum.Enum):
        return value.value
    if dataclasses.is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value) if hasattr(value, each.name)}
    return value._asdict() if hasattr(value, "_asdict") else dict(value)


def _rebuilt(kind: Any, contents: Any) -> Any:
    if issubclass(kind, enum.Enum):
        return kind(contents)
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    later = {each.name: contents.pop(each.name) for each in fields if not each.init and each.name in contents}
    value = getattr(kind, "model_construct", kind)(**contents)
    for name, item in later.items():
        object.__setattr__(value, name, item)
    return value
