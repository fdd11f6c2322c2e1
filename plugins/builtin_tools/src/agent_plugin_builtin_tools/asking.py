"""`ask_user`. It pauses the run, so that the answer may come from any front end, and in another process."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from typing import Any

from agent_core import Json, Session, Suspend, Tool, ToolContext, ToolError, ToolResult, core_settings, to_json, tool

_MOST_OPTIONS = 12


def _is_answerable(session: Session) -> bool:
    """A sub-agent reports what it could not decide, and its parent asks."""
    return not session.parent and (session.ui.interactive or session.settings[core_settings.ATTENDED])


def _has_rules(session: Session) -> bool:
    return bool(session.settings[core_settings.ALLOWED_TOOLS] or session.settings[core_settings.DISALLOWED_TOOLS])


@contextlib.contextmanager
def refused_if_unanswerable(session: Session) -> Iterator[None]:
    """A rule may name it wherever it runs. So with rules it is a known tool that is refused, not an unknown one."""
    if _is_answerable(session) or not _has_rules(session):
        yield
        return
    lift = session.restrict(ask_user.name, reason="nobody can answer")
    try:
        yield
    finally:
        lift()


def known(session: Session) -> list[Tool]:
    is_refused = _has_rules(session) and not session.rights.offers(ask_user.name)
    return [ask_user] if is_refused or _is_answerable(session) else []


def _label(option: Any) -> Any:
    if isinstance(option, dict) and option.get("label"):
        return ": ".join(str(option[key]) for key in ("label", "description") if option.get(key))
    return option


def _is_question(item: Any) -> bool:
    return isinstance(item, dict) and "question" in item and isinstance(item.get("options") or [], list)


def _spelled_out(number: int, item: Json) -> str:
    """One of several questions, which the user answers together in their own words."""
    options = [f"   - {_label(option)}" for option in item.get("options") or ()]
    return "\n".join([f"{number}. {item['question']}", *options])


def _in_our_shape(arguments: Json) -> Json:
    """Other agents send a list of questions, whose options are objects."""
    questions = arguments.get("questions")
    if len(arguments) == 1 and isinstance(questions, list) and len(questions) == 1 and isinstance(questions[0], dict):
        arguments = {key: questions[0][key] for key in ("question", "options") if key in questions[0]}
    elif len(arguments) == 1 and isinstance(questions, list) and all(map(_is_question, questions)):
        return {"question": "\n".join(_spelled_out(number, each) for number, each in enumerate(questions, 1))}
    if isinstance(options := arguments.get("options"), list):
        arguments["options"] = list(map(_label, options))
    return arguments


@tool(
    read_only=True,
    parallel=False,
    aliases=["AskUserQuestion", "request_user_input", "ask_followup_question"],
    argument_aliases={"choices": "options", "prompt": "question"},
    ignores=["header"],
    adapt=_in_our_shape,
)
async def ask_user(context: ToolContext, question: str, options: list[str] | None = None) -> ToolResult:
    """Ask the user one question, only for a decision that is theirs. They may answer outside the options."""
    choices = list(dict.fromkeys(filter(None, map(str.strip, options or ()))))
    if not question.strip():
        raise ToolError("The question is empty.")
    if len(choices) > _MOST_OPTIONS:
        raise ToolError(f"Offer at most {_MOST_OPTIONS} options.")
    if not context.resumed:
        mask = context.session.mask
        raise Suspend(mask(question), data={"options": mask(choices)} if choices else None)
    answer = context.answer
    said = answer.strip() if isinstance(answer, str) else "" if answer is None else json.dumps(to_json(answer))
    if not said:
        return ToolResult("The user gave no answer. Take the safest course, and say what you assumed.")
    numbered = {str(number): choice for number, choice in enumerate(choices, 1)}
    if said in numbered and said not in choices:
        said = f"{said} (option {said} is: {numbered[said]})"
    return ToolResult(f"The user answered: {said}", details={"summary": said[:40]})
