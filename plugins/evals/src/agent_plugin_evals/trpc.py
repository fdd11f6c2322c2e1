"""The evaluation sets and metrics files of tRPC-Agent-Go, as data in our own format."""

# ruff: noqa: RUF012 - pydantic copies the defaults of fields

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, Literal, Self

from agent_core import ConfigError, Json, suggestion
from pydantic import ConfigDict, Field, TypeAdapter, model_validator
from pydantic.alias_generators import to_camel

from .sets import Share, Strict, explained

_JUDGES = {
    "llm_final_response": "Does the answer agree with the reference answer in every fact that was asked for?",
    "llm_hallucinations": "Is every factual claim of the answer supported by the prompt or the tool results?",
    "llm_rubric_response": "",
    "llm_rubric_critic": "",
    "llm_rubric_knowledge_recall": "",
}
_TRAJECTORY, _RESPONSE = "tool_trajectory_avg_score", "final_response_avg_score"


class _Camel(Strict):
    model_config = ConfigDict(alias_generator=to_camel, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _in_one_spelling(cls, data: Any) -> Any:
        """Go writes null for what is not set. Older releases wrote snake_case, and some parts in other shapes."""
        if not isinstance(data, dict):
            return data
        given = {key: value for key, value in data.items() if value is not None}
        spelt = {to_camel(key) if "_" in str(key) else key: value for key, value in given.items()}
        if len(spelt) < len(given):
            raise ValueError("a key is given twice, in two spellings")
        return cls._reshaped(spelt)

    @classmethod
    def _reshaped(cls, data: Json) -> Json:
        return data


class _Described(_Camel):
    """Keys that say nothing about what passes."""

    name: str = ""
    description: str = ""
    creation_timestamp: Any = None


class _Part(_Camel):
    text: str


class _Content(_Camel):
    role: str = ""
    content: str = ""
    parts: list[_Part] = []

    @model_validator(mode="after")
    def _joined(self) -> Self:
        if len(self.model_fields_set & {"content", "parts"}) != 1:
            raise ValueError("it needs either content or parts")
        self.content = "\n".join(part.text for part in self.parts) or self.content
        return self


class _Tool(_Camel):
    id: str = ""
    name: str
    arguments: Any = None
    result: Any = None

    @classmethod
    def _reshaped(cls, data: Json) -> Json:
        if isinstance(function := data.get("function"), dict):
            data = {key: value for key, value in data.items() if key not in ("type", "function", "index")} | function
            if isinstance(data.get("arguments"), str):
                data["arguments"] = json.loads(data["arguments"])
        return _renamed(data, {"args": "arguments"})


class _ToolResponse(_Camel):
    id: str = ""
    role: str = ""
    name: str = ""
    response: Any = None

    @classmethod
    def _reshaped(cls, data: Json) -> Json:
        return _renamed(data, {"toolId": "id", "toolName": "name", "content": "response"})


class _Steps(_Camel):
    """Calls and their results in two lists, paired by id, or else by name and order."""

    tool_uses: list[_Tool] = []
    tool_responses: list[_ToolResponse] = []
    intermediate_responses: Any = None

    @classmethod
    def _reshaped(cls, data: Json) -> Json:
        return _renamed(data, {"toolCalls": "toolUses"})

    @model_validator(mode="after")
    def _paired(self) -> Self:
        unanswered = list(self.tool_uses)
        for each in self.tool_responses:
            fitting = (call.id == each.id if call.id and each.id else call.name == each.name for call in unanswered)
            if (index := next((index for index, fits in enumerate(fitting) if fits), None)) is None:
                raise ValueError(f"the tool response {each.id or each.name!r} belongs to no call")
            unanswered.pop(index).result = each.response
        return self


def _renamed(data: Json, names: Mapping[str, str]) -> Json:
    """A key whose new name is taken stays, and so is refused."""
    return {key if names.get(key) in data else names.get(key, key): value for key, value in data.items()}


class _Mocks(_Camel):
    actual: list[_Tool] = []
    expected: list[_Tool] = []


class _Invocation(_Described):
    invocation_id: str = ""
    user_content: _Content
    final_response: _Content | None = None
    tools: list[_Tool] | None = None
    tool_mock: _Mocks = _Mocks()
    intermediate_responses: Any = None
    intermediate_data: _Steps | None = None

    @model_validator(mode="after")
    def _with_tools(self) -> Self:
        if self.intermediate_data and self.intermediate_data.tool_uses:
            if self.tools:
                raise ValueError("it lists calls both in tools and in intermediateData")
            self.tools = self.intermediate_data.tool_uses
        return self


class _Scenario(_Camel):
    driver: Literal["actual"] = "actual"
    starting_prompt: str
    conversation_plan: str
    stop_signal: str = "</finished>"
    max_allowed_invocations: int = 8


class _SessionInput(_Camel):
    app_name: str = ""
    user_id: str = ""
    state: Json | None = None


class _Rubric(_Camel):
    id: str = ""
    type: str = ""
    description: str = ""
    metric_name: str = ""
    content: dict[Literal["text"], str] = {}


class _Case(_Described):
    eval_id: str
    eval_mode: Literal["", "trace"] = ""
    context_messages: list[_Content] = []
    conversation: list[_Invocation] = []
    actual_conversation: list[_Invocation] = []
    conversation_scenario: _Scenario | None = None
    session_input: _SessionInput = _SessionInput()
    rubrics: list[_Rubric] = []


class _Set(_Described):
    eval_set_id: str = ""
    eval_cases: list[_Case]


class _Match(_Camel):
    ignore: bool = False
    match_strategy: Literal["exact", "contains", "regex"] = "exact"
    case_insensitive: bool = False
    ignore_tree: Json = {}
    only_tree: Json = {}
    number_tolerance: float = 1e-6


class _Strategy(_Camel):
    name: _Match = _Match()
    arguments: _Match = _Match()
    result: _Match | None = None
    response: _Match = _Match()  # the older name of `result`


class _Trajectory(_Camel):
    order_sensitive: bool = False
    order_insensitive: bool = True
    subset_matching: bool = False
    default_strategy: _Strategy = _Strategy()
    tool_strategy: dict[str, _Strategy] = {}


class _Rouge(_Camel):
    rouge_type: str = "rouge1"
    measure: str = "f1"
    threshold: dict[Literal["precision", "recall", "f1"], Share] = {}


class _Response(_Camel):
    text: _Match | None = None
    data: _Match | None = Field(default=None, alias="json")
    rouge: _Rouge | None = None


class _Judge(_Camel):
    judge_model: Json = {}  # only numSamples counts: a file does not get to say where keys and answers are sent
    rubrics: list[_Rubric] = []


class _Criterion(_Camel):
    tool_trajectory: _Trajectory = _Trajectory()
    final_response: _Response = _Response()
    llm_judge: _Judge = _Judge()


class _Metric(_Camel):
    metric_name: str
    threshold: Share = 1
    criterion: _Criterion = _Criterion()


def convert(data: Mapping[str, Any], metrics: Any, where: str) -> Json:
    with explained(where):
        source = _Set.model_validate(data)
    with explained(f"The metrics of {where}"):
        chosen = None if metrics is None else TypeAdapter(list[_Metric]).validate_python(metrics)
    cases = [_case(case, chosen, f"{where}, case {case.eval_id}") for case in source.eval_cases]
    return {"cases": cases} | ({"name": name} if (name := source.name or source.eval_set_id) else {})


def _case(case: _Case, metrics: list[_Metric] | None, where: str) -> Json:
    def expectations(turn: _Invocation | None) -> list[Json]:
        stated = {_TRAJECTORY: turn and turn.tools, _RESPONSE: turn and turn.final_response}
        implied = [_Metric.model_validate({"metricName": name}) for name, given in stated.items() if given]
        return [_expectation(metric, turn, case, where) for metric in (implied if metrics is None else metrics)]

    converted: Json = {
        "id": case.eval_id,
        "context": "\n\n".join(message.content for message in case.context_messages),
        "state": case.session_input.state,
        "thresholds": {metric.metric_name: metric.threshold for metric in metrics or ()},
    }
    if scenario := case.conversation_scenario:
        limits = {"stop": scenario.stop_signal, "max_turns": scenario.max_allowed_invocations}
        simulate = {"plan": scenario.conversation_plan, **limits}
        return converted | {"prompt": scenario.starting_prompt, "simulate": simulate, "expect": expectations(None)}
    if not case.eval_mode:
        return converted | {"turns": [_turn(turn) | {"expect": expectations(turn)} for turn in case.conversation]}
    actual = case.actual_conversation or case.conversation
    expected: list[_Invocation | None] = [*case.conversation] if case.actual_conversation else []
    if expected and len(expected) != len(actual):
        raise ConfigError(f"{where}: conversation and actualConversation must have as many turns as each other.")
    pairs = zip(actual, expected or [None] * len(actual), strict=True)
    return converted | {"turns": [_turn(did) | {"trace": _trace(did), "expect": expectations(to)} for did, to in pairs]}


def _turn(turn: _Invocation) -> Json:
    return {"prompt": turn.user_content.content, "mocks": _calls(turn.tool_mock.actual)}


def _trace(turn: _Invocation) -> Json:
    return {"text": turn.final_response.content if turn.final_response else "", "calls": _calls(turn.tools)}


def _calls(tools: list[_Tool] | None) -> list[Json]:
    return [tool.model_dump(exclude={"id"}) for tool in tools or ()]


def _expectation(metric: _Metric, turn: _Invocation | None, case: _Case, where: str) -> Json:
    name, criterion = metric.metric_name, metric.criterion
    if name == _TRAJECTORY and turn:
        return {name: _trajectory(criterion.tool_trajectory, turn)}
    if name not in (known := [_TRAJECTORY, _RESPONSE, *_JUDGES]):
        raise ConfigError(f"{where}: the metric {name} is not one of {', '.join(known)}.{suggestion(name, known)}")
    reference = turn.final_response.content if turn and turn.final_response else None
    if reference is None and name in (_TRAJECTORY, _RESPONSE, "llm_final_response"):
        raise ConfigError(f"{where}: {name} has nothing to compare with. Give each turn its expected finalResponse.")
    if name == _RESPONSE:
        return {name: _response(criterion.final_response, reference)}
    own = (rubric for rubric in case.rubrics if rubric.metric_name in ("", name))
    rubrics = [rubric.content.get("text") or rubric.description for rubric in (*criterion.llm_judge.rubrics, *own)]
    judge = {
        "rubrics": [_JUDGES[name], *rubrics] if _JUDGES[name] else rubrics,
        "samples": criterion.llm_judge.judge_model.get("numSamples")
        or criterion.llm_judge.judge_model.get("num_samples", 1),
        "reference": reference if reference and name in ("llm_final_response", "llm_rubric_critic") else "",
        "about": "tools" if name == "llm_rubric_knowledge_recall" else "answer",
    }
    return {name: judge}


def _comparison(match: _Match) -> Json:
    rules = {"ignore": _paths(match.ignore_tree), "only": _paths(match.only_tree)}
    return rules | {"skip": match.ignore, "tolerance": match.number_tolerance}


def _paths(tree: Json) -> list[str]:
    leaves = [key for key, below in tree.items() if below is True]
    return leaves + [
        f"{key}.{path}" for key, below in tree.items() if isinstance(below, dict) for path in _paths(below)
    ]


def _trajectory(criterion: _Trajectory, turn: _Invocation) -> Json:
    calls = []
    for call in _calls(turn.tools):
        strategy = criterion.tool_strategy.get(call["name"], criterion.default_strategy)
        naming = {"match": strategy.name.match_strategy, "ignore_case": strategy.name.case_insensitive}
        rules = {
            "name_rule": {"match": "any"} if strategy.name.ignore else naming,
            "arguments_rule": _comparison(strategy.arguments),
            "result_rule": _comparison(strategy.result or strategy.response),
        }
        calls.append(call | rules)
    ordered = criterion.order_sensitive or not criterion.order_insensitive
    return {"calls": calls, "ordered": ordered, "subset": criterion.subset_matching}


def _response(criterion: _Response, reference: str | None) -> Json:
    parts: Json = {}
    if criterion.data and not criterion.data.ignore:
        parts["json"] = _comparison(criterion.data)
    if rouge := criterion.rouge:
        parts["rouge"] = {"reference": reference, "type": rouge.rouge_type, "f1": 0, **rouge.threshold}
    text = criterion.text or (None if parts else _Match())
    if text and not text.ignore:
        parts["text"] = {"match": text.match_strategy, "ignore_case": text.case_insensitive}
    return parts | {"reference": reference}
