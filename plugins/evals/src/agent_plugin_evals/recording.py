"""Turning a stored conversation into a case."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from agent_core import Agent, ConfigError, Entry, Json, SessionStore, branch_of, valid_history
from agent_core.kit.files import atomic_write, read_text
from agent_plugin_sessions import Catalog, Conversation

from .documents import to_yaml
from .loading import load_set, set_files
from .replay import FINAL_ANSWER, WORKSPACE, map_text, path_pattern
from .sets import FORMAT_VERSION
from .snapshot import Snapshot


class Recorded(NamedTuple):
    file: Path
    case: Json
    warnings: list[str]


async def record(
    agent: Agent,
    name: str,
    to: Path | None = None,
    case_id: str = "",
    files_from: Path | None = None,
    include: Sequence[str] = (),
    user: str = "local",
) -> Recorded:
    await agent.open()
    conversation, entries = await _stored(agent, name, user)
    project, turns = Path(conversation.project), _turns(entries)
    if not any(turn["replay"] for turn in turns):
        raise ConfigError(f"The conversation {conversation.id} has no reply of a model, so there is nothing to replay.")
    case_id = case_id or "-".join(re.findall(r"\w+", agent.secrets.mask(conversation.title).lower())[:6])[:60]
    case_id = case_id or conversation.id
    file = (to or agent.settings.project / "evals" / (re.sub(r"[^\w-]", "-", case_id) + ".yaml")).resolve()
    if file.suffix.lower() not in (".yaml", ".yml"):
        raise ConfigError(f"A recording is written as YAML, so name a .yaml file, not {file.name}.")
    cwd = agent.cwd if agent.cwd.is_relative_to(project) else project
    snapshot = Snapshot(agent, project, cwd, entries)
    recordings = [each for each in _sets_beside(file) if b" replay:" in each.read_bytes()]
    files = await snapshot.take(files_from, include, [file, *recordings])
    own_path, home = path_pattern(project), Path.home().resolve()
    case: Json = {"id": case_id} if user == "local" else {"id": case_id, "user": user}
    if project != project.parent:
        case["origin"] = f"~/{project.relative_to(home).as_posix()}" if project.is_relative_to(home) else str(project)
        turns, files = map_text([turns, files], lambda text: own_path.sub(WORKSPACE, text))
    case |= {"cwd": cwd.relative_to(project).as_posix()} if cwd != project else {}
    case |= {"turns": agent.secrets.mask(turns), "files": files}
    _append(file, case)
    return Recorded(file, case, snapshot.warnings)


async def _stored(agent: Agent, name: str, user: str) -> tuple[Conversation, Sequence[Entry]]:
    """Any store finds a whole id. One with a catalog also finds a title, or the start of an id."""
    if not agent.has_store:
        raise ConfigError("This agent stores no conversations. Give it the plugin sessions, or a store.")
    catalog = Catalog.find_for(agent.session(user=user))
    hint = f"It was sought for the user {user}; for another, pass --user, and for your agent's store, --target."
    try:
        found = catalog.find(name) if catalog else Conversation(name, "", str(agent.settings.project), 0)
    except ConfigError as error:
        raise ConfigError(f"{error} {hint}") from None
    if not (entries := branch_of(await agent.service(SessionStore).load(user, found.id))):
        raise ConfigError(f"There is no conversation with the id {name!r}. {hint}")
    return found, entries


def _sets_beside(file: Path) -> list[Path]:
    return set_files(file.parent) if file.parent.is_dir() else []


def _turns(entries: Sequence[Entry]) -> list[Json]:
    """What plugins told the model is left out, since they say it again in a replay."""
    turns: list[Json] = []
    waiting: dict[str, Json] = {}
    messages, schemas, schema = [], {}, None
    for entry in entries:
        if entry.kind == "core.output_type":
            schema = entry.data and entry.data["schema"]
        elif entry.kind == "message":
            messages.append(entry.data)
            schemas[id(entry.data)] = schema
    for message in valid_history(messages):
        if message.role == "user" and (not message.origin or (not turns and message.origin == "summary")):
            turns.append({"prompt": message.text.strip() or "(an attachment)", "replay": []})
            if schema := schemas.get(id(message)):
                turns[-1]["output_type"] = schema
        elif message.role == "assistant" and turns:
            waiting = {call.id: {"name": call.name or "?", "arguments": call.arguments} for call in message.calls}
            for call in (call for call in message.calls if call.malformed):
                waiting[call.id]["malformed"] = call.malformed
            reply = {"text": message.text, "calls": list(waiting.values())}
            turns[-1]["replay"].append({key: value for key, value in reply.items() if value})
        elif message.tool == FINAL_ANSWER:
            continue  # its result only repeats its arguments, with the defaults of a type that a replay may lack
        elif recorded := waiting.get(message.call_id):
            flags = {
                "error": message.is_error,
                "skipped": message.outcome not in ("ok", "failed"),
            }
            recorded |= {"result": message.text} | {name: True for name, is_set in flags.items() if is_set}
    return turns


def _append(file: Path, case: Json) -> None:
    """Add to the file's text, so that its comments and layout stay."""
    if not file.exists():
        return atomic_write(file, to_yaml({"version": FORMAT_VERSION, "cases": [case]}))
    known, text = [each.id for each in load_set(file).cases], read_text(file)
    if case["id"] in known:
        raise ConfigError(f"{file} already has a case {case['id']}. Give this one another name with --id.")
    first_item = re.search(r"^cases:\s*(?:#.*\n\s*)*?^( *)- ", text, re.MULTILINE)
    indent = first_item[1] if first_item else ""
    added = "".join((line and indent + line + "\n") or "\n" for line in to_yaml([case]).removesuffix("\n").split("\n"))
    draft = file.with_name(f".{file.name}")
    try:
        atomic_write(draft, text + "\n" * (not text.endswith("\n")) + added)
        if [each.id for each in load_set(draft).cases] != [*known, case["id"]]:
            raise ConfigError
        return atomic_write(file, draft.read_bytes())
    except ConfigError:
        raise ConfigError(f"{file} does not end with its list of cases. Move that last, or name a new file.") from None
    finally:
        draft.unlink(missing_ok=True)
