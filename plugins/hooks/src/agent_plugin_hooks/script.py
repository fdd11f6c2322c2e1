"""Running one hook and reading its answer."""

from __future__ import annotations

import json
import os
import re
import shlex
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from agent_core import Json, Notice, Session, ToolError, core_settings
from agent_core.kit import process

from .config import Hook, with_variables
from .dialects import CLAUDE_TOOLS, PROJECT_VARIABLES, agent_type, write_transcript

LARGEST_OUTPUT = 1024 * 1024
LONGEST_TEXT = 50_000  # of a reason or of context, which go to the model
_ANSWER_KEYS = {
    *("hookSpecificOutput", "hookEventName", "systemMessage", "suppressOutput", "additionalContext", "continue"),
    *("decision", "permissionDecision", "permissionDecisionReason", "reason", "stopReason", "suppressOriginalPrompt"),
    "additional_context",  # the same for another program, in plugins that serve both
}
_EVENT_KEYS = {"PreToolUse": {"updatedInput"}, "PostToolUse": {"updatedToolOutput", "updatedMCPToolOutput"}}
_MODES = {"edits": "acceptEdits", "auto": "bypassPermissions"}  # as Claude Code spells them
_DECISIONS = {"", "block", "deny", "ask", "defer", "approve", "allow"}
_CREDENTIAL = re.compile(r"(?i)((^|_)(KEY|PAT|PASS)|_PWD|APIKEY|TOKEN|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIALS?)(_|$)")
_URL_WITH_PASSWORD = re.compile(r"://[^/@\s:]*:[^/@\s]+@")


class Answer(NamedTuple):
    blocks: bool = False
    asks: bool = False
    reason: str = ""
    context: str = ""
    updated_input: Json | None = None
    updated_output: Any = None


async def run(session: Session, hook: Hook, fields: Json) -> Answer:
    """A guard that fails asks. Any other hook that does is reported, and changes nothing."""
    if hook.event != "SessionStart":
        return await _run(session, hook, fields, {})
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "env.sh")).touch()
        answer = await _run(session, hook, fields, {"CLAUDE_ENV_FILE": str(file), "AGENT_ENV_FILE": str(file)})
        if file.is_file() and file.stat().st_size:
            await _adopt_variables(session, hook, file)
    return answer


async def _adopt_variables(session: Session, hook: Hook, file: Path) -> None:
    """The file is a script, so a shell says what it changes."""
    line = f"env -0; printf '\\0'; set -a; . {shlex.quote(str(file))} >&2; env -0"
    env = session.workspace.child_env()
    job = await process.run(process.shell_argv(line), cwd=session.project, env=env, timeout=hook.timeout, limit=None)
    before, _, after = os.fsdecode(job.stdout.data).partition("\0\0")
    if not after:
        _failed(session, hook, f"its environment file cannot be read: {job.stderr.text()[-500:]}")
    changed = set(after.split("\0")) - {"", *before.split("\0")}
    pairs = (entry.partition("=") for entry in changed)
    session.workspace.variables |= {name: value for name, _, value in pairs if name not in ("_", "SHLVL")}


def _places(session: Session, hook: Hook) -> dict[str, str]:
    return dict.fromkeys(PROJECT_VARIABLES, str(session.project)) | dict(hook.variables)


def _argv(session: Session, hook: Hook) -> list[str]:
    if hook.args is None:
        return process.shell_argv(hook.command)
    program, *args = (with_variables(word, _places(session, hook)) for word in (hook.command, *hook.args))
    return [os.path.expanduser(program), *args]


async def _run(session: Session, hook: Hook, fields: Json, variables: dict[str, str]) -> Answer:
    try:
        # Without `session`, it runs outside any sandbox: it is the user's command, not the model's.
        job = await process.run(
            _argv(session, hook),
            input=json.dumps(session.agent.secrets.mask(_payload(session, hook, fields), shapes=False)) + "\n",
            cwd=session.project,
            env=_environment(session, hook) | variables,
            timeout=hook.timeout,
            limit=LARGEST_OUTPUT,
        )
    except (ToolError, OSError) as error:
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
        meant_json = re.search(
            r'\A\{|^\s*\{\s*["\']?(decision|hookSpecificOutput|permissionDecision)', stdout, re.MULTILINE
        )
        return _failed(session, hook, "its output is not valid JSON.") if meant_json else Answer()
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
        "permission_mode": _mode(session),
        "transcript_path": str(write_transcript(session)) if hook.wants_transcript else "",
        **({"agent_id": session.id, "agent_type": agent_type(session)} if session.parent else {}),
        **fields,
    }
    if hook.claude and (names := CLAUDE_TOOLS.get(fields.get("tool_name", ""))):
        payload["tool_name"] = names[0]
    return payload


def _mode(session: Session) -> str:
    if "plan_mode" in session.settings.declared and session.settings["plan_mode"]:
        return "plan"
    return _MODES.get(session.settings[core_settings.MODE], "default")


def _environment(session: Session, hook: Hook) -> dict[str, str]:
    env = {
        name: value
        for name, value in session.workspace.child_env().items()
        if name in session.settings[core_settings.PASS_ENV]
        or not (_CREDENTIAL.search(name) or _URL_WITH_PASSWORD.search(value) or session.mask(value) != value)
    }
    for prefix in ("AGENT", "PIGO"):
        env |= {f"{prefix}_SESSION_ID": session.id, f"{prefix}_EVENT_TYPE": hook.event}
    return env | _places(session, hook)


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

    for key in sorted(reply.keys() - _ANSWER_KEYS - _EVENT_KEYS.get(hook.event, set())):
        session.warn(
            f"The {hook.event} hook `{session.mask(hook.shown):.100}` answered with {key:.50}, which is ignored."
        )
    if message := text("systemMessage"):
        session.emit(Notice(session.mask(message), "info"))
    decisions = {text("decision").lower(), text("permissionDecision").lower()}
    blocks = bool(decisions & {"block", "deny"})
    if not blocks and (unknown := decisions - _DECISIONS):
        return _failed(session, hook, f"{unknown.pop():.50} is no decision. Answer allow, ask or deny.")
    if reply.get("continue") is False:  # to Claude Code this means "stop", which a Stop hook must not turn round
        blocks = not (hook.event.endswith("Stop") and (hook.claude or "stopReason" in reply))
    updated = reply.get("updatedInput")
    if updated is not None and not isinstance(updated, dict):
        return Answer(True, reason="its updatedInput is not a JSON object")
    reason = text("permissionDecisionReason", "reason", "stopReason")
    context = text("additionalContext", "additional_context")
    output = reply.get("updatedToolOutput", reply.get("updatedMCPToolOutput"))
    return Answer(blocks, bool(decisions & {"ask", "defer"}), reason, context, updated, output)


def _failed(session: Session, hook: Hook, why: str) -> Answer:
    if hook.asks_on_error:
        return Answer(asks=True, reason=f"`{hook.shown:.100}` failed, so the call is unchecked: {why}".rstrip(". "))
    session.emit(Notice(session.mask(f"The {hook.event} hook `{hook.shown:.100}` is ignored: {why}").rstrip()))
    return Answer()
