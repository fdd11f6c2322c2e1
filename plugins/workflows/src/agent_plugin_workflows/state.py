"""The fields of a state, and how updates are folded into them."""

from __future__ import annotations

import copy
import dataclasses
import hashlib
import operator
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict

from agent_core import AgentError, ConfigError, Json, Message, suggestion

from .values import RemoveMessage

Reducer = Callable[[Any, Any], Any]
WHOLE = "__state__"  # the one field of a state that is no record, such as an int
_AUTOMATIC = "auto-"
_ROLES: Json = {"human": "user", "ai": "assistant"}


def append(old: list[Any], new: Any) -> list[Any]:
    """A reducer for a list: return `old` followed by the items of the list `new`, or by `new` as one item."""
    return [*old, *new] if isinstance(new, list) else [*old, new]


def merge(old: Json, new: Json) -> Json:
    """A reducer for a dict: return `old` with the keys of `new` added or replaced. Nested dicts are not merged."""
    return {**old, **new}


def last(old: Any, new: Any) -> Any:
    """A reducer that overwrites: return `new`. When several nodes write in one step, the last scheduled wins."""
    return new


def add_messages(old: list[Message], new: Any) -> list[Message]:
    """A reducer for a conversation: a message replaces the one with its `id`, and any other is added and given an id.

    Args:
        old: The messages so far.
        new: One message or a list, each a `Message`, a user's text, `(role, text)` or a dict with "role", "content"
            and perhaps "id", or a `RemoveMessage`. None removes all messages.

    Raises:
        ConfigError: A message to remove is not there.
    """
    if new is None:
        return []
    messages: list[Message] = []
    if old and not (getattr(old[0], "id", "") and getattr(old[-1], "id", "")):
        old, new = [], append(old, new)
    messages += old
    places: dict[str, int] | None = None  # only if it is needed: most updates just add
    removed = set()
    for given in append([], new):
        message = given if isinstance(given, RemoveMessage) else _message(given)
        if message.id and places is None:
            places = {each.id: place for place, each in enumerate(messages)}
        if isinstance(message, RemoveMessage):
            if message.id not in (places or ()):
                raise ConfigError(f"There is no message with the id {message.id!r} to remove.")
            removed.add(message.id)
        elif places and message.id in places:
            messages[places[message.id]] = message
            removed.discard(message.id)
        else:
            messages.append(message if message.id else _with_id(message, messages))
            if places is not None:
                places[messages[-1].id] = len(messages) - 1
    return [each for each in messages if each.id not in removed] if removed else messages


def _with_id(message: Message, before: list[Message]) -> Message:
    """The same conversation gets the same ids, so that caches hit and a step that runs again agrees with itself."""
    seed = f"{before[-1].id if before else ''} {message.role} {message.text}"
    return dataclasses.replace(message, id=_AUTOMATIC + hashlib.sha256(seed.encode(errors="replace")).hexdigest()[:16])


def _message_changes(before: list[Message], after: list[Message]) -> list[Message | RemoveMessage]:
    """New messages lose their automatic ids, or two subgraphs that say the same would replace each other's."""
    known, kept = {each.id: each for each in before}, {each.id for each in after}
    changes: list[Message | RemoveMessage] = [RemoveMessage(id) for id in known if id not in kept]
    for each in after:
        if each.id not in known and each.id.startswith(_AUTOMATIC):
            changes.append(dataclasses.replace(each, id=""))
        elif known.get(each.id) != each:
            changes.append(each)
    return changes


def _message(given: Any) -> Message:
    if isinstance(given, Message):
        return given
    if isinstance(given, Mapping):
        message = _message((given.get("role", "user"), given.get("content") or given.get("text", "")))
        return dataclasses.replace(message, id=str(given.get("id") or ""))
    role, *rest = ("user", given) if isinstance(given, str) else given
    return Message(_ROLES.get(role, role), *rest)


_ADDING = (append, add_messages, operator.add)
_COPYING = (*_ADDING, merge, operator.or_)


class AgentState(TypedDict, total=False):
    """The fields that agent nodes read and write unless told otherwise. Subclass it to add your own.

    Attributes:
        user_input: The request of this turn.
        last_response: The latest answer of any node.
        messages: The requests and answers so far. Updates are appended, or replace the message with their id.
        node_responses: Each node's latest answer, by its name. Updates are merged.
        metadata: Anything else. Updates are merged.
    """

    user_input: str
    last_response: Annotated[str, last]
    messages: Annotated[list[Message], add_messages]
    node_responses: Annotated[dict[str, str], merge]
    metadata: Annotated[dict[str, Any], merge]


class Schema:
    """A state is a TypedDict, dataclass or pydantic model, `dict` for any keys, or any other type as one value."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.is_open = (typing.get_origin(kind) or kind) is dict
        self.is_model = hasattr(kind, "model_fields")
        self.is_object = self.is_model or dataclasses.is_dataclass(kind)
        self.is_record = self.is_open or self.is_object or hasattr(kind, "__total__")
        self.types: dict[str, Any] = {}
        self.reducers: dict[str, Reducer] = {}
        self.defaults: Json = {}  # for a state whose type cannot hold any
        for name, hint in self._hints().items():
            while typing.get_origin(hint) in (typing.Required, typing.NotRequired):
                hint = typing.get_args(hint)[0]
            if typing.get_origin(hint) is Annotated:
                hint, *notes = typing.get_args(hint)
                for reducer in filter(callable, notes):
                    self.reducers[name] = reducer
            self.types[name] = hint

    def _hints(self) -> dict[str, Any]:
        if self.is_open or not self.is_record:
            return {} if self.is_open else {WHOLE: self.kind}
        if self.is_model:
            return {name: each.rebuild_annotation() for name, each in self.kind.model_fields.items()}
        try:
            hints = typing.get_type_hints(self.kind, include_extras=True)
        except NameError as error:
            raise ConfigError(f"The state {self.kind.__name__} has a type that cannot be found: {error}.") from None
        if self.is_object:
            return {each.name: hints[each.name] for each in dataclasses.fields(self.kind) if each.init}
        return hints

    def has(self, name: str) -> bool:
        return self.is_open or name in self.types

    def view(self, values: Json) -> Any:
        """The state as nodes see it."""
        if self.is_object:
            return self.kind(**values) if not self.is_model else self.kind.model_construct(**values)
        return dict(values) if self.is_record else values.get(WHOLE)

    def fields_of(self, update: Any, who: str) -> Json:
        """An update as a dict, checked against the fields."""
        if update is None:
            return {}
        if not self.is_record:
            return {WHOLE: update}
        if type(update) is not dict:
            if self.is_object and isinstance(update, self.kind):
                return {name: getattr(update, name) for name in self.types}
            if not isinstance(update, Mapping):
                raise ConfigError(f"{who} must be a dict of state fields, not {type(update).__name__}.")
            update = dict(update)
        if not (self.is_open or update.keys() <= self.types.keys()):
            name = next(name for name in update if name not in self.types)
            hint = suggestion(str(name), self.types)
            raise ConfigError(f"{who} has {name!r}, which is no state field.{hint} Fields: {', '.join(self.types)}.")
        return typing.cast("Json", update)

    def initial(self, given: Json) -> Json:
        """The first values: the input, then defaults, then empty values for fields with a reducer."""
        values = copy.deepcopy(self.defaults) | given
        for name, reducer in self.reducers.items():
            if name in given and reducer in (append, add_messages):
                values[name] = reducer([], given[name])
        if self.is_object:
            values = self._validated(values, "The input")
        for name in self.reducers.keys() - values.keys():
            kind = typing.get_origin(self.types[name]) or self.types[name]
            if kind in (list, dict, set, tuple, str) or (kind in (int, float) and self.reducers[name] is operator.add):
                values[name] = kind()
        return values

    def _validated(self, values: Json, who: str) -> Json:
        try:
            state = self.kind.model_validate(values, by_name=True) if self.is_model else self.kind(**values)
        except (TypeError, ValueError) as error:
            faults = error.errors() if hasattr(error, "errors") else ()
            why = "; ".join(f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in faults) or error
            raise ConfigError(f"{who} does not fit {self.kind.__name__}: {why}") from None
        return {name: getattr(state, name) for name in self.types}

    def apply(self, values: Json, updates: Sequence[tuple[str, Json]]) -> Json:
        """New values after one step's updates, each given with the name of its node."""
        writes: dict[str, list[Any]] = {}
        for _, update in updates:
            for name, value in update.items():
                writes.setdefault(name, []).append(value)
        values = dict(values)
        for name, written in writes.items():
            if reducer := self.reducers.get(name):
                values[name] = self._fold(name, reducer, values, written)
            elif len(written) == 1:
                values[name] = written[0]
            else:
                first, second, *_ = (node for node, update in updates if name in update)
                raise AgentError(
                    f"The nodes {first} and {second} both wrote {name!r} in one step. "
                    "Give that field a reducer, such as Annotated[list, operator.add]."
                )
        if self.is_model and writes:
            checked = self._validated(values, f"The update from {updates[0][0]}")
            values |= {name: checked[name] for name in writes}
        return values

    def lengths(self, values: Json) -> dict[str, int]:
        """Of the lists that updates add to."""
        return {
            name: len(values[name])
            for name, reducer in self.reducers.items()
            if reducer in _ADDING and type(values.get(name)) is list
        }

    def replaced(self, updates: Sequence[tuple[str, Json]]) -> set[str]:
        """The written fields that may have been changed in place, so that the old value is no guide."""
        return {name for _, update in updates for name in update if self.reducers.get(name) not in _COPYING}

    def _fold(self, name: str, reducer: Reducer, values: Json, written: list[Any]) -> Any:
        value, *written = [values[name], *written] if name in values else written
        try:
            # The usual reducers copy all that came before, which would make a wide fan-out quadratic.
            if reducer is add_messages and None not in written:
                return add_messages(value, [item for new in written for item in append([], new)])
            if type(value) is list and reducer in _ADDING and None not in written:
                return value + [item for new in written for item in reducer([], new)]
            if type(value) is dict and reducer in (operator.or_, merge):
                return value | {key: item for new in written for key, item in reducer({}, new).items()}
            for new in written:
                value = reducer(value, new)
        except TypeError as error:
            raise AgentError(f"The reducer of {name!r} cannot take what a node wrote: {error}") from error
        return value

    def changes(self, before: Json, after: Json) -> Json:
        """The update that turns one set of values into another, as far as this state has their fields."""
        return {
            name: self._difference(name, before.get(name), value)
            for name, value in after.items()
            if self.has(name) and (name not in before or (value is not before[name] and value != before[name]))
        }

    def _difference(self, name: str, before: Any, after: Any) -> Any:
        """The update that makes this field's reducer add what turned `before` into `after`."""
        reducer = self.reducers.get(name)
        if reducer in (None, last) or type(before) is not type(after):
            return after
        if reducer is add_messages and isinstance(after, list):
            return _message_changes(add_messages([], before), add_messages([], after))
        sequence = isinstance(after, list) or (isinstance(after, str | tuple) and reducer is operator.add)
        if sequence and after[: len(before)] == before:
            return after[len(before) :]
        if isinstance(after, dict):
            return {key: item for key, item in after.items() if key not in before or before[key] != item}
        return after - before if reducer is operator.add and isinstance(after, int | float) else after
