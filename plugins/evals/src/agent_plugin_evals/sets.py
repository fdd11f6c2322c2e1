"""What an evaluation set holds."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, Self

import pydantic
from agent_core import ConfigError, suggestion
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from .documents import as_data

FORMAT_VERSION = 1
MOST_CASES = 100_000


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty. Give it a value, in quotes if it starts with #")
    return text


def _inside(path: str) -> str:
    parsed = PureWindowsPath(path)  # which knows both separators
    if parsed.anchor or ".." in parsed.parts or not parsed.parts:
        raise ValueError(f"{path!r} must be a relative path inside the workspace")
    return path


def listed(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


def _whole_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


Data = Annotated[Any, BeforeValidator(as_data)]
Text = Annotated[str, BeforeValidator(_whole_as_text), AfterValidator(_not_blank)]
Texts = Annotated[list[Text], BeforeValidator(listed), Field(min_length=1)]
Share = Annotated[float, Field(ge=0, le=1)]
InnerPath = Annotated[str, AfterValidator(_inside)]
Expect = Annotated[list[dict[str, Any]], BeforeValidator(listed)]


def _compiles(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"it is no regular expression: {error}") from None
    return pattern


Pattern = Annotated[Text, AfterValidator(_compiles)]


class Strict(pydantic.BaseModel):
    """A misspelt key would silently switch off a check, so none is ignored."""

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        known = [field.alias or name for name, field in cls.model_fields.items()]
        for key in data if isinstance(data, dict) else ():
            if key not in known:
                hint = suggestion(str(key).lower(), known) or f" The keys are {', '.join(known)}."
                raise ValueError(f"there is no key {key!r}.{hint}")
        return data


class File(Strict):
    text: str = ""
    base64: pydantic.Base64Bytes | None = None
    executable: bool = False


Files = dict[
    InnerPath, Annotated[File, BeforeValidator(lambda file: {"text": file} if isinstance(file, str) else file)]
]


class Call(Strict):
    """A tool call that was made, is expected, or is mocked. What is None is not compared.

    Attributes:
        name: The tool's name.
        arguments: What it was given.
        result: What it returned, as data or else as text.
        error: Whether it failed or was refused.
        skipped: In a recording: it was refused or cut off, so a replay does not run it.
        malformed: In a recording: the model's text, when that was no JSON object.
    """

    name: Text
    arguments: Data = None
    result: Data = None
    error: bool = False
    skipped: bool = False
    malformed: str = ""


Calls = list[Annotated[Call, BeforeValidator(lambda call: {"name": call} if isinstance(call, str) else call)]]


class Reply(Strict):
    text: str = ""
    calls: Calls = []


class Turn(Strict):
    prompt: Text
    expect: Expect = []
    mocks: list[Call] = []
    answers: Annotated[list[Data], BeforeValidator(listed)] = []  # to its pauses, in order
    output_type: Annotated[dict[str, Any] | None, BeforeValidator(as_data)] = None  # a JSON Schema
    replay: list[Reply] | None = None
    trace: Reply | None = None  # what an agent did elsewhere, to be scored without a run


class Simulation(Strict):
    plan: Text
    stop: Text = "</finished>"
    max_turns: int = Field(default=8, ge=1, le=100)


class Defaults(Strict):
    expect: Expect = []
    files: Files = {}
    folder: str = ""
    context: str = ""
    user: Text | None = None
    deps: Data = None
    max_steps: int | None = Field(default=None, ge=1)
    timeout: float = Field(default=600, gt=0, allow_inf_nan=False)
    thresholds: dict[str, Share] = {}
    ignore: list[Pattern] = []


class Case(Defaults):
    id: Text
    description: str = ""
    turns: list[Turn] = Field(min_length=1)
    simulate: Simulation | None = None
    state: Data = None
    held_out: bool = False
    origin: str = ""  # the project in which it was recorded
    cwd: InnerPath | None = None

    @model_validator(mode="before")
    @classmethod
    def _single_turn(cls, data: Any) -> Any:
        if not isinstance(data, dict) or "turns" in data:
            return data
        own = ("prompt", "mocks", "answers", "output_type", "replay", "trace")
        turn = {key: data[key] for key in own if key in data}
        return {key: value for key, value in data.items() if key not in own} | {"turns": [turn]}

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        kinds = {(turn.replay is None, turn.trace is None) for turn in self.turns}
        if len(kinds | ({(True, True)} if self.simulate else set())) > 1 or (False, False) in kinds:
            raise ValueError("its turns mix live prompts, replays and traces. Give a case one kind")
        return self

    @property
    def is_replay(self) -> bool:
        return self.turns[0].replay is not None

    @property
    def is_trace(self) -> bool:
        return self.turns[0].trace is not None


class EvalSet(Strict):
    """A checked set of cases, as `load_set` returns it.

    Attributes:
        version: The version of the format.
        name: Its name in reports.
        description: What it is for.
        defaults: Empty, since each case has been given them.
        cases: The cases, each with its `id`, `turns` and the other keys of the file.
    """

    version: int = FORMAT_VERSION
    name: str = "evaluation"
    description: str = ""
    defaults: Defaults = Defaults()
    cases: list[Case] = Field(min_length=1, max_length=MOST_CASES)
    _file: Path | None = None

    @model_validator(mode="after")
    def _apply_defaults(self) -> Self:
        for case_id, count in Counter(case.id for case in self.cases).items():
            if count > 1:
                raise ValueError(f"{count} cases have the id {case_id}. Give each its own")
        for case in self.cases:
            for name in self.defaults.model_fields_set:
                shared, own = getattr(self.defaults, name), getattr(case, name)
                if name == "thresholds":  # only those that concern this case
                    expects = [*case.expect, *self.defaults.expect, *(p for turn in case.turns for p in turn.expect)]
                    named = {key for part in expects for key in part}
                    shared = {key: least for key, least in shared.items() if key in named}
                if name != "deps" and isinstance(shared, list | dict):
                    setattr(case, name, shared + own if isinstance(shared, list) else shared | own)
                elif name not in case.model_fields_set:
                    setattr(case, name, shared)
        self.defaults = Defaults()
        return self

    @property
    def file(self) -> Path | None:
        """The file that it was read from, if any."""
        return self._file

    def _read_from(self, file: Path) -> Self:
        self._file = file.resolve()
        for case in self.cases:
            case.folder = case.folder and str(self._file.parent / case.folder)
        return self

    def only(self, cases: list[Case]) -> Self:
        """Return a copy that has just these cases."""
        return self.model_copy(update={"cases": cases})


@contextmanager
def explained(where: str) -> Iterator[None]:
    """Turn a failed validation into one sentence that says where."""
    try:
        yield
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
        place = " > ".join(f"#{part + 1}" if isinstance(part, int) else part for part in error["loc"])
        problem = error["msg"].removeprefix("Value error, ").partition(" or instance of")[0]
        if error["type"] not in ("value_error", "missing") and not isinstance(error["input"], dict | list):
            problem += f", not {error['input']!r:.60}"
        end = "" if problem.endswith((".", "?")) else "."
        raise ConfigError(f"{where}{place and ', '}{place}: {problem}{end}") from None
