"""Running one hook and reading its answer."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

from agent_core import Json, Notice, Session, ToolError, core_settings
from agent_core.kit import process

from .config import Hook
from .dialects import CLAUDE_TOOLS, PROJECT_VARIABLES, write_transcript

LARGEST_OUTPUT = 1024 * 1024
LONGEST_TEXT = 50_000  # of a reason or of context, which go to the model
_CREDENTIAL = re.compile(r"(?i)((^|_)(KEY|PAT|PASS)|_PWD|APIKEY|TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?)(_|$)")
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s:]*:[^/@\s]+@")


class Answer(NamedTuple):
    blocks: bool = False
    asks: bool = False
    reason: str = ""
    context: str = ""
    updated_input: Json | None = None


async def run(session: Session, hook: Hook, fields: Json) -> Answer:
    """A hook that fails is reported and changes nothing."""
    try:
        # Without `session`, it runs outside any sandbox: it is the user's command, not the model's.
        job = await process.run(
            process.shell_argv(hook.command),
            input=json.dumps(session.mask(_payload(session, hook, fields))) + "\n",
            cwd=session.project,
            env=_environment(session, hook),
            timeout=hook.timeout,
            limit=LARGEST_OUTPUT,
        )
    except ToolError as error:
        return _failed(session, hook, str(error))
    stdout, stderr = job.stdout.text().strip("\ufeff \t\r\n"), job.stderr.text().strip()
    if job.timed_out or job.exit_code not in (0, 2):
        return _failed(session, hook, f"{process.outcome(job)}. {stderr[-500:]}")
    if job.stdout.truncated and job.exit_code == 0:
        return _failed(session, hook, "it printed more than 1 MiB.")
    reply = _json_object(stdout)
    if reply is None and job.exit_code == 0:
        if hook.event in ("UserPromptSubmit", "SessionStart"):
            return Answer(context=stdout[:LONGEST_TEXT])
        return _failed(session, hook, "its output is not valid JSON.") if stdout.startswith("{") else Answer()
    answer = _read(session, hook, reply or {})
    if job.exit_code == 2:
        return answer._replace(blocks=True, reason=answer.reason or stderr[:LONGEST_TEXT])
    return answer


def _payload(session: Session, hook: Hook, fields: Json) -> Json:
    root = session
    while root.parent:
        root = root.parent
    payload = {
        "event_type": hook.event,
        "hook_event_name": hook.event,
        "session_id": root.id,
        "project_dir": str(session.project),
        "cwd": str(session.cwd),
        "transcript_path": str(write_transcript(session)) if hook.wants_transcript else "",
        **({"agent_id": session.id, "agent_type": session.name} if session.parent else {}),
        **fields,
    }
    if hook.claude and (names := CLAUDE_TOOLS.get(fields.get("tool_name", ""))):
        payload["tool_name"] = names[0]
    return payload


def _environment(session: Session, hook: Hook) -> dict[str, str]:
    env = {
        name: value
        for name, value in session.workspace.child_env().items()
        if name in session.settings[core_settings.PASS_ENV]
        or not (_CREDENTIAL.search(name) or _URL_WITH_PASSWORD.search(value) or session.mask(value) != value)
    }
    for prefix in ("AGENT", "PIGO"):
        env |= {f"{prefix}_SESSION_ID": session.id, f"{prefix}_EVENT_TYPE": hook.event}
    return env | dict.fromkeys(PROJECT_VARIABLES, str(session.project))


def _json_object(stdout: str) -> Json | None:
    """All of the output, or its last line: shell profiles and helper programs often print first."""
    for text in (stdout, stdout.rpartition("\n")[2]):
        try:
            if isinstance(reply := json.loads(text), dict):
                return reply
        except (ValueError, RecursionError):
            continue
    return None


def _read(session: Session, hook: Hook, reply: Json) -> Answer:
    specific = reply.get("hookSpecificOutput")
    reply = reply | specific if isinstance(specific, dict) else reply

    def text(*keys: str) -> str:
        return next((str(reply[key]) for key in keys if reply.get(key)), "")[:LONGEST_TEXT]

    if message := text("systemMessage"):
        session.emit(Notice(session.mask(message), "info"))
    decisions = {text("decision").lower(), text("permissionDecision").lower()}
    blocks = bool(decisions & {"block", "deny"})
    if reply.get("continue") is False:  # to Claude Code this means "stop", which a Stop hook must not turn round
        blocks = not (hook.event.endswith("Stop") and (hook.claude or "stopReason" in reply))
    updated = reply.get("updatedInput")
    if updated is not None and not isinstance(updated, dict):
        return Answer(True, reason="its updatedInput is not a JSON object")
    reason = text("permissionDecisionReason", "reason", "stopReason")
    return Answer(blocks, "ask" in decisions, reason, text("additionalContext"), updated)


def _failed(session: Session, hook: Hook, why: str) -> Answer:
    session.emit(Notice(session.mask(f"The {hook.event} hook `{hook.command:.100}` is ignored: {why}").rstrip()))
    return Answer()
