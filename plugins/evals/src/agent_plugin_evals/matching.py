"""Comparing text, data and tool trajectories."""

# ruff: noqa: RUF012 - pydantic copies the defaults of fields

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from .scoring import Outcome, Score
from .sets import Call, Data, Strict, Text


def brief(value: Any, limit: int = 200) -> str:
    text = json.dumps(value, ensure_ascii=False, default=str)
    return text if len(text) <= limit else f"{text[:limit]}…"


class TextRule(Strict):
    match: Literal["exact", "contains", "regex", "any"] = "exact"
    ignore_case: bool = False

    def holds(self, expected: str, actual: str) -> bool:
        if self.match == "regex":
            return bool(re.search(expected, actual, re.IGNORECASE if self.ignore_case else 0))
        if self.ignore_case:
            expected, actual = expected.casefold(), actual.casefold()
        if self.match == "contains":
            return expected in actual
        return self.match == "any" or expected.strip() == actual.strip()


class DataRule(Strict):
    """`ignore` and `only` hold paths such as `user.created`."""

    skip: bool = False
    ignore: list[str] = []
    only: list[str] = []
    tolerance: float = Field(default=1e-6, ge=0)

    def difference(self, expected: Any, actual: Any, path: str = "") -> str:
        """The first place where they differ, or nothing."""
        if self.skip or not self._compared(path):
            return ""
        if isinstance(expected, dict) and isinstance(actual, dict):
            for key in expected | actual:
                below = f"{path}.{key}" if path else key
                if (key in expected) != (key in actual) and self._compared(below):
                    return f"{below} is {'missing' if key in expected else 'not expected'}"
                if found := self.difference(expected.get(key), actual.get(key), below):
                    return found
            return ""
        if isinstance(expected, list) and isinstance(actual, list) and len(expected) == len(actual):
            return next(filter(None, map(self.difference, expected, actual, [path] * len(actual))), "")
        if {type(expected), type(actual)} <= {int, float}:
            same = abs(expected - actual) <= self.tolerance
        else:
            same = expected == actual and isinstance(expected, bool) == isinstance(actual, bool)
        return "" if same else f"{path or 'it'} is {brief(actual)}, not {brief(expected)}"

    def _compared(self, path: str) -> bool:
        related = (f"{path}.".startswith(f"{each}.") or each.startswith(f"{path}.") for each in self.only)
        return path not in self.ignore and (not (self.only and path) or any(related))


class ExpectedCall(Strict):
    name: Text
    arguments: Data = None
    result: Data = None
    name_rule: TextRule = TextRule()
    arguments_rule: DataRule = DataRule()
    result_rule: DataRule = DataRule()

    def difference(self, call: Call) -> str:
        if not self.name_rule.holds(self.name, call.name):
            return "it was not called"
        if self.arguments is not None and (found := self.arguments_rule.difference(self.arguments, call.arguments)):
            return f"in its arguments, {found}"
        if self.result is None or (isinstance(call.result, str) and call.result == brief(self.result, 10**6)):
            return ""
        return (found := self.result_rule.difference(self.result, call.result)) and f"in its result, {found}"


class Trajectory(Strict):
    calls: list[
        Annotated[ExpectedCall, BeforeValidator(lambda call: {"name": call} if isinstance(call, str) else call)]
    ]
    ordered: bool = True
    subset: bool = False


def score_trajectory(outcome: Outcome, wanted: Trajectory) -> Score:
    calls = outcome.calls
    unmatched = (_first_out_of_order if wanted.ordered else _first_unpaired)(wanted.calls, calls)
    made = f"The calls were: {', '.join(call.name for call in calls[:30]) or 'none'}."
    if unmatched is not None:
        named = (call for call in calls if unmatched.name_rule.holds(unmatched.name, call.name))
        why = next((unmatched.difference(call) or "not in that place" for call in named), "it was not called")
        return Score(0, f"Expected {unmatched.name}: {why}. {made}")
    if len(calls) > len(wanted.calls) and not wanted.subset:
        return Score(0, f"Expected {len(wanted.calls)} calls, not {len(calls)}. {made}")
    return Score(1)


def _first_out_of_order(expected: Sequence[ExpectedCall], calls: Sequence[Call]) -> ExpectedCall | None:
    rest = iter(calls)
    return next((each for each in expected if all(map(each.difference, rest))), None)


def _first_unpaired(expected: Sequence[ExpectedCall], calls: Sequence[Call]) -> ExpectedCall | None:
    """A bipartite matching, since a loose expectation must not use up the call that a strict one needs."""
    fits = [[number for number, call in enumerate(calls) if not each.difference(call)] for each in expected]
    owners: dict[int, int] = {}

    def pair(index: int, tried: set[int]) -> bool:
        for number in sorted(fits[index], key=owners.__contains__):
            if number not in tried:
                tried.add(number)
                if number not in owners or pair(owners[number], tried):
                    owners[number] = index
                    return True
        return False

    return next((each for index, each in enumerate(expected) if not pair(index, set())), None)


def json_in(text: str) -> Any:
    """The JSON that is the whole text, or its one fenced block. Raises `ValueError`."""
    blocks = re.findall(r"^```(?:json)?[ \t]*\n(.*?)^```", text, re.DOTALL | re.MULTILINE | re.IGNORECASE)
    return json.loads(blocks[0] if len(blocks) == 1 else text)
